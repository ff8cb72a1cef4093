#include "symbols/lookups.h"

#include "base/file.h"
#include "base/memory.h"
#include "symbols/host.h"

#include <string.h>
#include <sys/stat.h>

enum {
    LONGEST_QUOTE = 200
};

static bool is_same_file(const char *one, const char *other) {
    struct stat left, right;
    return stat(one, &left) == 0 && stat(other, &right) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

// The plain path where it will do, since debug files are found beside it.
static char *path_to_open(const struct file_lookups *lookups, const char *path, bool is_program) {
    char *seen = is_program     ? xasprintf("/proc/%d/exe", lookups->pid)
                 : *path == '/' ? xasprintf("/proc/%d/root%s", lookups->pid, path)
                                : xasprintf("/proc/%d/cwd/%s", lookups->pid, path);
    if (lookups->pid && access(seen, R_OK) == 0 && !is_same_file(seen, path))
        return seen;
    free(seen);
    return xstrdup(path);
}

static void add_symbols(struct lookups *base, struct capture *capture, uint32_t index) {
    struct file_lookups *lookups = (struct file_lookups *)base;
    const struct frame_record *frame = ROW(capture, frames, index);
    const struct module_record *module = ROW(capture, modules, frame->module);
    const char *path = capture_text(capture, module->path);
    if (!*path || module->build_id_size > sizeof module->build_id)
        return;
    if (!lookups->symbols)
        lookups->symbols = host_symbols_create();
    AUTO_FREE char *open_as = path_to_open(lookups, path, module->path == PROCESS(capture)->program);
    CLEANUP(frames_deinit) struct frames found = {0};
    host_symbols_resolve(lookups->symbols, path, open_as, module->build_id, module->build_id_size,
                         frame->offset, &found);
    for (const struct frame *item = found.items; item < found.items + found.count; item++)
        CAPTURE_APPEND(capture, symbols, index, capture_add_text(capture, item->function),
                       capture_add_text(capture, item->file), item->line);
}

static char *line_of(struct bytes contents, uint32_t line) {
    const char *at = (const char *)contents.data, *end = at + contents.size;
    while (at && --line)
        if ((at = memchr(at, '\n', end - at)))
            at++;
    size_t length = 0;
    while (at && at + length < end && at[length] != '\n' && at[length] != '\r' && length < LONGEST_QUOTE)
        length++;
    return length ? xmemdup(at, length, length + 1) : NULL;
}

static time_t later(time_t one, time_t other) {
    return one > other ? one : other;
}

static time_t changed_at(const struct file_lookups *lookups, const char *file) {
    AUTO_FREE char *path = path_to_open(lookups, file, false);
    struct stat status;
    return *file && stat(path, &status) == 0 ? status.st_mtime : 0;
}

// A source that is newer than all of the process's binaries is not what they were built from. Python and code
// that is compiled at run time have none.
static time_t last_fitting_time(const struct file_lookups *lookups, const struct capture *capture,
                                const char *file) {
    time_t built = 0;
    for (size_t i = 0; i < capture->frames.count; i++)
        if (strcmp(capture_text(capture, capture->frames.rows[i].file), file) == 0)
            return lookups->unchanged_since;
    for (size_t i = 0; i < capture->kernels.count; i++) {
        const struct kernel_record *kernel = &capture->kernels.rows[i];
        if (kernel->flags & KERNEL_MADE_AT_RUN_TIME)
            return lookups->unchanged_since;
        if (!i || kernel->library != kernel[-1].library)
            built = later(built, changed_at(lookups, capture_text(capture, kernel->library)));
    }
    for (size_t i = 0; i < capture->modules.count; i++)
        built = later(built, changed_at(lookups, capture_text(capture, capture->modules.rows[i].path)));
    return built && built < lookups->unchanged_since ? built : lookups->unchanged_since;
}

static void add_source(struct lookups *base, struct capture *capture, const char *file, uint32_t line) {
    const struct file_lookups *lookups = (const struct file_lookups *)base;
    AUTO_FREE char *path = path_to_open(lookups, file, false);
    CLEANUP(file_unmap) struct bytes contents = {0};
    struct stat status;
    if (!line || stat(path, &status) != 0 || status.st_mtime > last_fitting_time(lookups, capture, file) ||
        !file_map(path, &contents, &(struct error){0}) || !contents.size)
        return;
    AUTO_FREE char *text = line_of(contents, line);
    CAPTURE_APPEND(capture, sources, capture_add_text(capture, file), line, capture_add_text(capture, text));
}

void file_lookups_init(struct file_lookups *lookups, pid_t pid, time_t unchanged_since) {
    *lookups = (struct file_lookups){{add_symbols, add_source}, NULL, pid, unchanged_since};
}

void file_lookups_deinit(struct file_lookups *lookups) {
    if (lookups->symbols)
        host_symbols_destroy(lookups->symbols);
    lookups->symbols = NULL;
}
