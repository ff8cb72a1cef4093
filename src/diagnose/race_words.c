// What the two threads of a race or a barrier did, and what to do about it.
#include "abi/races.h"
#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"
#include "diagnose/inquiry.h"
#include "diagnose/races.h"
#include "ptx/rewrite.h"

#include <inttypes.h>
#include <string.h>

static const char *access_of(const struct race_side *side) {
    return side->access == PTX_READ ? "read" : side->access == PTX_WRITE ? "write" : "atomic";
}

static void list_access(json_t *finding, const struct race_side *side, struct place place) {
    const char *kind = side->role == PTX_ROLE_VOLATILE       ? "volatile "
                       : side->role == PTX_ROLE_BLOCK_ATOMIC ? "block-wide atomic "
                       : side->role == PTX_ROLE_ATOMIC       ? "atomic "
                                                             : "";
    finding_item(finding, "%u-byte %s%s%s by thread %s of block %s", side->size, kind,
                 side->access == PTX_ATOMIC ? "update" : access_of(side), place_phrase(place).text,
                 triple(side->thread).text, triple(side->block).text);
}

static void explain_memory(struct capture *capture, const struct race_pair_record *pair, json_t *finding) {
    AUTO_FREE char *variable = name_bare(capture_text(capture, pair->variable));
    fact_text(finding, "space", pair->space == PTX_SHARED ? "shared" : "global");
    if (pair->address)
        fact_address(finding, "address", pair->address);
    if (*variable) {
        fact_text(finding, "variable", "%s", variable);
        finding_explain(finding, "The memory belongs to the %s variable %s.",
                        pair->space == PTX_SHARED ? "__shared__" : "__device__", variable);
    } else if (pair->allocation.size) {
        struct allocation_record allocation = pair->allocation;
        allocation.freed = 0; // not before the launch
        json_t *facts = fact_object(finding, "allocation");
        uint64_t offset = pair->address - allocation.address;
        finding_explain(finding, "The memory is at byte %s of %s.", grouped(offset).text,
                        allocation_phrase(capture, &allocation, facts).text);
        fact_number(facts, "offset", (int64_t)offset);
    }
}

static bool share_a_warp(const struct race_pair_record *pair) {
    const uint32_t *shape = pair->launch.block;
    uint64_t warps[2];
    for (int i = 0; i < 2; i++) {
        const uint32_t *thread = pair->sides[i].thread;
        warps[i] = (((uint64_t)thread[2] * shape[1] + thread[1]) * shape[0] + thread[0]) / 32;
    }
    return shape[0] && warps[0] == warps[1];
}

static const char *cure(const struct race_pair_record *pair, bool has_reader) {
    if (pair->kind == RACE_OUT_OF_SCOPE)
        return "use the device-wide atomic, such as atomicAdd for atomicAdd_block.";
    if (pair->kind == RACE_OF_VOLATILES)
        return "if the order matters, put __syncthreads() between the two; between blocks, __threadfence() "
               "and an atomic flag or lock.";
    if (memcmp(pair->sides[0].block, pair->sides[1].block, sizeof pair->sides->block) != 0)
        return has_reader
                   ? "blocks run in any order, and __syncthreads() does not join them. Write to a second "
                     "buffer, split the kernel in two, or make both accesses atomic. A flag needs "
                     "__threadfence() before it is set."
                   : "give each block its own elements, or combine their values with atomics alone. A lock "
                     "needs __threadfence() before it is opened.";
    return share_a_warp(pair)
               ? "put __syncthreads() between the two, or use atomics. These two threads are in one "
                 "warp, whose lanes need not run in step; if all such pairs are, __syncwarp() is enough."
               : "put __syncthreads() between the two; in a loop, also before the next round's "
                 "write. If the threads should not share this memory, check the index. If they "
                 "add to it, use atomics.";
}

void explain_race(struct capture *capture, const struct race_pair_record *pair,
                  const struct race_side *const sides[2], const struct place places[2], json_t *finding) {
    json_t *facts[] = {finding, fact_object(finding, "other")};
    bool has_reader = sides[0]->access == PTX_READ;
    finding_explain(
        finding, "%s%s:",
        pair->kind == RACE_OUT_OF_SCOPE
            ? "Two blocks use the same memory atomically, but an access is atomic only within its own block"
        : has_reader ? "One thread reads memory that another writes, and nothing decides which comes first"
                     : "Two threads write the same memory, and nothing decides which comes last",
        pair->kind == RACE_OF_VOLATILES ? ". `volatile` does not" : "");
    for (int i = 0; i < 2; i++) {
        fact_text(facts[i], "access", "%s", access_of(sides[i]));
        fact_number(facts[i], "size", sides[i]->size);
        list_access(finding, sides[i], places[i]);
    }
    explain_memory(capture, pair, finding);
    finding_advise(finding, "%s", cure(pair, has_reader));
}

void explain_barrier(struct capture *capture, const struct race_pair_record *pair,
                     const struct race_side *const sides[2], const struct place places[2], json_t *finding) {
    (void)capture;
    AUTO_FREE char *waiter =
        xasprintf("In block %s, thread %s waited at the barrier%s", triple(sides[0]->block).text,
                  triple(sides[0]->thread).text, place_phrase(places[0]).text);
    if (pair->kind == RACE_OTHER_BARRIER)
        finding_explain(finding,
                        "%s while thread %s waited at another%s. The GPU takes the two for one, so neither "
                        "orders what it was meant to.",
                        waiter, triple(sides[1]->thread).text, place_phrase(places[1]).text);
    else
        finding_explain(finding,
                        "%s. Thread %s passed fewer barriers, and did not return: it went on to the same "
                        "%s%s. CUDA leaves that undefined.",
                        waiter, triple(sides[1]->thread).text,
                        pair->space == PTX_SHARED   ? "shared memory access"
                        : pair->space == PTX_GLOBAL ? "global memory access"
                                                    : "condition",
                        place_phrase(places[1]).text);
    finding_advise(finding,
                   "move __syncthreads() out of the condition or loop that differs between the threads of a "
                   "block, and guard only the work around it.");
}
