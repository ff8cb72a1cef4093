#include "diagnose/violations.h"

#include "abi/check.h"
#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"
#include "diagnose/inquiry.h"
#include "ptx/rewrite.h"

enum {
    FAR = 1 << 20
};

struct span {
    int64_t offset; // of the access
    uint64_t size;
};

static struct span span_of(const struct violation_record *violation) {
    const struct allocation_record *allocation = &violation->allocation;
    uint64_t start = allocation->size ? allocation->address : (uint64_t)violation->begin;
    return (struct span){(int64_t)((uint64_t)violation->address - start),
                         allocation->size ? allocation->size : (uint64_t)violation->end - start};
}

bool is_wild(const struct violation_record *violation) {
    struct span span = span_of(violation);
    return !(violation->flags & VIOLATION_UNWRITTEN) &&
           (span.offset < -FAR || (span.offset > 0 && (uint64_t)span.offset > span.size + FAR));
}

const char *violation_cause(const struct violation_record *violation) {
    static const char *const causes[] = {"freed", "null", "host-pointer", "before-start", "past-end"};
    if (violation->flags & (VIOLATION_MISALIGNED | VIOLATION_UNWRITTEN))
        return NULL;
    if (violation->owner >= OWNER_FREED && violation->owner <= OWNER_HOST)
        return causes[violation->owner - OWNER_FREED];
    return violation->end >= CHECK_NO_END ? NULL : causes[violation->address < violation->begin ? 3 : 4];
}

const char *violation_object_name(const struct violation_record *violation) {
    return violation->owner == OWNER_DYNAMIC_SHARED          ? "its dynamic shared memory"
           : violation->space == PTX_SHARED                  ? "a shared array"
           : violation->space == PTX_LOCAL                   ? "a local array"
           : violation->space == PTX_CONSTANT                ? "a __constant__ variable"
           : violation->space == PTX_PARAMETER               ? "an argument"
           : violation->owner == OWNER_VARIABLE              ? "a __device__ variable"
           : violation->owner == OWNER_UNKNOWN               ? "an array"
           : violation->allocation.kind == ALLOCATION_TENSOR ? "its tensor"
                                                             : "its buffer";
}

// The offset that the access would have had without the wrap, if that lies inside; else 0. The 32-bit
// number may have counted bytes or elements.
static uint64_t unwrapped(const struct violation_record *violation) {
    struct span span = span_of(violation);
    for (uint64_t unit = 1; span.offset < -FAR && unit <= violation->size; unit *= 2) {
        uint64_t offset = (uint64_t)span.offset + (unit << 32);
        if (span.offset >= -(int64_t)(unit << 31) && offset < span.size)
            return offset;
    }
    return 0;
}

static void explain_index(const struct violation_record *violation, json_t *finding) {
    struct span span = span_of(violation);
    uint64_t magnitude = span.offset < 0 ? -(uint64_t)span.offset : (uint64_t)span.offset,
             unit = violation->size;
    const char *sign = span.offset < 0 ? "-" : "";
    // A local array's size includes its padding.
    if (unit > 1 && span.size >= unit && magnitude % unit == 0 && span.size % unit == 0)
        finding_explain(
            finding,
            "Counted in %u-byte elements from its start, the index is %s%s; the last valid one is %s%s.",
            violation->size, sign, grouped(magnitude / unit).text,
            violation->owner == OWNER_LOCAL ? "at most " : "", grouped(span.size / unit - 1).text);
    else
        finding_explain(finding, "The access starts at byte %s%s of it.", sign, grouped(magnitude).text);
    if (!unwrapped(violation))
        return;
    json_object_set_new(finding, "looks_wrapped", json_true());
    finding_explain(finding,
                    "That looks like 32-bit arithmetic that has wrapped: without the wrap it would be byte "
                    "%s, which is inside.",
                    grouped(unwrapped(violation)).text);
}

static void explain_named(struct capture *capture, const struct violation_record *violation,
                          json_t *finding) {
    struct span span = span_of(violation);
    AUTO_FREE char *name = name_bare(capture_text(capture, violation->variable));
    if (*name)
        fact_text(finding, "variable", "%s", name);
    json_t *facts = fact_object(finding, "allocation");
    fact_text(facts, "kind", "%s",
              violation->space == PTX_SHARED       ? "shared"
              : violation->space == PTX_LOCAL      ? "local"
              : violation->owner == OWNER_VARIABLE ? "variable"
                                                   : "unknown");
    fact_number(facts, "size", (int64_t)span.size);
    fact_number(facts, "offset", span.offset);
    if (violation->owner == OWNER_DYNAMIC_SHARED)
        finding_explain(finding, "The launch gave each block %s of dynamic shared memory.",
                        byte_size(span.size).text);
    else
        finding_explain(finding, "The address comes from %s%s%s of %s.", name, *name ? ", " : "",
                        violation_object_name(violation), byte_size(span.size).text);
}

void explain_violated_object(struct capture *capture, const struct violation_record *violation,
                             json_t *finding) {
    const struct kernel_record *kernel = ROW(capture, kernels, violation->launch.kernel);
    struct phrase source =
        violation->argument && violation->launch.kernel && !(violation->flags & VIOLATION_ONE_OF_SEVERAL)
            ? argument_phrase(capture, kernel, violation->argument - 1)
            : (struct phrase){"a pointer"};
    if (violation->owner == OWNER_NULL || violation->owner == OWNER_HOST) {
        finding_explain(finding, "The address comes from %s, which %s.", source.text,
                        violation->owner == OWNER_NULL ? "is null or nearly so"
                                                       : "points to host memory that this GPU cannot reach");
        return;
    }
    if (violation->allocation.size) {
        struct allocation_record allocation = violation->allocation;
        bool is_freed = violation->owner == OWNER_FREED;
        allocation.freed = is_freed;
        json_t *facts = fact_object(finding, "allocation");
        finding_explain(finding, "The address comes from %s: %s.%s%s%s", source.text,
                        allocation_phrase(capture, &allocation, facts).text, is_freed ? " It was freed" : "",
                        is_freed ? freed_phrase(capture, &allocation).text : "", is_freed ? "." : "");
        fact_number(facts, "offset", span_of(violation).offset);
    } else if (violation->owner != OWNER_FREED && violation->end < CHECK_NO_END) {
        explain_named(capture, violation, finding);
    } else {
        return;
    }
    if (violation->owner != OWNER_FREED)
        explain_index(violation, finding);
}

static const char *cure(const struct violation_record *violation) {
    if (violation->flags & VIOLATION_MISALIGNED)
        return "the address must be a multiple of the access's size. Look for a cast to a wider type, and "
               "round "
               "the offset up to that size, or put the widest data first.";
    if (violation->owner == OWNER_FREED)
        return violation->flags & VIOLATION_IN_GRAPH ? "a graph keeps the addresses that it was made with. "
                                                       "Keep the buffer for as long as the graph is "
                                                       "launched, or update the graph after allocating anew."
                                                     : "free the buffer after its last use, or pass the "
                                                       "pointer of the buffer that replaced it.";
    if (violation->owner == OWNER_NULL)
        return "find where this pointer should have been set, and check the result of its allocation.";
    if (violation->owner == OWNER_HOST)
        return "copy the data to memory from cudaMalloc and pass that, or allocate it with "
               "cudaMallocManaged.";
    if (violation->owner == OWNER_DYNAMIC_SHARED)
        return "compare the index with the third launch parameter, which is in bytes.";
    if (violation->flags & VIOLATION_IN_GUARD)
        return "compare the sizes given to that kernel with the buffer's. If its code is yours, build it "
               "with "
               "`-lineinfo` for the exact check.";
    if (unwrapped(violation))
        return "compute this index in size_t, from its first product on.";
    if (is_wild(violation))
        return "the index is far outside, so look at where it comes from: data that an earlier kernel wrote, "
               "an "
               "unset variable, or another buffer's pointer.";
    return violation->space >= PTX_SHARED
               ? "compare the index on this line with the array's size."
               : "compare the index on this line with the buffer's size, and check the "
                 "guard or mask for the last block.";
}

void advise_on_violation(const struct violation_record *violation, json_t *finding) {
    finding_advise(finding, "%s", cure(violation));
}
