// Rewrites a PTX module so that each access is checked against the object that its pointer came from.
// abi/check.h has what the result expects at run time; nothing needs setting up after the module is loaded.
//
// This runs inside the user's process: it never exits, aborts or prints, keeps no global state, and needs
// only the C library.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PTX_MAX_BYTES = 256 << 20,   // of a module; a larger one is refused
    PTX_MAX_STATEMENTS = 500000, // of a function; a larger one is left unchanged
    PTX_MAX_NESTING = 64,        // of braces in a function; likewise
    PTX_MAX_INLINE_DEPTH = 64,   // outer frames beyond it are left out
};

// The description is one block of memory without pointers, so it can be stored as it is. A `ptx_string` is
// an offset for ptx_text(); 0 is the empty string. A `ptx_span` counts elements of one of its arrays.
typedef uint32_t ptx_string;

struct ptx_span {
    uint32_t first, count;
};

enum ptx_coverage {
    PTX_EXACT,     // every access, in the kernel and all that it calls, is checked against its own object
    PTX_PARTIAL,   // rewritten, but `reason` names accesses that are not
    PTX_UNCHANGED, // not rewritten because of `reason`: it takes no extra parameter
    PTX_SKIPPED,   // likewise, because `choose` said so
};

struct ptx_kernel {
    ptx_string name;   // mangled
    uint32_t coverage; // enum ptx_coverage
    ptx_string reason; // a clause, such as "it copies through a tensor map"; empty if exact or skipped
    // The kernel's own parameters, and where the `struct check_launch` lies that follows them as one more.
    uint32_t parameter_count, parameter_bytes;
    uint32_t launch_offset, launch_bytes;
    // In ptx_pointers(): the 8-byte values among the parameters that may be pointers and need bounds.
    struct ptx_span pointers;
    uint32_t uses_table;  // if 0, check_launch.table is never read
    uint32_t max_threads; // in a block, as far as the kernel itself says
    // Under `wants_races`. If it is checked for them, a `struct race_launch` ends its added parameter, and
    // the reason names what is left out; if not, the reason says why.
    uint32_t checks_races;
    ptx_string race_reason;
};

struct ptx_pointer {
    uint32_t offset;                      // from the start of all parameters
    uint32_t parameter, parameter_offset; // the same place, as an index and an offset into that parameter
};

enum ptx_access {
    PTX_READ,
    PTX_WRITE,
    PTX_ATOMIC
};
enum ptx_space {
    PTX_GENERIC,
    PTX_GLOBAL,
    PTX_SHARED,
    PTX_LOCAL,
    PTX_CONSTANT,
    PTX_PARAMETER
};

// What is known of a site's object without running it.
enum ptx_object {
    PTX_OBJECT_RUNTIME,        // only the reported bounds tell; with a select, they may be a variable's
    PTX_OBJECT_PARAMETER,      // the one behind ptx_pointers()[site.pointer]
    PTX_OBJECT_VARIABLE,       // a __device__, __shared__ or __constant__ variable
    PTX_OBJECT_DYNAMIC_SHARED, // named, but sized by the launch
    PTX_OBJECT_LOCAL, // an array in the thread's frame; it has no name, and its size includes padding
};

// A site of any role but the first two reports races, as abi/races.h has it.
enum ptx_role {
    PTX_ROLE_BOUNDS,
    PTX_ROLE_UNWRITTEN, // one of a load's, in abi/unwritten.h
    PTX_ROLE_PLAIN,
    PTX_ROLE_VOLATILE,
    PTX_ROLE_BLOCK_ATOMIC,
    PTX_ROLE_ATOMIC,
    PTX_ROLE_MEETING // a barrier, or an access that all threads should reach after the same barriers
};

struct ptx_site {
    ptx_string function;  // mangled: the kernel or device function that holds the instruction
    uint32_t ptx_line;    // of the instruction in the original text, from 1
    uint32_t frame;       // the innermost in ptx_frames(), or 0 without line information
    uint32_t size;        // bytes accessed
    uint8_t access;       // enum ptx_access
    uint8_t space;        // enum ptx_space: the object's if that is known, else the instruction's
    uint8_t object;       // enum ptx_object
    uint8_t narrow_index; // the offset was multiplied or added in 32 bits and then widened, so it can wrap
    uint32_t pointer;
    ptx_string object_name; // mangled
    uint32_t role;          // enum ptx_role
    uint64_t object_size;   // 0 unless known
};

struct ptx_frame {
    ptx_string file;
    ptx_string function; // mangled, of an inlined function; empty for the outermost frame
    uint32_t line, column;
    uint32_t caller; // the frame that this one was inlined into, always a lower index; 0 for none
};

struct ptx_description {
    uint32_t bytes;      // of the whole block
    uint32_t first_site; // ptx_sites()[i] reports to element first_site + i
    uint32_t kernel_count, site_count, pointer_count, frame_count;
    uint32_t kernels_at, sites_at, pointers_at, frames_at, strings_at, unused;
};

#define PTX_ARRAY(type, name)                                                         \
    static inline const type *ptx_##name(const struct ptx_description *description) { \
        return (const type *)((const char *)description + description->name##_at);    \
    }
PTX_ARRAY(struct ptx_kernel, kernels) // every kernel that the module defines, in its order
PTX_ARRAY(struct ptx_site, sites)
PTX_ARRAY(struct ptx_pointer, pointers)
PTX_ARRAY(struct ptx_frame, frames)
PTX_ARRAY(char, strings)

static inline const char *ptx_text(const struct ptx_description *description, ptx_string string) {
    return ptx_strings(description) + string;
}

// Whether `bytes` bytes, aligned to 8, are a description whose every offset and index is in range.
bool ptx_description_valid(const void *block, size_t bytes);

struct ptx_choice {
    bool skip;
    // Checks need registers, and a kernel with too many cannot be launched with a large block. If not 0,
    // this becomes the kernel's .maxnreg, unless it states a limit or a block size of its own, or
    // calls functions while `linked_with_checked_units`: the linker refuses a callee above the limit.
    // With many checks in loops it gets 8 more, if that makes at most 64.
    uint32_t max_registers;
};

struct ptx_options {
    // Asked once for each kernel, by its mangled name. May be NULL.
    struct ptx_choice (*choose)(const char *kernel, void *context);
    void *context;
    // Units that are linked together share one array of reports: give each the previous one's
    // first_site + site_count. 0 means CHECK_FIRST_SITE.
    uint32_t first_site;
    // Other units may call this one's functions, and those that it calls are in units that are rewritten too.
    bool linked_with_checked_units;
    bool wants_init, wants_races; // beside the bounds
    // Check nothing, and let kernels run in parts (abi/slice.h). One that can is PTX_EXACT, with no pointers.
    bool wants_slices;
};

struct ptx_result {
    char *text; // ends with a NUL, which `length` does not count
    size_t length;
    struct ptx_description *description;
    char error[160]; // a clause, if ptx_rewrite failed
};

// `text` ends after `length` bytes or at a NUL. Fails, with nothing to free, if the module as a whole is not
// understood or memory runs out. A kernel that is not understood is no failure: see ptx_kernel.coverage.
// Everything keeps its name. Unless `linked_with_checked_units`, a function that is only called by name may
// gain a parameter. A kernel that this module launches from the device is left unchanged; one that another
// unit launches so must be skipped through `choose`.
bool ptx_rewrite(const char *text, size_t length, const struct ptx_options *options,
                 struct ptx_result *result);
void ptx_result_free(struct ptx_result *result);

// The most registers a thread may use if as many warps are to fit on an SM as with `registers`. The assembler
// uses all that it is allowed, so a looser limit costs speed.
uint32_t ptx_register_cap(uint32_t registers);
