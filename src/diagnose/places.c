#include "diagnose/places.h"

#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    DEEPEST = 64
};

static const struct place nowhere = {"", "", ""};

bool is_foreign_source(const char *path) {
    static const char *const patterns[] = {"/usr/include/*",
                                           "/usr/lib/*",
                                           "*/include/c++/*",
                                           "*/lib/gcc/*",
                                           "*/lib/clang/*",
                                           "*/targets/*/include/*",
                                           "/usr/local/cuda*/include/*",
                                           "*/bin/../include/*",
                                           "*/include/crt/*",
                                           "*/include/cuda_*",
                                           "*/include/cuda/std/*",
                                           "*/include/sm_[0-9]*",
                                           "*/include/device_*functions*",
                                           "*/include/cooperative_groups*",
                                           "*/include/cccl/*",
                                           "*/thrust/*",
                                           "*/cub/*.cuh",
                                           "*/libcudacxx/*",
                                           "*/Kokkos_*.[ch]pp",
                                           "*/libgomp/*",
                                           "*.cudafe1.*",
                                           "*tmpxft_*",
                                           "*/site-packages/*",
                                           "*/dist-packages/*",
                                           "*/lib/python3.*/*",
                                           "*/lib64/python3.*/*",
                                           "*/torchinductor_*/*",
                                           "<frozen *",
                                           "<shim>",
                                           "<eval_with_key>*",
                                           NULL};
    return matches_any(path, patterns);
}

bool is_foreign_module(const char *path) {
    static const char *const packages[] = {"*/site-packages/*", "*/dist-packages/*", "*/lib-dynload/*", NULL};
    static const char *const names[] = {
        "libcuda.so*", "libcudart[.-]*", "libcublas*",     "libcudnn*",          "libcufft*",
        "libcurand*",  "libcusolver*",   "libcusparse*",   "libcutensor*",       "libcupti*",
        "libnccl*",    "libnv*",         "libnpp*",        "libcuwhy-*",         "libcudafor*",
        "libacchost*", "libaccdevice*",  "libacccuda*",    "libgomp*",           "libomptarget*",
        "libomp.so*",  "libtorch*",      "libc10*",        "libpython*",         "python[0-9]*",
        "python",      "libffi*",        "libc.so*",       "libc-2.*",           "libpthread*",
        "libstdc++*",  "libc++*",        "libgfortran*",   "libgcc_s*",          "ld-linux*",
        "libmpi*",     "libuc[mpst]*",   "cuda_utils*.so", "__triton_launcher*", NULL};
    return matches_any(path, packages) || matches_any(base_name(path), names);
}

// What the runtime and nvcc put between the user's call and the driver.
static bool is_runtime_function(const char *symbol, bool has_line, const char *kernel) {
    static const char *const generated[] = {"*__device_stub_*", "__cuda*", "libcudart_static_*",
                                            "_ZN6cudart*", NULL};
    // The C++ and Fortran libraries, where they are linked statically or instantiated.
    static const char *const standard[] = {"_Zn[wa]*",       "_ZSt*",      "_ZNSt*", "_ZNKSt*",
                                           "_ZN9__gnu_cxx*", "_gfortran*", NULL};
    if (!has_line && matches_any(symbol, standard))
        return true;
    AUTO_FREE char *bare = name_bare(symbol);
    AUTO_FREE char *bare_kernel = name_bare(kernel);
    return matches_any(symbol, generated) ||
           (*kernel && strcmp(bare, bare_kernel) == 0 &&
            (strcmp(symbol, kernel) == 0 || strcmp(symbol, bare) == 0)) ||
           (!has_line && strncmp(bare, "cuda", 4) == 0 && isupper((unsigned char)bare[4]));
}

// A caller has a lower index, so a damaged capture cannot make a loop.
static uint32_t caller_of(const struct capture *capture, uint32_t frame) {
    uint32_t caller = ROW(capture, frames, frame)->caller;
    return caller < frame ? caller : 0;
}

static const char *module_of(const struct capture *capture, uint32_t frame) {
    return capture_text(capture, ROW(capture, modules, ROW(capture, frames, frame)->module)->path);
}

struct place site_python_place(const struct capture *capture, struct site site) {
    for (uint32_t index = site.python, depth = 0; index && depth < DEEPEST;
         index = caller_of(capture, index), depth++) {
        const struct frame_record *frame = ROW(capture, frames, index);
        const char *file = capture_text(capture, frame->file);
        if (*file && frame->line && !is_foreign_source(file))
            return (struct place){file, capture_text(capture, frame->function), "", frame->line, true};
    }
    return nowhere;
}

// Frames in the file `passed_over` do not count.
static struct place native_place(struct capture *capture, uint32_t frame, const char *kernel,
                                 const char *passed_over) {
    for (int depth = 0; frame && depth < DEEPEST; frame = caller_of(capture, frame), depth++) {
        const char *module = module_of(capture, frame);
        if (!*module || is_foreign_module(module))
            continue;
        for (size_t i = capture_symbols(capture, frame); ROW(capture, symbols, i)->frame == frame; i++) {
            const struct symbol_record *symbol = ROW(capture, symbols, i);
            struct place place = {capture_text(capture, symbol->file),
                                  capture_text(capture, symbol->function), module, symbol->line};
            place.line = *place.file ? place.line : 0;
            if (place_is_known(place) && !is_foreign_source(place.file) &&
                (!passed_over || strcmp(place.file, passed_over) != 0) &&
                strcmp(place.function, "_start") != 0 &&
                !is_runtime_function(place.function, place.line, kernel))
                return place;
        }
    }
    return nowhere;
}

struct place site_place(struct capture *capture, struct site site, const char *kernel) {
    struct place native = native_place(capture, site.native, kernel, NULL),
                 python = site_python_place(capture, site);
    return native.line || !python.line ? native : python;
}

struct place site_caller(struct capture *capture, struct site site, struct place place) {
    struct place caller =
        place.line && !place.is_python ? native_place(capture, site.native, "", place.file) : nowhere;
    return caller.line ? caller : nowhere;
}

struct phrase freed_phrase(struct capture *capture, const struct allocation_record *allocation) {
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s%s",
             allocation->went_with_context ? " along with its context" : "",
             place_phrase(site_place(capture, allocation->freed_at, "")).text);
    return phrase;
}

bool site_is_in_library(const struct capture *capture, struct site site) {
    static const char *const between[] = {"*libcudart*", "libcuwhy-*", NULL};
    uint32_t frame = site.native;
    while (matches_any(base_name(module_of(capture, frame)), between))
        frame = caller_of(capture, frame);
    return is_foreign_module(module_of(capture, frame));
}

char *site_api(struct capture *capture, struct site site, uint32_t driver_name) {
    // The runtime's own frames come first, and are few.
    const char *runtime = module_of(capture, site.native);
    uint32_t frame = is_foreign_module(runtime) && !strstr(runtime, "libcudart") ? 0 : site.native;
    for (int depth = 0; frame && depth < 8 && module_of(capture, frame) == runtime;
         frame = caller_of(capture, frame), depth++) {
        const struct symbol_record *symbol = ROW(capture, symbols, capture_symbols(capture, frame));
        const char *function = capture_text(capture, symbol->function);
        if (symbol->line)
            break;
        if (strncmp(function, "cuda", 4) == 0 && isupper((unsigned char)function[4]))
            return xstrndup(function, strcspn(function, "_"));
    }
    return xstrdup(capture_text(capture, driver_name));
}

bool place_is_known(struct place place) {
    return place.line || *place.function;
}

bool same_place(struct place one, struct place other) {
    return one.line == other.line && strcmp(one.file, other.file) == 0 &&
           (one.line || strcmp(one.function, other.function) == 0);
}

struct phrase place_phrase(struct place place) {
    struct phrase phrase = {""};
    AUTO_FREE char *function = name_bare(place.function);
    if (place.line)
        snprintf(phrase.text, sizeof phrase.text, " at %s:%u", base_name(place.file), place.line);
    else if (*function)
        snprintf(phrase.text, sizeof phrase.text, " in function %s", function);
    return phrase;
}

void place_facts(json_t *object, struct place place) {
    if (place.line) {
        fact_text(object, "file", "%s", base_name(place.file));
        fact_number(object, "line", place.line);
        fact_text(object, "path", "%s", place.file);
    } else if (*place.function) {
        AUTO_FREE char *function = name_bare(place.function);
        fact_text(object, "function", "%s", function);
    }
}

void place_quote(struct capture *capture, json_t *finding, struct place place) {
    AUTO_FREE char *label = xasprintf("%s:%u", base_name(place.file), place.line);
    finding_quote(finding, label, capture_source(capture, place.file, place.line));
}
