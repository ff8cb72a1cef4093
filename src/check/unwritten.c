// A lone word of the poison in global memory is unwritten unless it was written so by chance. Checked kernels
// mark what they store. This file rules out every other writer, or dismisses the report.
#include "check/unwritten.h"

#include "abi/unwritten.h"
#include "check/layer.h"

static uint64_t unseen_at; // a tick
static bool is_shared_for_good;

void unwritten_note_unseen(void) {
    if (recording->check->wants_init)
        __atomic_store_n(&unseen_at, clock_now(), __ATOMIC_RELAXED);
}

void unwritten_note_copy(uint64_t address, uint64_t size) {
    LOCKED;
    struct object *object = size ? object_reaching(&blocks, address) : NULL;
    if (!object)
        return;
    bool is_first = !object->copied_end;
    object->copied_begin = is_first || address < object->copied_begin ? address : object->copied_begin;
    object->copied_end =
        is_first || address + size > object->copied_end ? address + size : object->copied_end;
}

// `detail` is set if another process or a device may write from now on. Those who register memory with a
// network card or a disk set its one attribute, or ask for its handle.
static CUresult write_unseen(struct call *call) {
    if (DETAIL(call))
        is_shared_for_good = true;
    unwritten_note_unseen();
    return pass_down(call);
}

const struct hook unseen_hooks[] = {{"cuMemcpyAtoD_v2", 7000, write_unseen},
                                    {"cuMemcpyBatchAsync", 12080, write_unseen},
                                    {"cuMemcpyBatchAsync_v2", 13000, write_unseen},
                                    {"cuMemcpy3DBatchAsync", 12080, write_unseen},
                                    {"cuMemcpy3DBatchAsync_v2", 13000, write_unseen},
                                    {"cuMemcpyWithAttributesAsync", 13020, write_unseen},
                                    {"cuMemcpy3DWithAttributesAsync", 13020, write_unseen},
                                    {"cuMemBatchDecompressAsync", 12060, write_unseen},
                                    {"cuStreamWriteValue32", 8000, write_unseen},
                                    {"cuStreamWriteValue32_v2", 11070, write_unseen},
                                    {"cuStreamWriteValue64", 9000, write_unseen},
                                    {"cuStreamWriteValue64_v2", 11070, write_unseen},
                                    {"cuStreamBatchMemOp", 8000, write_unseen},
                                    {"cuStreamBatchMemOp_v2", 11070, write_unseen},
                                    {"cuIpcGetMemHandle", 4010, write_unseen, true},
                                    {"cuMemPoolExportPointer", 11020, write_unseen, true},
                                    {"cuPointerSetAttribute", 6000, write_unseen, true},
                                    {"cuMemGetHandleForAddressRange", 11070, write_unseen, true},
                                    {0}};

// Each module has marks of its own, on each GPU.
static bool are_marks_elsewhere(const struct program *own) {
    for (const struct program *program = programs_first(); program; program = program->next)
        if (program != own && program->reports && program->reports->count)
            return true;
    return recording->used.contexts > 2;
}

static bool only_kernels_wrote(const struct violation_record *violation, const struct program *program) {
    const struct allocation_record *allocation = &violation->allocation;
    const struct object *object = object_starting(&blocks, allocation->address);
    uint64_t word = violation->address & -4;
    return (allocation->kind == ALLOCATION_DEVICE || allocation->kind == ALLOCATION_POOLED) && object &&
           object->record.allocated == allocation->allocated && unseen_at <= allocation->allocated &&
           (word + 4 <= object->copied_begin || word >= object->copied_end) && !is_shared_for_good &&
           !are_marks_elsewhere(program);
}

bool unwritten_confirm(struct violation_record *violation, const struct program *program,
                       const struct ptx_site *site) {
    uint64_t reader = violation->end;
    violation->flags = (violation->flags & VIOLATION_IN_GRAPH) | VIOLATION_UNWRITTEN |
                       (reader & READER_IS_CARRIED ? VIOLATION_CARRIED : 0);
    violation->use = violation->begin;
    violation->begin = 0;
    violation->end = (int64_t)site->object_size;
    for (int axis = 0; axis < 3; axis++)
        violation->thread[axis] = reader_axis(reader, axis);
    violation->space = reader & READER_IN_SHARED ? PTX_SHARED : PTX_GLOBAL;
    if (violation->space == PTX_SHARED)
        return true;
    violation->allocation = objects_recall_at(violation->address, &violation->launch);
    violation->owner = violation->allocation.size ? OWNER_LIVE : OWNER_UNKNOWN;
    bool is_certain = reader & READER_IS_CERTAIN || only_kernels_wrote(violation, program);
    if (!is_certain && violation->use < UNWRITTEN_TILED)
        note_loss(LOST_CERTAINTY);
    if (!(reader & READER_IS_CERTAIN) && violation->use == UNWRITTEN_TILED)
        note_loss(LOST_TRAIL);
    return is_certain;
}
