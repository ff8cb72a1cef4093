// The findings of `check --init`.
#include "abi/unwritten.h"
#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"
#include "diagnose/inquiry.h"
#include "diagnose/violations.h"
#include "ptx/rewrite.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_SOURCES = 3
};

bool is_only_staged(const struct violation_record *violation) {
    return violation->flags & VIOLATION_UNWRITTEN && violation->use >= UNWRITTEN_TILED;
}

// The next row after `row` with a read whose value the same kernel may have carried to this one, or 0.
static size_t next_source(const struct capture *capture, const struct violation_record *reading, size_t row) {
    while (reading->flags & VIOLATION_CARRIED && ++row < capture->violations.count) {
        const struct violation_record *other = &capture->violations.rows[row];
        if (other->count && is_only_staged(other) && !(other->flags & VIOLATION_CARRIED) &&
            other->launch.kernel == reading->launch.kernel)
            return row;
    }
    return 0;
}

const struct violation_record *unwritten_source(const struct capture *capture,
                                                const struct violation_record *reading) {
    const struct violation_record *source = NULL;
    for (size_t row = 0; (row = next_source(capture, reading, row));) {
        const struct violation_record *other = &capture->violations.rows[row];
        source = source ?: other;
        if (other->launch.sequence != reading->launch.sequence ||
            source->allocation.address != other->allocation.address || source->variable != other->variable)
            return reading;
    }
    return source ?: reading;
}

static void explain_reader(const struct violation_record *violation, uint64_t count, bool is_count_stopped,
                           json_t *finding) {
    bool is_shared = violation->space == PTX_SHARED, is_atomic = violation->access == PTX_ATOMIC;
    fact_text(finding, "access", is_atomic ? "atomic" : "read");
    fact_number(finding, "size", violation->size);
    fact_text(finding, "space", is_shared ? "shared" : "global");
    if (!is_shared)
        fact_address(finding, "address", violation->address);
    fact_triple(finding, "thread", violation->thread);
    fact_triple(finding, "block", violation->block);
    AUTO_FREE char *where =
        is_shared ? xstrdup("of shared memory") : xasprintf("at 0x%" PRIx64, violation->address);
    AUTO_FREE char *repeats = count > 1
                                  ? xasprintf(" So far there were %s%s like it.",
                                              is_count_stopped ? "at least " : "", grouped(count - 1).text)
                                  : xstrdup("");
    finding_explain(finding, "%u-byte %s %s by thread %s of block %s. %s%s", violation->size,
                    is_atomic ? "atomic" : "read", where, triple(violation->thread).text,
                    triple(violation->block).text,
                    violation->flags & VIOLATION_CARRIED
                        ? "What it found there came from memory that nothing had written."
                        : "Nothing had written there, or only a copy of other unwritten memory.",
                    repeats);
}

static void explain_use(struct capture *capture, const struct violation_record *violation,
                        const struct violation_record *reading, json_t *finding) {
    if (violation != reading) {
        struct place place = violation_place(capture, reading);
        place_facts(fact_object(finding, "used"), place);
        finding_explain(finding,
                        "%s shared memory. The same launch then read such a value from there%s, and %s.",
                        violation->use == UNWRITTEN_TILED ? "The value was copied to"
                                                          : "A result of the value was stored to",
                        place_phrase(place).text,
                        reading->use == UNWRITTEN_COPIED ? "stored it to global memory" : "used it");
    } else if (violation->use == UNWRITTEN_COPIED) {
        finding_explain(finding, "The value was stored to global memory as it was.");
    } else if (violation->use == UNWRITTEN_PASSED) {
        finding_explain(finding, "The value went where cuwhy cannot follow it: to or from a function, into a "
                                 "local array, or to an instruction of the whole warp.");
    } else if (violation->access != PTX_ATOMIC) {
        finding_explain(finding,
                        "The value went into an address, a branch, an atomic or a result that was stored.");
    }
    for (size_t row = 0, told = 0; told < MOST_SOURCES && (row = next_source(capture, violation, row));
         told++) {
        const struct violation_record *source = &capture->violations.rows[row];
        finding_explain(finding, "It may have come from the unwritten %s memory that this kernel read%s.",
                        source->space == PTX_SHARED ? "shared" : "global",
                        place_phrase(violation_place(capture, source)).text);
    }
}

// A result that is stored to shared memory becomes the poison, which may then be copied on.
static const char *use_of(const struct violation_group *group) {
    enum unwritten_use use = group->first->use == UNWRITTEN_SPREAD || group->first->flags & VIOLATION_CARRIED
                                 ? UNWRITTEN_USED
                                 : group->reading->use;
    return use == UNWRITTEN_COPIED ? "copied" : use == UNWRITTEN_PASSED ? "passed" : "used";
}

static void explain_memory(struct capture *capture, const struct violation_record *violation,
                           json_t *finding) {
    struct allocation_record allocation = violation->allocation;
    uint64_t offset = violation->address - allocation.address;
    AUTO_FREE char *name = name_bare(capture_text(capture, violation->variable));
    if (!allocation.size && (!*name || violation->space != PTX_SHARED))
        return;
    json_t *facts = fact_object(finding, "allocation");
    allocation.freed = 0;
    AUTO_FREE char *holder =
        allocation.size  ? xstrdup(allocation_phrase(capture, &allocation, facts).text)
        : violation->end ? xasprintf("%s, a shared variable of %s", name, byte_size(violation->end).text)
                         : xstrdup("the block's dynamic shared memory");
    if (!allocation.size) {
        fact_text(finding, "variable", "%s", name);
        fact_text(facts, "kind", "shared");
    }
    if (!allocation.size && violation->end)
        fact_number(facts, "size", violation->end);
    fact_number(facts, "offset", (int64_t)offset);
    AUTO_FREE char *index = violation->size > 1
                                ? xasprintf(" (index %s, in elements of %u bytes)",
                                            grouped(offset / violation->size).text, violation->size)
                                : xstrdup("");
    finding_explain(finding, "That is byte %s%s of %s.", grouped(offset).text, index, holder);
}

static const char *cure(const struct violation_record *violation) {
    if (violation->space == PTX_SHARED)
        return "shared memory does not start as zeros. Have the block write every element that it reads, "
               "also where the data ends before the block does, and put a `__syncthreads()` between the two.";
    if (violation->allocation.kind == ALLOCATION_TENSOR)
        return "torch.empty does not clear its tensor. Use torch.zeros, or check the mask of the kernel that "
               "should fill it.";
    return "fresh memory is not cleared, though it often holds zeros. Find the copy, memset or kernel that "
           "should have written this part, and compare its size with the buffer's: those of cudaMemset and "
           "cudaMemcpy are in bytes.";
}

json_t *add_unwritten(struct findings *findings, const struct violation_group *group, const char *name) {
    const struct violation_record *violation = group->first;
    json_t *finding = findings_add(
        findings, CLASS_UNINITIALIZED_READ, SEVERITY_ERROR, "%s%s read %s memory that nothing had written",
        *name ? "kernel " : "a kernel", name, violation->space == PTX_SHARED ? "shared" : "global");
    fact_text(finding, "use", "%s", use_of(group));
    return finding;
}

void explain_unwritten(struct capture *capture, const struct violation_group *group, json_t *finding) {
    explain_reader(group->first, group->count, group->is_count_stopped, finding);
    explain_memory(capture, group->first, finding);
    explain_use(capture, group->first, group->reading, finding);
    finding_advise(finding, "%s", cure(group->first));
    if (strcmp(use_of(group), "used") != 0)
        finding_advise(finding,
                       "if the value is never used afterwards, this is harmless: a line `use=%s` in a file "
                       "for --suppressions leaves out all such findings.",
                       use_of(group));
}
