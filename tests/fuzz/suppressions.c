// Files for --suppressions. The worst fault of one is to hide a finding that it does not describe.
#include "support/fuzz.h"

#include "monitor/suppressions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct short_text path = scratch_file(0, (struct bytes){data, size});
    json_auto_t *rules = json_array(), *bare = json_object(),
                *finding = json_pack("{ss ss ss ss si s{ss si} s{si}}", "class", "illegal-address", "kernel",
                                     "smooth_rows", "access", "read", "file", "tables.cu", "line", 40,
                                     "allocation", "file", "src/mesh.cpp", "line", 17, "launch", "line", 7);
    struct error error = {""};
    if (!suppressions_read(rules, path.text, &error)) {
        require(*error.message, "a refusal gives its reason");
        return 0;
    }
    require(!is_suppressed(rules, bare), "a finding with no facts matches no line");
    bool was_suppressed = is_suppressed(rules, finding);
    json_object_del(finding, "kernel");
    require(was_suppressed || !is_suppressed(rules, finding), "a missing fact matches no pattern");
    return 0;
}
