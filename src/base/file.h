// Whole files as bytes.
#pragma once

#include "base/bytes.h"
#include "base/error.h"

// Maps a regular file privately: writing to the mapping never reaches the file. An empty file gives no data.
bool file_map(const char *path, struct bytes *contents, struct error *error);
bool file_map_descriptor(int descriptor, struct bytes *contents, struct error *error);
void file_unmap(struct bytes *contents);

// A malloc'ed copy of a small text file, such as one under /proc that cannot be mapped, without its last line
// break; or NULL. The arguments spell its path.
char *file_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

// The malloc'ed path of the first program of this name in the folders of PATH, or NULL.
char *file_in_path(const char *name);
