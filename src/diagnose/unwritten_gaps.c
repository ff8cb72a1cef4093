// What `check --init` could not have found in this run.
#include "diagnose/violations.h"

#include "base/memory.h"

static bool has_allocation(const struct capture *capture, enum allocation_kind kind) {
    for (size_t row = 1; row < capture->allocations.count; row++)
        if (capture->allocations.rows[row].kind == kind)
            return true;
    return false;
}

static bool has_kernel(const struct capture *capture, enum check_level level) {
    for (size_t row = 1; row < capture->coverage.count; row++)
        if (capture->coverage.rows[row].level == level)
            return true;
    return false;
}

void add_unwritten_gaps(json_t *sentences, const struct capture *capture, bool has_unseen_pool) {
    const struct check_record *check = ROW(capture, check, 0);
    const struct {
        bool applies;
        const char *sentence;
    } gaps[] = {
        {true,
         "--init does not see local arrays, textures, buffers that NVIDIA's libraries allocate, or what goes "
         "straight into matrix instructions."},
        {true, "--init fills fresh memory with a pattern where it often holds zeros. If the program behaves "
               "differently with it, it reads memory that nothing wrote: on the host, in a kernel that was "
               "not checked, or for a result in shared memory, which is replaced with the pattern."},
        {has_kernel(capture, LEVEL_COARSE),
         "--init does not see the reads of kernels that were checked only coarsely."},
        {check->losses & LOST_POISON || has_allocation(capture, ALLOCATION_GRAPH),
         "--init does not know whether some fresh memory was written: that of a graph, a tensor made after "
         "the first graph or while its stream was busy for long, or managed memory past 4 GiB in all or on a "
         "system where the host cannot touch it while kernels run."},
        {check->losses & LOST_CERTAINTY,
         "--init left out a read of a few bytes that looked unwritten, since a copy, the host or code that "
         "was not checked may have written just those values."},
        {check->losses & LOST_TRAIL,
         "--init did not follow a few bytes that looked unwritten after they were copied to shared memory."},
        {has_allocation(capture, ALLOCATION_PINNED) || has_allocation(capture, ALLOCATION_REGISTERED),
         "--init covers page-locked memory only if it was allocated as mapped."},
        {has_unseen_pool, "--init sees the memory of a pool as unwritten only until its first use."},
        {has_allocation(capture, ALLOCATION_MAPPED),
         "--init does not cover memory that was mapped with cuMemMap, other than PyTorch's tensors."}};
    for (size_t i = 0; check->wants_init && capture->coverage.count && i < COUNT_OF(gaps); i++)
        if (gaps[i].applies)
            json_array_append_new(sentences, json_string(gaps[i].sentence));
}
