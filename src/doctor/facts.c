// Facts that several judgements draw from a snapshot.
#include "doctor/doctor.h"

#include "base/memory.h"
#include "base/prefix.h"

#include <stdarg.h>

const char *variable_of(const json_t *snapshot, const char *name) {
    return json_string_value(json_object_get(json_object_get(snapshot, "environment"), name));
}

struct platform platform_of(const json_t *snapshot) {
    const json_t *environment = json_object_get(snapshot, "environment");
    int64_t cuda = number_at(json_object_get(snapshot, "driver"), "cuda");
    struct platform platform = {.snapshot = snapshot,
                                .cuda = cuda > 0 && cuda < 100000 ? (int)cuda : 0,
                                .ignores_cubins = text_is(environment, "CUDA_FORCE_PTX_JIT", "1"),
                                .ignores_ptx = text_is(environment, "CUDA_DISABLE_PTX_JIT", "1")};
    EACH (gpu, snapshot, "gpus") {
        int64_t sm = number_at(gpu, "sm");
        size_t i = 0;
        while (i < platform.sm_count && platform.sms[i] != sm)
            i++;
        if (i == platform.sm_count && i < MOST_KINDS && sm >= 10 && sm < 1000)
            platform.sms[platform.sm_count++] = (int)sm;
    }
    return platform;
}

char *platform_gpu_name(const struct platform *platform, int sm) {
    EACH (gpu, platform->snapshot, "gpus")
        if (number_at(gpu, "sm") == sm && *text_at(gpu, "name"))
            return xasprintf("sm_%d (%s)", sm, text_at(gpu, "name"));
    return architecture_of(sm) ? xasprintf("sm_%d (%s)", sm, architecture_of(sm)->family)
                               : xasprintf("sm_%d", sm);
}

const char *driver_version(const json_t *snapshot) {
    const json_t *driver = json_object_get(snapshot, "driver");
    const char *by_nvml = text_at(json_object_get(snapshot, "nvml"), "driver_version");
    return *text_at(driver, "kernel_module") ? text_at(driver, "kernel_module")
           : *by_nvml                        ? by_nvml
                                             : text_at(driver, "version");
}

const json_t *card_of(const json_t *snapshot, const json_t *gpu) {
    EACH (card, snapshot, "cards")
        if (*text_at(gpu, "uuid") && text_is(card, "uuid", text_at(gpu, "uuid")))
            return card;
    return NULL;
}

void list_add(char **list, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *item = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *before = *list;
    *list = before ? xasprintf("%s, %s", before, item) : xstrdup(item);
}

// Machine code first, each kind from the oldest on.
static int by_target(const void *left, const void *right) {
    const char *one = *(const char *const *)left, *other = *(const char *const *)right;
    return *one != *other ? *other - *one : strverscmp(one, other);
}

char *file_targets(const json_t *file) {
    json_auto_t *set = json_object();
    EACH (row, file, "code")
        EACH (target, row, "targets")
            json_object_set(set, text_in(target), json_true());
    AUTO_FREE const char **names = xcalloc(json_object_size(set) + 1, sizeof *names);
    size_t count = 0;
    for (void *at = json_object_iter(set); at; at = json_object_iter_next(set, at))
        names[count++] = json_object_iter_key(at);
    qsort(names, count, sizeof *names, by_target);
    char *list = NULL;
    for (size_t i = 0; i < count; i++)
        list_add(&list, "%s", names[i]);
    return list ? list : xstrdup("nothing");
}

bool file_is_vendors(const json_t *file) {
    static const char *const prefixes[] = {
        "libcublas", "libcudart", "libcudnn",    "libcudss",    "libcufft",    "libcufile",
        "libcupti",  "libcurand", "libcusolver", "libcusparse", "libcutensor", "libnccl",
        "libnpp",    "libnvblas", "libnvinfer",  "libnvjpeg",   "libnvshmem",  "libnvidia-"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(text_at(file, "name"), prefixes[i]))
            return true;
    return false;
}

bool program_shows_cuda(const json_t *program) {
    EACH (file, program, "files")
        if (json_object_get(file, "code") || json_object_get(file, "runtime") ||
            text_is(file, "name", "libcuda.so.1"))
            return true;
    EACH (problem, program, "unresolved")
        if (strncmp(text_at(problem, "name"), "libcuda", 7) == 0 || file_is_vendors(problem))
            return true;
    return false;
}
