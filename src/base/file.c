#include "base/file.h"

#include "base/memory.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

bool file_map_descriptor(int descriptor, struct bytes *contents, struct error *error) {
    *contents = (struct bytes){0};
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return fail(error, "%m");
    if (!S_ISREG(status.st_mode))
        return fail(error, "not a regular file");
    if (status.st_size == 0)
        return true;
    void *data =
        mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
    if (data == MAP_FAILED)
        return fail(error, "%m");
    *contents = (struct bytes){data, status.st_size};
    return true;
}

bool file_map(const char *path, struct bytes *contents, struct error *error) {
    *contents = (struct bytes){0};
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return fail(error, "cannot read %s: %m", path);
    return file_map_descriptor(descriptor, contents, error) ||
           fail(error, "cannot read %s: %s", path, error->message);
}

void file_unmap(struct bytes *contents) {
    if (contents->data)
        munmap((void *)contents->data, contents->size);
    *contents = (struct bytes){0};
}

char *file_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = xvasprintf(format, arguments);
    va_end(arguments);
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *text = NULL;
    ssize_t size = getdelim(&text, &(size_t){0}, 0, file);
    fclose(file);
    if (size <= 0) {
        free(text);
        return NULL;
    }
    if (text[size - 1] == '\n')
        text[size - 1] = 0;
    return text;
}

char *file_in_path(const char *name) {
    const char *path = getenv("PATH");
    AUTO_FREE char *folders = path ? xstrdup(path) : NULL;
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        char *candidate = xasprintf("%s/%s", *folder ? folder : ".", name);
        struct stat status;
        if (access(candidate, X_OK) == 0 && stat(candidate, &status) == 0 && !S_ISDIR(status.st_mode))
            return candidate;
        free(candidate);
    }
    return NULL;
}
