#include "check/compile.h"

#include "abi/check.h"
#include "agent/modules.h"
#include "agent/tracks.h"
#include "agent/watcher.h"
#include "check/cache.h"
#include "check/choice.h"
#include "check/layer.h"
#include "check/linker.h"

#include <stdlib.h>

const struct ptx_description *build_next_unit(const struct build *build, const struct ptx_description *unit) {
    uint64_t offset =
        unit ? (const char *)unit - (const char *)build + round_up(unit->bytes, 8) : sizeof *build;
    return offset < build->image_at ? (const void *)((const char *)build + offset) : NULL;
}

static struct ptx_choice choose(const char *name, void *original) {
    if (!is_chosen(name))
        return (struct ptx_choice){.skip = true};
    uint32_t registers = original ? original_registers(original, name) : 0;
    return (struct ptx_choice){false, registers ? ptx_register_cap(registers) : 0};
}

static void free_results(struct ptx_result *results, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (results[i].description)
            ptx_result_free(&results[i]);
        results[i] = (struct ptx_result){0};
    }
}

// Without an original, no kernel's registers are limited.
static bool rewrite_all(const struct sources *sources, struct original *original, struct ptx_result *results,
                        struct error *error) {
    struct ptx_options options = {choose,
                                  original,
                                  CHECK_FIRST_SITE,
                                  sources->count > 1,
                                  recording->check->wants_init,
                                  recording->check->wants_races,
                                  .wants_slices = is_slicing};
    free_results(results, sources->count);
    for (size_t i = 0; i < sources->count; i++) {
        // NVIDIA's device runtime is not ours to rewrite, and passes on only the parameters that it knows of.
        if (strstr(sources->units[i], "cudaGetParameterBuffer") || strstr(sources->units[i], "__cudaCDP"))
            return fail(error, "its module launches kernels from the device");
        if (!ptx_rewrite(sources->units[i], strlen(sources->units[i]), &options, &results[i]))
            return fail(error, "its PTX was not understood: %s", results[i].error);
        options.first_site += results[i].description->site_count;
    }
    return true;
}

static bool has_rewritten_kernel(const struct ptx_result *results, size_t count) {
    for (const struct ptx_result *result = results; result < results + count; result++)
        for (size_t i = 0; result->description && i < result->description->kernel_count; i++)
            if (ptx_kernels(result->description)[i].coverage <= PTX_PARTIAL)
                return true;
    return false;
}

static struct build *assemble(const struct ptx_result *results, size_t count, struct bytes image) {
    struct build header = {count, CHECK_FIRST_SITE, sizeof header, image.size};
    for (size_t i = 0; i < count; i++) {
        header.site_count += results[i].description->site_count;
        header.image_at += round_up(results[i].description->bytes, 8);
    }
    struct build *build = calloc(1, header.image_at + image.size + 1);
    if (!build)
        return NULL;
    *build = header;
    const struct ptx_description *unit = NULL;
    for (size_t i = 0; (unit = build_next_unit(build, unit)); i++)
        memcpy((void *)unit, results[i].description, results[i].description->bytes);
    if (image.size)
        memcpy((char *)build + header.image_at, image.data, image.size);
    return build;
}

// Compiles so that every block that launched before still does.
static bool compile_to_fit(const struct sources *sources, struct original *original,
                           struct ptx_result *results, struct linker *linker, struct error *error) {
    size_t count = sources->count;
    if (!original->has_answered)
        return fail(error, "the driver refused its code as it came");
    if (!linker_run(linker, results, count, 0,
                    error) && // a limit may be too low for a function that is called
        !(rewrite_all(sources, NULL, results, error) && linker_run(linker, results, count, 0, error)))
        return false;
    uint32_t limit = original_limit_needed(original, linker->module, results, count);
    if (limit && count > 1 && linker_run(linker, results, count, limit, error))
        limit = original_limit_needed(original, linker->module, results, count);
    return !limit || fail(error, "a kernel of its module would take too many registers once it is rewritten");
}

static struct build *build_anew(const struct sources *sources, struct original *original,
                                struct error *error) {
    struct ptx_result *results = calloc(sources->count, sizeof *results);
    struct linker linker = {0};
    struct build *build = NULL;
    fail(error, "there was no memory to compile it");
    if (!results)
        return NULL;
    if (linker_init(&linker, error) && rewrite_all(sources, original, results, error) &&
        (!has_rewritten_kernel(results, sources->count) ||
         compile_to_fit(sources, original, results, &linker, error)))
        build = assemble(results, sources->count, linker.image);
    original_unload(original);
    linker_deinit(&linker);
    free_results(results, sources->count);
    free(results);
    return build;
}

// All that the result depends on. Two builds of one driver release differ in their build ID.
static struct cache_key key_of(const struct sources *sources, const struct original *original) {
    struct cache_key key = sources->origin;
    struct placement code[2];
    modules_place((uintptr_t[]){(uintptr_t)key_of, (uintptr_t)driver.cuDriverGetVersion}, 2, code);
    for (size_t i = 0; i < 2; i++)
        cache_key_add(&key, recording->modules[code[i].module].build_id, sizeof recording->modules->build_id);
    int numbers[] = {compile_target(),
                     0,
                     (int)original->max_registers,
                     (int)recording->check->wants_init,
                     (int)recording->check->wants_races,
                     is_slicing};
    (void)ASK(cuDriverGetVersion, &numbers[1]);
    cache_key_add(&key, numbers, sizeof numbers);
    choice_add_to_key(&key);
    const char *settings[] = {getenv("CUDA_DISABLE_PTX_JIT"), getenv("CUDA_DISABLE_JIT")};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        cache_key_add(&key, settings[i] ? settings[i] : "", settings[i] ? strlen(settings[i]) : 0);
    for (size_t i = 0; i < sources->count; i++)
        cache_key_add(&key, sources->units[i], strlen(sources->units[i]));
    return key;
}

struct build *compile(const struct sources *sources, struct original *original, struct error *error) {
    struct cache_key key = key_of(sources, original);
    struct bytes stored;
    if (cache_get(key, &stored)) {
        __atomic_add_fetch(&recording->check->cached, 1, __ATOMIC_RELAXED);
        return (struct build *)stored.data;
    }
    RELAXED;
    double began = clock_seconds(CLOCK_MONOTONIC);
    struct build *build = build_anew(sources, original, error);
    if (build)
        cache_put(key, (struct bytes){(uint8_t *)build, build->image_at + build->image_size});
    LOCKED;
    recording->check->compiled += build && build->image_size;
    recording->check->compile_seconds += clock_seconds(CLOCK_MONOTONIC) - began;
    return build;
}
