// From stacks to the line that the user wrote.
#pragma once

#include "capture/capture.h"
#include "findings/finding.h"

// Each string is "" when unknown, and belongs to the capture or the fault.
struct place {
    const char *file, *function, *module;
    uint32_t line;
    bool is_python;
};

// The innermost frame in the user's own code: with a line if there is one, else the function, else nothing.
// `kernel` is the symbol of the kernel being launched, whose host stub is no place; or "".
struct place site_place(struct capture *capture, struct site site, const char *kernel);
// The same, among the Python frames only.
struct place site_python_place(const struct capture *capture, struct site site);
// The user's next line outwards that is in another file than `place`, or nothing. Large programs allocate
// through a helper, whose own line tells no two buffers apart.
struct place site_caller(struct capture *capture, struct site site, struct place place);

// Whether the call was made by a vendor's library or a framework, and not by the user's own code.
bool site_is_in_library(const struct capture *capture, struct site site);

// The runtime function that the program called, if it shows on the stack; else the driver's. It is malloc'ed.
char *site_api(struct capture *capture, struct site site, uint32_t driver_name);

bool place_is_known(struct place place);
bool same_place(struct place one, struct place other);

struct phrase {
    char text[512];
};

// " at sim.cu:17", " in function main" or "".
struct phrase place_phrase(struct place place);
// The same for where a buffer was freed, and by what if that was not a free.
struct phrase freed_phrase(struct capture *capture, const struct allocation_record *allocation);

// Sets `file`, `line` and `path`, or `function`.
void place_facts(json_t *object, struct place place);
// Adds the line, with its text if that is known, to the quotes.
void place_quote(struct capture *capture, json_t *finding, struct place place);

// A header of the toolkit or the system, generated code, or an installed Python package.
bool is_foreign_source(const char *path);
// A vendor's or the system's library.
bool is_foreign_module(const char *path);
