// From an access to its cells. There is a function for each space and direction, for one cell and for
// several.
#pragma once

#include "ptx/detector/cells.h"

enum {
    SHARED_WINDOW = 1 << 24
};

// The bytes of one cell, as one number.
INLINE uint64_t piece(struct wide value, uint32_t offset, uint32_t granule) {
    if (granule == 4)
        return value.low + (value.high ^ value.high >> 29) * GOLDEN;
    return (offset & 8 ? value.high : value.low) >> offset % 8 * 8 & UINT64_MAX >> (64 - (8 << granule));
}

#define THREAD struct race_shadow *shadow, uint32_t serial, uint32_t site, uint32_t state, uint32_t who
#define SAME_THREAD shadow, serial, site, state, who

INLINE struct event new_event(THREAD, union race_form form, uint32_t tag, uint32_t cell) {
    struct event event = {shadow, serial, site, cell, .record = new_record(serial, tag, site, state, who)};
    event.facts =
        (state & RACE_HAS_LISTENED ? I_HAVE_LISTENED : 0) | (form.kernel_has_fences ? KERNEL_HAS_FENCES : 0);
    event.record.when |= (uint32_t)form.strength << STRENGTH_SHIFT;
    return event;
}

INLINE struct event shared_event(THREAD, union race_form form, uint32_t address, uint32_t first_cell) {
    uint32_t cell = (first_cell + (address % SHARED_WINDOW >> form.granule)) % RACE_SHARED_CELLS;
    struct event event = new_event(SAME_THREAD, form, block_of(who), RACE_GLOBAL_CELLS + cell);
    event.is_shared = true;
    return event;
}

INLINE struct event global_event(THREAD, union race_form form, uint64_t address) {
    uint64_t number = address >> form.granule;
    uint32_t tag = number >> RACE_GLOBAL_BITS;
    // Arrays that lie a power of two apart must not share their cells.
    uint32_t cell = ((uint32_t)number + (tag * GOLDEN >> 15 << 5)) % RACE_GLOBAL_CELLS;
    struct event event = new_event(SAME_THREAD, form, tag, cell);
    event.address = address;
    return event;
}

INLINE void write_value(struct event event, uint32_t state, union race_form form, uint64_t value) {
    if (form.strength == RACE_VOLATILE && state & (RACE_HAS_LISTENED | RACE_HAS_FENCED))
        event.record.when += (RACE_SIGNAL - RACE_VOLATILE) << STRENGTH_SHIFT;
    event.record.when |= form.is_opaque ? IS_OPAQUE : 0;
    event.record.what |= form.forgives_reads ? MARK : 0;
    uint32_t folded = (uint32_t)value + (uint32_t)(value >> 32) * (GOLDEN - 2);
    event.record.what |= (folded ^ folded >> 16) * GOLDEN >> (32 - RACE_VALUE_BITS) << VALUE_SHIFT;
    enter_write(&event);
}

#define FORM ((union race_form){.word = form})
#define VALUE_OF(offset) piece((struct wide){low, high}, offset, FORM.granule)

APART void __cuwhy_race_read_shared(THREAD, uint32_t form, uint32_t address, uint32_t first_cell) {
    struct event event = shared_event(SAME_THREAD, FORM, address, first_cell);
    if (!(state & RACE_IS_OFF))
        enter_read(&event);
}

APART void __cuwhy_race_read_global(THREAD, uint32_t form, uint64_t address) {
    struct event event = global_event(SAME_THREAD, FORM, address);
    if (!(state & RACE_IS_OFF))
        enter_read(&event);
}

// What shared memory holds at a block's start is left from another's, so only earlier writes make one
// harmless.
APART void __cuwhy_race_write_shared(THREAD, uint32_t form, uint32_t address, uint32_t first_cell,
                                     uint64_t low, uint64_t high) {
    if (!(state & RACE_IS_OFF))
        write_value(shared_event(SAME_THREAD, FORM, address, first_cell), state, FORM, VALUE_OF(0));
}

APART void __cuwhy_race_step_shared(THREAD, uint32_t form, uint32_t address, uint32_t first_cell,
                                    uint64_t low, uint64_t high) {
    struct event event = shared_event(SAME_THREAD, FORM, address, first_cell);
    event.is_in_step = true;
    if (!(state & RACE_IS_OFF))
        write_value(event, state, FORM, VALUE_OF(0));
}

APART void __cuwhy_race_write_global(THREAD, uint32_t form, uint64_t address, uint64_t low, uint64_t high) {
    if (state & RACE_IS_OFF)
        return;
    struct event event = global_event(SAME_THREAD, FORM, address);
    if (!FORM.is_opaque &&
        VALUE_OF(0) == piece(load_wide(address & ~UINT64_C(15)), address % 16, FORM.granule))
        event.record.what |= MARK;
    write_value(event, state, FORM, VALUE_OF(0));
}

#define EACH_CELL(offset)                                                                           \
    _Pragma("nounroll") for (uint32_t offset = 0; FORM.bytes >> (offset) && !(state & RACE_IS_OFF); \
                             (offset) += 1 << FORM.granule) if (FORM.bytes >> (offset) &            \
                                                                ((1 << (1 << FORM.granule)) - 1))
#define REST_OF_VALUE(offset) ((offset)&8 ? high : low) >> (offset) % 8 * 8, high

void __cuwhy_race_read_shared_cells(THREAD, uint32_t form, uint32_t address, uint32_t first_cell) {
    EACH_CELL(offset)
    __cuwhy_race_read_shared(SAME_THREAD, form, address + offset, first_cell);
}

void __cuwhy_race_read_global_cells(THREAD, uint32_t form, uint64_t address) {
    EACH_CELL(offset)
    __cuwhy_race_read_global(SAME_THREAD, form, address + offset);
}

void __cuwhy_race_write_shared_cells(THREAD, uint32_t form, uint32_t address, uint32_t first_cell,
                                     uint64_t low, uint64_t high) {
    EACH_CELL(offset)
    __cuwhy_race_write_shared(SAME_THREAD, form, address + offset, first_cell, REST_OF_VALUE(offset));
}

void __cuwhy_race_step_shared_cells(THREAD, uint32_t form, uint32_t address, uint32_t first_cell,
                                    uint64_t low, uint64_t high) {
    EACH_CELL(offset)
    __cuwhy_race_step_shared(SAME_THREAD, form, address + offset, first_cell, REST_OF_VALUE(offset));
}

void __cuwhy_race_write_global_cells(THREAD, uint32_t form, uint64_t address, uint64_t low, uint64_t high) {
    EACH_CELL(offset)
    __cuwhy_race_write_global(SAME_THREAD, form, address + offset, REST_OF_VALUE(offset));
}
