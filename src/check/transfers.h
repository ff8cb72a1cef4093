// cuwhy's own copies, in a stream of its own that waits for none of the program's. `context` is the current
// one.
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

// NULL if there can be none.
CUstream transfers_stream(uint32_t context);

// These return when the work is done, and are legal while another stream is being captured.
bool transfer_to_device(uint32_t context, uint64_t to, const void *from, size_t size);
bool transfer_to_host(uint32_t context, void *to, uint64_t from, size_t size);
bool transfer_fill(uint32_t context, uint64_t to, uint32_t word, size_t size);

void transfers_end_context(uint32_t context);
