// What to do about an exception: first its likely cure, then how to get what this report lacks.
#include "diagnose/inquiry.h"

#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"
#include "diagnose/hardware.h"
#include "findings/cuda_errors.h"

#include <inttypes.h>
#include <string.h>

enum {
    MPS_CLIENT_TERMINATED = 810,
    EXTERNAL_DEVICE = 911
};

static bool has_cause(const struct inquiry *inquiry, const char *cause) {
    return inquiry->cause && strcmp(inquiry->cause, cause) == 0;
}

static const struct execution *last_suspect(const struct inquiry *inquiry) {
    return inquiry->suspect_count && *inquiry->kernel ? inquiry->suspects[inquiry->suspect_count - 1] : NULL;
}

static const char *address_advice(const struct inquiry *inquiry) {
    const struct gpu_fault *fault = inquiry->fault;
    const struct allocation_record *allocation = inquiry->pointer.target.allocation;
    const struct execution *last = last_suspect(inquiry);
    if (has_cause(inquiry, "freed"))
        return last && last->is_in_graph ? "a graph keeps the addresses that it was made with. Keep the "
                                           "buffer for as long as the graph "
                                           "is launched, or update the graph after allocating anew."
                                         : "free the buffer after its last use, or pass the pointer of the "
                                           "buffer that replaced it.";
    if (has_cause(inquiry, "null"))
        return "find where this pointer should have been set, and check the result of its allocation.";
    if (has_cause(inquiry, "host-pointer"))
        return "copy the data to memory from cudaMalloc and pass that, or allocate it with "
               "cudaMallocManaged.";
    if (fault->space == SPACE_SHARED)
        return "compare the index with the shared array's size. For `extern __shared__`, that is the third "
               "launch "
               "parameter, in bytes.";
    if (fault->space == SPACE_LOCAL)
        return "check the index into this function's local array, and the depth of any recursion.";
    if (allocation && allocation->freed)
        return "make sure that the free waits for this kernel, with an event or by using the same stream.";
    if (fault->index_is_loaded)
        return "the index was loaded from memory, so look at what wrote that data before this launch.";
    if (allocation && allocation->size > INT32_MAX)
        return "the buffer is over 2 GiB, where 32-bit offsets wrap. Check that this index is computed in "
               "size_t "
               "from its first product on.";
    return "compare the index on this line with the buffer's size, and check the guard for the last block.";
}

static const char *cure(const struct inquiry *inquiry) {
    switch (inquiry->fault->kind) {
    case FAULT_ILLEGAL_ADDRESS:
    case FAULT_OUT_OF_RANGE:
    case FAULT_INVALID_SPACE:
        return address_advice(inquiry);
    case FAULT_MISALIGNED:
        return "the address must be a multiple of the access's size. Look for a cast to a wider type, and "
               "round "
               "the offset up to that size, or put the widest data first.";
    case FAULT_ASSERT:
        return "the driver prints the condition that failed. Find where the values in it came from; in a "
               "framework they are most often an index or a label that is out of range.";
    case FAULT_TRAP:
        return "the kernel stopped itself on purpose. Read the condition that guards the trap.";
    case FAULT_STACK_OVERFLOW:
        return "limit the recursion, or raise the stack with `cudaDeviceSetLimit(cudaLimitStackSize, "
               "BYTES)`.";
    case FAULT_ILLEGAL_INSTRUCTION:
        return "check the operands of the barrier, warp-level or inline PTX instruction there, and that the "
               "code "
               "was built for this GPU.";
    case FAULT_INVALID_PC:
        return "check function pointers and virtual calls. Those of an object that was built on the host are "
               "not valid on the GPU.";
    default:
        return NULL;
    }
}

static void advise_on_line_tables(const struct inquiry *inquiry) {
    const struct execution *last = last_suspect(inquiry);
    const char *library = last ? capture_text(inquiry->capture, last->kernel->library) : "";
    bool lacks_device_lines = inquiry->has_dump && !inquiry->fault->has_line_table;
    if (lacks_device_lines && is_foreign_module(library))
        finding_advise(
            inquiry->finding,
            "%s has no line tables. The mistake is more often in what is passed to a "
            "library than in the library: check the sizes, strides, types and indices of that call.",
            base_name(library));
    else if (lacks_device_lines && last && last->kernel->flags & KERNEL_MADE_AT_RUN_TIME)
        finding_advise(inquiry->finding, "to see the kernel's line, compile it with `-lineinfo` (Numba: "
                                         "`lineinfo=True`). It does not slow the kernel down.");
    else if (lacks_device_lines)
        finding_advise(inquiry->finding,
                       "to see the kernel's line, add `-lineinfo` to nvcc's options (nvfortran: "
                       "`-gpu=lineinfo`). It does not slow the kernel down.");
    if (last && !last->launch->site.python &&
        !is_foreign_module(capture_text(inquiry->capture, PROCESS(inquiry->capture)->program)) &&
        !site_place(inquiry->capture, last->launch->site, inquiry->kernel).line)
        finding_advise(inquiry->finding,
                       "to see the lines of launches and allocations, build the host code with "
                       "`-g`, and do not strip it.");
}

// `check` needs PTX, which the vendors' libraries lack. The sanitizer is slow, but bearable for one kernel
// from the right launch on.
static void advise_on_checking(const struct inquiry *inquiry, const char *missing) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    const struct execution *last = last_suspect(inquiry);
    AUTO_FREE char *name = name_bare(inquiry->kernel);
    if (!*name || name[strspn(name, plain)])
        return;
    if (!inquiry->capture->check.count &&
        !(last && is_foreign_module(capture_text(inquiry->capture, last->kernel->library)))) {
        finding_advise(inquiry->finding,
                       "for %s, check this one kernel: `cuwhy check --kernel %s -- PROGRAM`", missing, name);
        return;
    }
    json_t *launch = json_object_get(inquiry->finding, "launch");
    int64_t first = json_integer_value(json_object_get(launch, "number")) +
                    json_integer_value(json_object_get(launch, "first_number"));
    AUTO_FREE char *skip = first > 1 ? xasprintf(" --launch-skip %" PRId64, first - 1) : xstrdup("");
    finding_advise(inquiry->finding,
                   "for %s, check this one kernel: `compute-sanitizer --kernel-name kns=%s%s PROGRAM`",
                   missing, name, skip);
}

static void advise_on_address(const struct inquiry *inquiry) {
    const struct gpu_fault *fault = inquiry->fault;
    if (fault->access == ACCESS_UNKNOWN)
        return;
    if (!inquiry->lane || !inquiry->lane->has_address)
        advise_on_checking(inquiry, "the thread and the address");
    else if (!inquiry->cause && fault->kind != FAULT_MISALIGNED && !inquiry->capture->check.count)
        advise_on_checking(inquiry, "the buffer and the index");
}

static void advise_without_dump(const struct inquiry *inquiry) {
    const struct process_record *process = PROCESS(inquiry->capture);
    const struct cuda_error *error = cuda_error_by_number((int)process->fatal_error);
    if (error && error->class == CLASS_HARDWARE)
        finding_advise(inquiry->finding,
                       "this error points at the card, not the program. Test it with `cuwhy memtest`.");
    else if (error && error->class == CLASS_LAUNCH_TIMEOUT)
        finding_advise(inquiry->finding,
                       "split the long kernel into shorter launches, or use a GPU that drives no display.");
    else if (process->fatal_error == MPS_CLIENT_TERMINATED)
        finding_advise(inquiry->finding, "this came from the MPS server. Its server.log tells why.");
    else if (process->fatal_error == EXTERNAL_DEVICE)
        finding_advise(inquiry->finding,
                       "this came from a device that shares memory or a semaphore with CUDA. Read its log.");
    else if (process->dump_state == DUMP_DECLINED)
        finding_advise(inquiry->finding, "run without --no-dump, to get the faulting kernel and its line.");
    else if (dump_was_forestalled(inquiry->capture))
        finding_advise(inquiry->finding,
                       "run again with no other process on this GPU, to get the kernel and its line.");
    else if (!*inquiry->kernel)
        finding_advise(inquiry->finding,
                       "run again with `CUDA_LAUNCH_BLOCKING=1`, which leaves one launch under suspicion.");
    else
        advise_on_checking(inquiry, "the line");
}

void advise(struct inquiry *inquiry) {
    if (cure(inquiry))
        finding_advise(inquiry->finding, "%s", cure(inquiry));
    if (inquiry->fault->kind == FAULT_STACK_OVERFLOW && inquiry->capture->check.count)
        finding_advise(
            inquiry->finding,
            "checked functions take more stack, so see whether it also happens under `cuwhy run`.");
    if (!inquiry->has_dump)
        advise_without_dump(inquiry);
    advise_on_line_tables(inquiry);
    advise_on_address(inquiry);
}
