// Each file in tests/fuzz is a target for libFuzzer. Linked with replay.c instead, it is a quick seeded test.
#pragma once

#include "base/bytes.h"
#include "base/text.h"
#include "cli/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

// Aborts, and says what should have held.
void require(bool holds, const char *what);

// An empty file in memory, the same one for each `slot` below 8; and the path of one that holds `contents`.
int scratch_descriptor(int slot);
struct short_text scratch_file(int slot, struct bytes contents);

// Runs a command, whose arguments end with NULL. Aborts unless it ends as documented, with reports that are
// whole and cannot steer a terminal or a browser.
void run_command(int (*command)(int, char **), char *const *arguments);

// Changes a few of these bytes, often to a number at the edge of its range.
void mutate_in_place(uint8_t *data, size_t size, unsigned *seed);
// Damages the header, an index entry or the contents of one section of an ELF file.
void mutate_section(uint8_t *data, size_t size, unsigned *seed);
