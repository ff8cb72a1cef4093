// Host code that follows a pointer into the GPU's memory.
#include "base/memory.h"
#include "base/text.h"
#include "diagnose/host.h"
#include "diagnose/inquiry.h"
#include "diagnose/places.h"
#include "objects/objects.h"

// The host may use the others, so a fault there has some other cause.
static bool is_on_device(enum allocation_kind kind) {
    return kind != ALLOCATION_MANAGED && kind != ALLOCATION_PINNED && kind != ALLOCATION_REGISTERED;
}

void diagnose_host_crash(struct capture *capture, struct findings *findings) {
    const struct host_crash_record *crash = ROW(capture, host_crash, 0);
    CLEANUP(objects_deinit) struct objects objects;
    objects_init(&objects, capture);
    struct target target = objects_find(&objects, crash->address, PROCESS(capture)->clock);
    const struct allocation_record *buffer = target.allocation;
    bool is_freed = target.state == TARGET_FREED;
    if (!buffer || (!is_on_device(buffer->kind) && !is_freed) || buffer->kind == ALLOCATION_REGISTERED)
        return;
    bool is_device = is_on_device(buffer->kind);
    json_t *finding =
        findings_add(findings, CLASS_HOST_CRASH, SEVERITY_ERROR, "host code crashed %s %s",
                     crash->access == HOST_WRITE  ? "writing through"
                     : crash->access == HOST_READ ? "reading through"
                                                  : "calling",
                     is_device ? "a device pointer" : "a pointer to memory that CUDA has freed");
    fact_text(finding, "cause", is_device ? "device-pointer" : "freed");
    if (crash->access != HOST_CALL)
        fact_text(finding, "access", crash->access == HOST_WRITE ? "write" : "read");
    fact_address(finding, "address", crash->address);
    struct place place = site_place(capture, (struct site){crash->native, crash->python}, "");
    place_facts(finding, place);
    if (place.line)
        place_quote(capture, finding, place);

    json_t *facts = fact_object(finding, "allocation");
    fact_number(facts, "offset", (int64_t)(crash->address - buffer->address));
    finding_explain(finding, "The CPU got a segmentation fault%s, at byte %s of %s.",
                    place_phrase(place).text, grouped(crash->address - buffer->address).text,
                    allocation_phrase(capture, buffer, facts).text);
    if (is_freed)
        finding_explain(finding, "It had been freed%s.", freed_phrase(capture, buffer).text);
    if (is_device) {
        finding_explain(finding,
                        "That buffer is in the GPU's memory, which only kernels and CUDA's own calls can "
                        "reach. No kernel is at fault.");
        finding_advise(finding,
                       "copy the data with cudaMemcpy, or allocate it with cudaMallocManaged. If the pointer "
                       "was given to a library, such as an MPI that is not CUDA-aware, give it a host copy.");
    } else {
        finding_advise(finding, "free the buffer after its last use.");
    }
    if (!place.line)
        finding_advise(finding, "for the line, build the program with `-g`.");
}
