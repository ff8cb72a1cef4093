// The host's part of `--init`: it fills fresh memory with the poison, and weighs what kernels report.
#pragma once

#include "abi/check.h"
#include "agent/intercept.h"
#include "check/objects.h"
#include "check/programs.h"

// poison.c
// After a call that allocated `size` bytes and padded them. `stream` is NULL unless that was in stream order.
void poison_allocation(const struct call *call, CUstream stream, uint64_t size, uint64_t padding);
// For a tensor that PyTorch is about to hand out, whose last user may still be running in `stream`.
void poison_tensor(const struct allocation_record *tensor, CUstream stream);

// unwritten.c: writes that kernels cannot see.
extern const struct hook unseen_hooks[];
// Something may have written anywhere: a kernel that is not checked exactly, or a graph.
void unwritten_note_unseen(void);
void unwritten_note_copy(uint64_t address, uint64_t size);

// The caller holds the lock. Completes the record of a report, or returns false if it may be chance.
bool unwritten_confirm(struct violation_record *violation, const struct program *program,
                       const struct ptx_site *site);
