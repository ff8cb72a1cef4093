// Where the program is making a call, cheaply enough to ask at every launch.
#pragma once

#include "agent/intercept.h"
#include "capture/layout.h"

// `subject` tells apart calls that come through the same code, such as the launches of different kernels.
struct site site_of(const struct call *call, uint64_t subject);
// Never unwinds: `native` is 0 until site_of has seen this stack.
struct site site_if_known(const struct call *call, uint64_t subject);

// The row in `frames` with this content, or 0 if there is no room. The caller holds the lock.
uint32_t frame_intern(struct frame_record frame);

void stack_cache_destroy(struct stack_cache *cache);
