// What the findings for all refused calls share, and their order.
#include "diagnose/refused.h"

#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"
#include "diagnose/progress.h"
#include "findings/cuda_errors.h"

#include <string.h>

enum {
    MOST_FINDINGS = 10
};

static json_t *explain_start(const struct refused *refused) {
    const struct cuda_error *error = cuda_error_by_number((int)refused->record->result);
    // No GPU memory has been asked for yet, whatever the error is called.
    json_t *finding = findings_add(
        refused->findings, error && error->class != CLASS_DEVICE_OOM ? error->class : CLASS_NO_DEVICE,
        refused->severity, "the CUDA driver did not start: %s", error ? error->text : "unknown error");
    finding_advise(finding,
                   "if the program needs a GPU, `cuwhy doctor` tells what is wrong with this machine.");
    return finding;
}

void explain_result(const struct refused *refused, json_t *finding) {
    const struct cuda_error *error = cuda_error_by_number((int)refused->record->result);
    finding_explain(finding, "It returned error %u%s%s.", refused->record->result, error ? ": " : "",
                    error ? error->text : "");
    if (error && (error->advice == ADVICE_BAD_CONTEXT || error->advice == ADVICE_CAPTURE))
        advice_list_causes(finding, error->advice);
}

bool explain_wrapped_size(json_t *finding, uint64_t size) {
    if ((int64_t)size >= 0)
        return false;
    if ((int64_t)size < INT32_MIN)
        finding_explain(finding, "The size is negative: -%s, taken as unsigned.", grouped(-size).text);
    else
        finding_explain(
            finding,
            "The size is the 32-bit integer -%s, widened to 64 bits. A product that passes "
            "2^31 wraps like that; this one would have been %s bytes, or more by a multiple of 4 GiB.",
            grouped(-size).text, grouped((uint32_t)size).text);
    finding_advise(
        finding, "compute the size in size_t from its first factor on, and check that no count is negative.");
    return true;
}

static void add_finding(struct refused refused) {
    static json_t *(*const explainers[])(const struct refused *) = {
        [REFUSED_COPY] = explain_copy,         [REFUSED_LAUNCH] = explain_shape,
        [REFUSED_ALLOCATION] = explain_memory, [REFUSED_PINNING] = explain_memory,
        [REFUSED_FREE] = explain_free,         [REFUSED_CODE] = explain_no_image,
        [REFUSED_START] = explain_start,       [REFUSED_UNSEEN] = explain_unseen};
    struct capture *capture = refused.capture;
    const struct refusal_record *record = refused.record;
    if (record->kind >= COUNT_OF(explainers))
        return;
    AUTO_FREE char *api = site_api(capture, record->site, record->api);
    refused.api = api;
    refused.kernel = capture_text(capture, record->kernel ? ROW(capture, kernels, record->kernel)->name
                                                          : record->kernel_name);
    json_t *finding = explainers[record->kind](&refused);
    const struct cuda_error *error = cuda_error_by_number((int)record->result);
    AUTO_FREE char *kernel = name_bare(refused.kernel);
    struct place place = site_place(capture, record->site, refused.kernel);
    fact_text(finding, "api", "%s", api);
    fact_number(finding, "count", (int64_t)refused.count);
    if (record->result && error && error->driver_name)
        fact_text(finding, "error", "%s", error->driver_name);
    if (*kernel)
        fact_text(finding, "kernel", "%s", kernel);
    gpu_fact(capture, finding, record->context);
    place_facts(finding, place);
    if (place.line)
        place_quote(capture, finding, place);
    else if (place_is_known(place))
        finding_explain(finding, "The call is%s. Build with `-g` to see its line.", place_phrase(place).text);
    if (record->reason)
        finding_explain(finding, "The driver says: %s", capture_text(capture, record->reason));
    if (refused.count > 1)
        finding_explain(finding, "This call was refused %s times. The values are those of %s.",
                        grouped(refused.count).text,
                        record->kind == REFUSED_ALLOCATION || record->kind == REFUSED_PINNING ? "the last"
                                                                                              : "the first");
    uint64_t after = launches_after(capture, record);
    if (record->is_at_exit)
        finding_explain(finding, "The program was already exiting.");
    else if (!after && PROCESS(capture)->ending == ENDING_UNKNOWN && !PROCESS(capture)->fatal_error)
        finding_explain(finding, "The process launched nothing more, and ended without exit().");
    else if (after || (refused.severity == SEVERITY_WARNING && record->kind != REFUSED_START))
        finding_explain(finding,
                        "The program went on%s%s%s. If it did not check this call's result, what follows was "
                        "computed without it.",
                        after ? ", with " : "", after ? grouped(after).text : "",
                        !after       ? ""
                        : after == 1 ? " more launch"
                                     : " more launches");
}

static int by_time(const void *left, const void *right) {
    uint64_t one = refusal_first_time(left), other = refusal_first_time(right);
    return (one > other) - (one < other);
}

// One line is reached by several stacks: through a helper, or by a framework that tries twice.
static bool is_same_refusal(struct capture *capture, const struct refusal_record *one,
                            const struct refusal_record *other) {
    if (one->api != other->api || one->result != other->result || one->size != other->size ||
        one->kernel != other->kernel || one->kernel_name != other->kernel_name ||
        one->context != other->context || one->shared_size != other->shared_size ||
        one->source.address != other->source.address ||
        one->destination.address != other->destination.address ||
        memcmp(one->grid, other->grid, sizeof one->grid) != 0 ||
        memcmp(one->block, other->block, sizeof one->block) != 0)
        return false;
    const char *kernel = capture_text(capture, ROW(capture, kernels, one->kernel)->name);
    struct place place = site_place(capture, one->site, kernel);
    return (place.line || !place_is_known(place)) &&
           same_place(place, site_place(capture, other->site, kernel));
}

size_t diagnose_refusals(struct capture *capture, const json_t *exception, struct findings *findings) {
    size_t count = capture->refusals.count, before = json_array_size(findings->list), causes = 0,
           left_out = 0;
    if (!count)
        return 0;
    struct refusal_record *records = capture->refusals.rows;
    qsort(records, count, sizeof *records, by_time);
    CLEANUP(objects_deinit) struct objects objects;
    objects_init(&objects, capture);
    AUTO_FREE enum standing *standings = xcalloc(count, sizeof *standings);
    for (size_t i = 0; i < count; i++)
        standings[i] = standing_of(capture, &records[i], exception);
    for (enum standing wanted = CAUSE; wanted > HARMLESS; wanted--) {
        for (size_t i = 0; i < count; i++) {
            if (standings[i] != wanted)
                continue;
            if (json_array_size(findings->list) - before == MOST_FINDINGS) {
                left_out++;
                continue;
            }
            struct refused refused = {capture,
                                      &records[i],
                                      &objects,
                                      findings,
                                      wanted == CAUSE ? SEVERITY_ERROR : SEVERITY_WARNING,
                                      records[i].count};
            for (size_t later = i + 1; later < count; later++)
                if (standings[later] == wanted && is_same_refusal(capture, &records[i], &records[later])) {
                    refused.count += records[later].count;
                    standings[later] = HARMLESS;
                }
            add_finding(refused);
        }
        causes = wanted == CAUSE ? json_array_size(findings->list) - before : causes;
    }
    if (left_out)
        findings_note(findings, "calls from %zu more places were refused.", left_out);
    return causes;
}
