// The simulated GPU's memories and arithmetic, with their faults. A fault in the DRAM is hidden for as long
// as the cache holds the word, as on a real card.
#include "simulator/simulator.h"

#include <string.h>

_Thread_local struct thread running;

enum {
    BAD_BIT = 1 << 3,
    RANGE_BYTES = 64 << 10
};

unsigned temperature_of(const struct gpu *which) {
    return MIN(40 + or_else(which->settings.heating, 1) * which->words_written * WORD_BYTES / which->size,
               90);
}

// The byte of this word that a setting names, or NULL.
static uint8_t *byte_in(struct word *word, uint64_t index, int64_t offset) {
    return offset >= 0 && (uint64_t)offset / WORD_BYTES == index ? (uint8_t *)word + offset % WORD_BYTES
                                                                 : NULL;
}

static struct word *cells_of(uint64_t index) {
    int64_t line = gpu->settings.address_line;
    return &gpu->dram[line < 0 ? index : index & ~((1ULL << line) / WORD_BYTES)];
}

INLINE struct word read_dram(uint64_t index, bool writing) {
    const struct settings *faults = &gpu->settings;
    struct word word = *cells_of(index);
    uint8_t *byte;
    if ((byte = byte_in(&word, index, faults->flip_once)) && !writing && !gpu->flipped) {
        *byte ^= or_else(faults->flip_mask, BAD_BIT);
        *cells_of(index) = word;
        gpu->flipped = true;
    }
    if (faults->from_celsius >= 0 && temperature_of(gpu) < faults->from_celsius)
        return word;
    if ((byte = byte_in(&word, index, faults->stuck_high)))
        *byte |= BAD_BIT;
    if ((byte = byte_in(&word, index, faults->stuck_low)))
        *byte &= ~BAD_BIT;
    if ((faults->range >= 0 && index * WORD_BYTES - faults->range < RANGE_BYTES) ||
        (faults->noise > 0 && scramble(index) % faults->noise == 0))
        word.part[index % 4] = scramble(index + 1);
    if (faults->glitch > 0 && !writing && ++gpu->dram_reads % faults->glitch == 0)
        word.part[0] ^= scramble(index) | 1;
    if (faults->data_line >= 0 && scramble(index) % 4096 == 0)
        word.part[index % 4] ^= 1U << faults->data_line;
    return word;
}

// Small allocations lie outside the DRAM, and have no faults.
INLINE struct word *cached(uint64_t address, bool writing) {
    uint64_t index = (address - (uint64_t)gpu->dram) / WORD_BYTES;
    if (index >= gpu->size / WORD_BYTES)
        return (struct word *)(address - address % WORD_BYTES);
    struct line *line = &gpu->cache[index % (CACHE_BYTES / WORD_BYTES)];
    if (!line->valid || line->index != index) {
        if (line->dirty)
            *cells_of(line->index) = line->word;
        *line = (struct line){read_dram(index, writing), index, true};
    }
    line->dirty |= writing;
    return &line->word;
}

struct word load_cached(uint64_t address) {
    return *cached(address, false);
}

struct word load_word(uint64_t address) {
    struct word word = load_cached(address);
    uint64_t offset = address - (uint64_t)gpu->dram;
    uint8_t *byte = byte_in(&word, offset / WORD_BYTES, gpu->settings.misread);
    if (byte && ++gpu->misreads % or_else(gpu->settings.misread_period, 3) == 0)
        *byte ^= BAD_BIT;
    if (running.sm == gpu->settings.sm_reads && offset < gpu->size && scramble(offset) % 1024 == 0)
        word.part[0] ^= BAD_BIT;
    return word;
}

void store_word(uint64_t address, struct word word) {
    gpu->words_written++;
    *cached(address, true) = word;
}

void store_element(uint64_t address, unsigned width, uint32_t value) {
    const struct settings *faults = &gpu->settings;
    uint8_t *bytes = (uint8_t *)cached(address, true) + address % WORD_BYTES;
    memcpy(bytes, &value, width);
    if (width == faults->partial_width &&
        (faults->partial_block < 0 || running.width == faults->partial_block) && address % 4096 == 0)
        bytes[width] = value;
}

void let_cells_leak(void) {
    if (gpu->settings.leak >= 0)
        memset((uint8_t *)gpu->dram + gpu->settings.leak, 0, 1);
}

struct word load_shared(uint32_t index) {
    struct word word = gpu->shared[index];
    if (running.sm == gpu->settings.sm_shared && index == SHARED_BYTES / WORD_BYTES - 1)
        word.part[2] |= BAD_BIT;
    return word;
}

void store_shared(uint32_t index, struct word word) {
    gpu->shared[index] = word;
}

struct word compute(uint32_t seed, unsigned lane) {
    struct word word = arithmetic_word(seed, lane);
    if (running.sm == gpu->settings.sm_arithmetic && lane == 5)
        word.part[2] ^= BAD_BIT;
    return word;
}
