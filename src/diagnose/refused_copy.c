// Why a copy, a memset or a free was refused: which side, which buffer, and by how much.
#include "diagnose/refused.h"

#include "base/memory.h"
#include "base/text.h"
#include "diagnose/inquiry.h"

#include <inttypes.h>
#include <string.h>

enum {
    INVALID_VALUE = 1
};

struct end {
    const struct side *side;
    const char *name, *access;
    struct target target;
    uint64_t extent;      // from its first byte to past its last
    bool may_be_pageable; // the GPU can reach ordinary host memory
};

static struct end end_of(const struct refused *refused, const struct side *side, const char *name,
                         const char *access) {
    const struct refusal_record *record = refused->record;
    __uint128_t rows = (__uint128_t)(record->depth - 1) * side->rows_per_slice + record->height - 1;
    __uint128_t extent = rows > UINT64_MAX ? rows : rows * side->pitch + record->size;
    if (!record->size || !record->height || !record->depth)
        extent = 0;
    struct target target =
        side->kind ? objects_find(refused->objects, side->address, record->time) : (struct target){0};
    // Ordinary host memory may since have taken the place of a freed buffer.
    if (target.state == TARGET_FREED && (side->is_readable || side->is_known_to_driver))
        target = (struct target){TARGET_UNKNOWN};
    // A loop that takes one step too many starts just where the buffer ends.
    if (target.state == TARGET_UNKNOWN && side->kind && extent && !side->is_readable) {
        struct target before = objects_find(refused->objects, side->address - 1, record->time);
        target = before.state == TARGET_LIVE ? before : target;
    }
    return (struct end){side,
                        name,
                        access,
                        target,
                        extent > UINT64_MAX ? UINT64_MAX : (uint64_t)extent,
                        ROW(refused->capture, contexts, record->context)->reaches_pageable_memory};
}

static bool is_on_host(const struct allocation_record *allocation) {
    return allocation->kind == ALLOCATION_PINNED || allocation->kind == ALLOCATION_REGISTERED;
}

static bool is_host_for_device(struct end end) {
    return end.side->kind == SIDE_DEVICE && end.side->is_readable && !end.side->is_known_to_driver &&
           !end.may_be_pageable;
}

static bool is_device_for_host(struct end end) {
    return end.side->kind == SIDE_HOST && end.target.state == TARGET_LIVE && !end.side->is_readable &&
           !is_on_host(end.target.allocation) && end.target.allocation->kind != ALLOCATION_MANAGED;
}

static json_t *begin(const struct refused *refused, struct end end, const char *cause, const char *problem) {
    json_t *finding = findings_add(refused->findings, CLASS_INVALID_ARGUMENT, refused->severity,
                                   "%s was refused: its %s %s", refused->api, end.name, problem);
    if (cause)
        fact_text(finding, "cause", "%s", cause);
    fact_text(finding, "side", "%s", end.name);
    fact_address(finding, "address", end.side->address);
    if (end.access)
        fact_text(finding, "access", "%s", end.access);
    if (end.access && refused->record->height == 1 && refused->record->depth == 1 &&
        refused->record->size <= INT64_MAX)
        fact_number(finding, "size", (int64_t)refused->record->size);
    const struct allocation_record *allocation = end.target.allocation;
    if (!allocation)
        return finding;
    json_t *facts = fact_object(finding, "allocation");
    int64_t offset = (int64_t)(end.side->address - allocation->address);
    fact_number(facts, "offset", offset);
    bool is_freed = end.target.state == TARGET_FREED;
    finding_explain(
        finding, "The %s is %s%s%s %s.%s%s%s", end.name,
        offset ? byte_size(offset < 0 ? -(uint64_t)offset : (uint64_t)offset).text : "", offset ? " " : "",
        offset < 0 ? "before"
        : offset   ? "into"
                   : "the start of",
        allocation_phrase(refused->capture, allocation, facts).text, is_freed ? " It was freed" : "",
        is_freed ? freed_phrase(refused->capture, allocation).text : "",
        is_freed ? " before this call." : "");
    return finding;
}

static json_t *wrong_kind(const struct refused *refused, struct end end) {
    bool is_host = is_host_for_device(end);
    if (!is_host && !is_device_for_host(end))
        return NULL;
    json_t *finding = begin(refused, end, is_host ? "host-pointer" : "device-pointer",
                            is_host ? "is host memory, but was given as the GPU's"
                                    : "is GPU memory, but was given as the host's");
    finding_advise(finding,
                   "check the order of the pointers (the destination comes first) and the direction. "
                   "With cudaMemcpyDefault the runtime finds the direction itself.");
    return finding;
}

static json_t *bad_pointer(const struct refused *refused, struct end end) {
    json_t *finding = NULL;
    if (end.target.state == TARGET_NULL) {
        finding = begin(refused, end, "null", "is a null pointer");
        finding_advise(
            finding, "find where this pointer should have been set, and check the result of its allocation.");
    } else if (end.target.state == TARGET_FREED) {
        finding = begin(refused, end, "freed", "was already freed");
        finding_advise(
            finding,
            end.target.allocation->went_with_context
                ? "cudaDeviceReset and cuCtxDestroy free every buffer. Look for a destructor that runs after "
                  "them."
                : "free the buffer once, after its last use. Look for a copy of the object that owns it.");
    } else if (is_host_for_device(end)) {
        finding = wrong_kind(refused, end);
    }
    return finding;
}

static json_t *narrow_pitch(const struct refused *refused, struct end end) {
    const struct refusal_record *record = refused->record;
    if (record->height < 2 || end.side->pitch >= record->size || record->size > INT64_MAX)
        return NULL;
    AUTO_FREE char *problem = xasprintf("has a pitch of %s bytes, less than a row of %s",
                                        grouped(end.side->pitch).text, grouped(record->size).text);
    json_t *finding = begin(refused, end, NULL, problem);
    finding_advise(finding, "give the pitch in bytes, and check that each side has its own.");
    return finding;
}

static json_t *stray_pointer(const struct refused *refused, struct end end) {
    if (end.side->kind != SIDE_DEVICE || end.target.allocation || end.side->is_readable ||
        end.side->is_known_to_driver)
        return NULL;
    AUTO_FREE char *problem = xasprintf("0x%" PRIx64 " is in no GPU buffer", end.side->address);
    json_t *finding = begin(refused, end, NULL, problem);
    finding_advise(
        finding, "check that the pointer was set, by an allocation that succeeded, and what is added to it.");
    return finding;
}

static json_t *overrun(const struct refused *refused, struct end end) {
    const struct refusal_record *record = refused->record;
    const struct allocation_record *allocation = end.target.allocation;
    uint64_t room =
        end.target.state == TARGET_LIVE ? allocation->address + allocation->size - end.side->address : 0;
    if (end.target.state != TARGET_LIVE || end.extent <= room ||
        (allocation->kind == ALLOCATION_MAPPED && // neighbouring mappings form one buffer
         objects_find(refused->objects, end.side->address + room, record->time).state == TARGET_LIVE))
        return NULL;
    AUTO_FREE char *problem =
        xasprintf("runs %s past the end of its %s", byte_size(end.extent - room).text,
                  allocation->kind == ALLOCATION_REGISTERED ? "page-locked range" : "buffer");
    json_t *finding = begin(refused, end, "past-end", problem);
    if (explain_wrapped_size(finding, record->size))
        return finding;
    fact_number(finding, "excess", (int64_t)((end.extent - room) & INT64_MAX));
    if (record->height > 1 || record->depth > 1)
        finding_explain(finding, "The call covers %s row%s of %s bytes, %s bytes apart, in %s slice%s.",
                        grouped(record->height).text, plural(record->height), grouped(record->size).text,
                        grouped(end.side->pitch).text, grouped(record->depth).text, plural(record->depth));
    finding_explain(finding, "It needs %s bytes from there, and %s are left.", grouped(end.extent).text,
                    grouped(room).text);
    uint64_t factor = room && end.extent % room == 0 ? end.extent / room : 0;
    if (is_on_host(allocation))
        finding_explain(
            finding, "The driver checks only page-locked host memory. The same call passes where the memory "
                     "is pageable, so this can fail on one machine or build and not on another.");
    if (allocation->kind == ALLOCATION_REGISTERED)
        finding_advise(finding, "page-lock the whole array, or split the copy where the range ends.");
    else if (factor == 2 || factor == 4 || factor == 8 || factor == 16)
        finding_advise(finding,
                       "that is %" PRIu64 " times too much, so look for a size in elements where bytes are "
                       "meant, or for two element types.",
                       factor);
    else
        finding_advise(finding, "compare the size and the offset in this call with those of the allocation.");
    return finding;
}

// Pageable memory that runs into a page-locked range.
static json_t *straddle(const struct refused *refused, struct end end) {
    for (size_t i = 0; i < refused->objects->count && end.side->is_readable && !end.side->is_known_to_driver;
         i++) {
        const struct allocation_record *allocation = refused->objects->sorted[i];
        if (allocation->kind != ALLOCATION_REGISTERED ||
            allocation->address - end.side->address >= end.extent ||
            objects_find(refused->objects, allocation->address, refused->record->time).allocation !=
                allocation ||
            (allocation->freed && allocation->freed < refused->record->time))
            continue;
        end.target = (struct target){TARGET_LIVE, allocation};
        json_t *finding = begin(refused, end, "before-start", "is only partly page-locked");
        finding_advise(finding, "page-lock the whole array, or split the copy where the range begins.");
        return finding;
    }
    return NULL;
}

static json_t *wrong_device(const struct refused *refused, struct end end) {
    const struct allocation_record *allocation = end.target.allocation;
    uint32_t meant = end.side->context ? end.side->context : refused->record->context;
    // A copy between two GPU buffers may cross GPUs, unless it names the one that it means.
    bool may_cross = !end.side->context && refused->record->source.is_known_to_driver &&
                     refused->record->destination.is_known_to_driver &&
                     !refused->record->source.is_readable && !refused->record->destination.is_readable;
    if (!allocation || allocation->kind != ALLOCATION_DEVICE || !allocation->context || !meant || may_cross)
        return NULL;
    uint32_t owner = ROW(refused->capture, contexts, allocation->context)->ordinal,
             used = ROW(refused->capture, contexts, meant)->ordinal;
    if (owner == used)
        return NULL;
    AUTO_FREE char *problem = xasprintf("is on GPU %u, but the call is for GPU %u", owner, used);
    json_t *finding = begin(refused, end, "wrong-device", problem);
    finding_advise(
        finding, "call cudaSetDevice(%u) first and use a stream of that GPU, or enable peer access.", owner);
    return finding;
}

static json_t *unexplained(const struct refused *refused) {
    json_t *finding = findings_add(refused->findings, CLASS_INVALID_ARGUMENT, refused->severity,
                                   "%s was refused", refused->api);
    explain_result(refused, finding);
    if (explain_wrapped_size(finding, refused->record->size))
        return finding;
    if (refused->record->result == INVALID_VALUE && refused->record->destination.kind)
        finding_explain(finding, "The recorded buffers show nothing wrong with its pointers. Streams and "
                                 "CUDA arrays were not checked.");
    finding_advise(finding, refused->record->result == INVALID_VALUE
                                ? "check that each pointer came from an allocation that succeeded, and that "
                                  "the stream is alive."
                                : "check that its stream and context are alive, and that the call is allowed "
                                  "if a stream is being captured.");
    return finding;
}

json_t *explain_copy(const struct refused *refused) {
    // What the driver is certain to refuse comes first.
    static json_t *(*const checks[])(const struct refused *, struct end) = {
        bad_pointer, narrow_pitch, overrun, straddle, stray_pointer, wrong_kind, wrong_device};
    const struct refusal_record *record = refused->record;
    const struct end ends[] = {end_of(refused, &record->destination, "destination", "write"),
                               end_of(refused, &record->source, "source", "read")};
    if (record->result != INVALID_VALUE)
        return unexplained(refused);
    json_t *finding = NULL;
    if ((is_host_for_device(ends[0]) && is_device_for_host(ends[1])) ||
        (is_device_for_host(ends[0]) && is_host_for_device(ends[1]))) {
        finding = wrong_kind(refused, ends[0]);
        finding_explain(
            finding,
            "The source is the other way round too: the direction is reversed, or the pointers are swapped.");
    }
    for (size_t i = 0; i < 2 * COUNT_OF(checks) && !finding; i++)
        finding = ends[i % 2].side->kind ? checks[i / 2](refused, ends[i % 2]) : NULL;
    return finding ? finding : unexplained(refused);
}

json_t *explain_free(const struct refused *refused) {
    struct end end = end_of(refused, &refused->record->destination, "pointer", NULL);
    json_t *finding = NULL;
    if (refused->record->result != INVALID_VALUE)
        return unexplained(refused);
    if (end.target.state == TARGET_FREED)
        return bad_pointer(refused, end);
    if (end.target.state == TARGET_LIVE && end.side->address != end.target.allocation->address)
        finding = begin(refused, end, NULL, "is not the start of its buffer");
    else if (end.side->is_readable && !end.side->is_known_to_driver)
        finding = begin(refused, end, "host-pointer", "is ordinary host memory");
    if (finding)
        finding_advise(
            finding, "pass the very pointer that the allocation returned, to the function that matches it.");
    return finding ? finding : unexplained(refused);
}
