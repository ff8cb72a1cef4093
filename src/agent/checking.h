// Where `cuwhy check` joins the agent. Its library is the agent compiled again with CUWHY_CHECKING, and
// src/check. In the agent of `cuwhy run`, CHECKING() leaves no instruction.
//
// Its hooks lie below the agent's: the agent records what the program asked for, and they change what the
// driver is told.
#pragma once

#include "capture/layout.h"

#ifdef CUWHY_CHECKING
#define CHECKING(...) __VA_ARGS__
#else
#define CHECKING(...)
#endif

struct call;
struct hook;
struct CUstream_st;

extern const struct hook *const *checking_hook_lists;

// After cuInit. Only the first call does anything.
void checking_start(void);

// The row of the launch that this thread is about to pass down.
void checking_expect_launch(const struct launch_record *launch);
// Whether the kernel's parameter of this index was added by cuwhy.
bool checking_hides_parameter(uint64_t kernel, size_t index);

// The caller of these two holds the lock.
void checking_allocated(const struct allocation_record *allocation);
void checking_freed(const struct allocation_record *allocation);

// Makes a side in memory that cuwhy holds back look as it would if that had been freed.
void checking_hide_held(struct side *side);

// Around each call that may wait for the GPU.
void checking_before_wait(const struct call *call);
void checking_after_wait(const struct call *call, bool has_succeeded);

// The context has been destroyed or reset; or released, which may have destroyed it.
void checking_end_context(uint32_t context, bool was_only_released);

// Moves what kernels have reported into the recording, and has the monitor print it.
void checking_report(void);

// These three serve `run --slice`, and otherwise do nothing. The first comes before a launch is marked or
// timed, and may wait.
void slicing_expect_launch(const struct call *call, const struct launch_record *launch,
                           struct CUstream_st *stream);
bool slicing_skips_timing(void);
// The launch took so long. Returns the time of its longest part.
float slicing_count(const struct launch_record *launch, float seconds, struct timing_record *timing);
