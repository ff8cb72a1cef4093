// The faulting access: through which pointer, by which thread, and how far from its buffer.
#include "diagnose/inquiry.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum {
    NULL_PAGES = 1 << 16,
    PAGE = 4096
};

static bool is_global(const struct gpu_fault *fault) {
    return fault->space == SPACE_GLOBAL || fault->space == SPACE_GENERIC;
}

// An address may be the sum of a pointer and of 64-bit integers, so exactly one source must be a pointer.
static struct pointer pointer_in(const struct inquiry *inquiry, const struct execution *execution) {
    const struct gpu_fault *fault = inquiry->fault;
    struct pointer pointer = {0};
    for (size_t i = 0; i < fault->address_source_count; i++) {
        uint64_t value;
        if (!execution_word(execution, fault->address_sources[i], &value))
            return (struct pointer){0};
        struct target target = argument_target(inquiry, execution, value);
        // A small number may as well be an offset, added to a pointer from somewhere else.
        if (target.state == TARGET_UNKNOWN ||
            (!target.allocation && value <= UINT32_MAX &&
             (fault->address_source_count > 1 || fault->address_has_other_base)))
            continue;
        if (pointer.target.state != TARGET_UNKNOWN)
            return (struct pointer){0};
        pointer = (struct pointer){target, fault->address_sources[i], value};
    }
    return pointer;
}

static struct pointer find_pointer(const struct inquiry *inquiry) {
    struct pointer pointer = {0};
    // Each search may visit every allocation, if all had the same address.
    if ((uint64_t)inquiry->suspect_count * inquiry->objects.count > UINT32_MAX)
        return pointer;
    for (size_t i = 0; i < inquiry->suspect_count && inquiry->fault->kernel && is_global(inquiry->fault);
         i++) {
        struct pointer next = pointer_in(inquiry, inquiry->suspects[i]);
        if (i && (next.target.state != pointer.target.state ||
                  next.target.allocation != pointer.target.allocation || next.offset != pointer.offset))
            return (struct pointer){0};
        pointer = next;
    }
    return pointer;
}

// How far outside the range an access lies; 0 if inside.
static uint64_t distance(uint64_t address, uint64_t size, uint64_t start, uint64_t length) {
    uint64_t end = address + (size ? size : 1);
    return address < start ? start - address : end > start + length ? end - (start + length) : 0;
}

// Above zero if the lane's access is shown to be bad. The highest is reported.
static uint64_t guilt(const struct inquiry *inquiry, const struct fault_lane *lane) {
    const struct gpu_fault *fault = inquiry->fault;
    const struct target *target = &inquiry->pointer.target;
    if (!lane->has_address)
        return 0;
    if (fault->kind == FAULT_MISALIGNED)
        return fault->size && lane->address % fault->size;
    if (fault->space == SPACE_SHARED)
        return fault->shared_size ? distance(lane->address, fault->size, 0, fault->shared_size) : 0;
    if (!is_global(fault))
        return 0;
    if (target->state == TARGET_LIVE) // neighbouring mappings form one buffer
        return target->allocation->kind == ALLOCATION_MAPPED &&
                       objects_find(&inquiry->objects, lane->address, UINT64_MAX).state == TARGET_LIVE
                   ? 0
                   : distance(lane->address, fault->size, target->allocation->address,
                              target->allocation->size);
    return target->state != TARGET_UNKNOWN || lane->address < NULL_PAGES;
}

// With nothing to measure against: some lane faulted, so it is the only one not in a live buffer, or any of
// them if those all touched one page.
static const struct fault_lane *by_elimination(const struct inquiry *inquiry) {
    const struct gpu_fault *fault = inquiry->fault;
    const struct fault_lane *first = NULL;
    for (const struct fault_lane *lane = fault->lanes; lane < fault->lanes + fault->lane_count; lane++) {
        if (!fault->lanes_are_complete || !lane->has_address || !is_global(fault) ||
            fault->kind == FAULT_MISALIGNED)
            return NULL;
        if (objects_find(&inquiry->objects, lane->address, UINT64_MAX).state == TARGET_LIVE)
            continue;
        if (first && first->address / PAGE != lane->address / PAGE)
            return NULL;
        first = first ? first : lane;
    }
    return first;
}

static const struct fault_lane *find_lane(const struct inquiry *inquiry) {
    const struct gpu_fault *fault = inquiry->fault;
    if ((fault->lane_count == 1 && fault->lanes_are_complete) ||
        (fault->lane_count && (fault->kind == FAULT_ASSERT || fault->kind == FAULT_TRAP)))
        return fault->lanes;
    const struct fault_lane *worst = NULL;
    for (const struct fault_lane *lane = fault->lanes; lane < fault->lanes + fault->lane_count; lane++)
        if (guilt(inquiry, lane) > (worst ? guilt(inquiry, worst) : 0))
            worst = lane;
    return worst ? worst : by_elimination(inquiry);
}

static const char *find_cause(const struct inquiry *inquiry) {
    const struct gpu_fault *fault = inquiry->fault;
    const struct target *target = &inquiry->pointer.target;
    const struct fault_lane *lane = inquiry->lane && inquiry->lane->has_address ? inquiry->lane : NULL;
    if (fault->kind != FAULT_ILLEGAL_ADDRESS && fault->kind != FAULT_OUT_OF_RANGE &&
        fault->kind != FAULT_INVALID_SPACE)
        return NULL;
    if (target->state == TARGET_FREED)
        return "freed";
    if (target->state == TARGET_HOST)
        return "host-pointer";
    if (target->state == TARGET_NULL)
        return "null";
    if (!lane || !guilt(inquiry, lane))
        return NULL;
    if (fault->space == SPACE_SHARED)
        return (int64_t)lane->address < 0 ? "before-start" : "past-end";
    if (target->state == TARGET_LIVE)
        return (int64_t)(lane->address - target->allocation->address) < 0 ? "before-start" : "past-end";
    return "null";
}

void judge_access(struct inquiry *inquiry) {
    inquiry->pointer = find_pointer(inquiry);
    inquiry->lane = find_lane(inquiry);
    inquiry->cause = find_cause(inquiry);
}

void explain_access(struct inquiry *inquiry) {
    static const char *const accesses[] = {
        [ACCESS_READ] = "read", [ACCESS_WRITE] = "write", [ACCESS_ATOMIC] = "atomic"};
    const struct gpu_fault *fault = inquiry->fault;
    const struct fault_lane *lane = inquiry->lane;
    json_t *finding = inquiry->finding;
    char *text = NULL;
    if (fault->access != ACCESS_UNKNOWN) {
        fact_text(finding, "access", "%s", accesses[fault->access]);
        text = fault->size
                   ? xasprintf("%u-byte %s", fault->size, accesses[fault->access])
                   : xasprintf("A%s %s", fault->access == ACCESS_ATOMIC ? "n" : "", accesses[fault->access]);
        if (fault->size)
            fact_number(finding, "size", fault->size);
        if (fault->space == SPACE_SHARED || fault->space == SPACE_LOCAL) {
            fact_text(finding, "space", fault->space == SPACE_SHARED ? "shared" : "local");
            text = reconcat(text, text, fault->space == SPACE_SHARED ? " of shared" : " of local", " memory",
                            NULL);
        }
    }
    if (lane && lane->has_address && text) {
        fact_address(finding, "address", lane->address);
        AUTO_FREE char *address = is_global(fault) ? xasprintf(" at 0x%" PRIx64, lane->address)
                                                   : xasprintf(" at offset %" PRId64, (int64_t)lane->address);
        text = reconcat(text, text, address, NULL);
    }
    if (lane)
        fact_triple(finding, "thread", lane->thread);
    if (fault->has_block && !fault->block_is_unknown) {
        fact_triple(finding, "block", fault->block);
        text = reconcat(text, text ? text : "In",
                        !text  ? ""
                        : lane ? " by"
                               : " in",
                        lane ? " thread " : "", lane ? triple(lane->thread).text : "", lane ? " of" : "",
                        " block ", triple(fault->block).text, NULL);
    }
    if (text && !lane && fault->lane_count && fault->lanes_are_complete)
        finding_explain(finding, "%s, by one or more of its threads %s to %s.", text,
                        triple(fault->lanes[0].thread).text,
                        triple(fault->lanes[fault->lane_count - 1].thread).text);
    else if (text)
        finding_explain(finding, "%s.%s", text,
                        fault->has_block ? ""
                                         : " The thread had ended before the GPU stopped, so the dump holds "
                                           "neither it nor the address.");
    free(text);
}

static void explain_offset(struct inquiry *inquiry, int64_t offset, uint64_t size) {
    uint64_t magnitude = offset < 0 ? -(uint64_t)offset : (uint64_t)offset, unit = inquiry->fault->size;
    const char *sign = offset < 0 ? "-" : "";
    if (unit > 1 && size >= unit && magnitude % unit == 0)
        finding_explain(inquiry->finding,
                        "Counted in %" PRIu64
                        "-byte elements from its start, the index is %s%s; the last valid one is %s.",
                        unit, sign, grouped(magnitude / unit).text, grouped(size / unit - 1).text);
    else
        finding_explain(inquiry->finding, "The access is at byte %s%s of it.", sign, grouped(magnitude).text);
}

void explain_pointer(struct inquiry *inquiry) {
    const struct gpu_fault *fault = inquiry->fault;
    const struct pointer *pointer = &inquiry->pointer;
    const struct allocation_record *allocation = pointer->target.allocation;
    const struct fault_lane *lane = inquiry->lane && inquiry->lane->has_address ? inquiry->lane : NULL;
    json_t *finding = inquiry->finding;
    if (fault->space == SPACE_SHARED && inquiry->cause && lane) {
        finding_explain(finding, "The block has %s of shared memory.", byte_size(fault->shared_size).text);
        explain_offset(inquiry, (int64_t)lane->address, fault->shared_size);
    }
    if (pointer->target.state == TARGET_UNKNOWN)
        return;
    struct phrase argument = argument_phrase(inquiry->capture, inquiry->suspects[0]->kernel, pointer->offset);
    if (!allocation) {
        finding_explain(finding, "The address comes from %s, which %s.", argument.text,
                        pointer->target.state == TARGET_NULL
                            ? "is null"
                            : "points to host memory that this GPU cannot reach");
        return;
    }
    json_t *facts = fact_object(finding, "allocation");
    struct phrase buffer = allocation_phrase(inquiry->capture, allocation, facts);
    struct phrase freed = freed_phrase(inquiry->capture, allocation);
    if (allocation->freed)
        finding_explain(finding, "The address comes from %s: %s. It was freed%s, %s.", argument.text,
                        buffer.text, freed.text,
                        pointer->target.state == TARGET_FREED ? "before this launch"
                                                              : "after this launch was queued");
    else
        finding_explain(finding, "The address comes from %s: %s.", argument.text, buffer.text);
    if (lane) {
        int64_t offset = (int64_t)(lane->address - allocation->address);
        fact_number(facts, "offset", offset);
        if (pointer->target.state == TARGET_LIVE)
            explain_offset(inquiry, offset, allocation->size);
    }
}
