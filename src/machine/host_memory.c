#include "machine/host_memory.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/prefix.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

static const struct cgroup_files {
    const char *limit, *usage, *peak, *events;
} cgroup_files[] = {
    [1] = {"memory.limit_in_bytes", "memory.usage_in_bytes", "memory.max_usage_in_bytes",
           "memory.oom_control"},
    [2] = {"memory.max", "memory.current", "memory.peak", "memory.events"},
};

// Version 1 writes "no limit" as nearly 2^63.
int64_t number_after(const char *text, const char *key) {
    for (const char *line = text; line; line = strchr(line, '\n'), line += line != NULL) {
        if (!starts_with(line, key))
            continue;
        line += strlen(key) + strspn(line + strlen(key), " ");
        char *unit;
        uint64_t number = strtoull(line, &unit, 10);
        if (strncmp(unit, " kB", 3) == 0)
            number *= 1024;
        return isdigit((unsigned char)*line) && number < 1ull << 62 ? (int64_t)number : -1;
    }
    return -1;
}

static int64_t number_in(const char *folder, const char *file, const char *key) {
    AUTO_FREE char *text = file_text("%s/%s", folder, file);
    return number_after(text, key);
}

static bool lists_memory(const char *controllers) {
    AUTO_FREE char *list = xasprintf(",%s,", controllers);
    return strstr(list, ",memory,") != NULL;
}

// This process's group. On a machine with both versions, the memory controller is in version 1.
static int own_cgroup(const char *root, char **group) {
    AUTO_FREE char *text = file_text("%s/proc/self/cgroup", root);
    int version = -1;
    for (char *rest = text, *line; version != 1 && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (!*controllers || lists_memory(controllers))) {
            version = *controllers ? 1 : 2;
            free(*group);
            *group = xstrdup(line);
        }
    }
    return version;
}

// The group's folder, and how much of that is the mount point. A container mounts only its own subtree.
static char *cgroup_folder(const char *root, int version, const char *group, size_t *top) {
    AUTO_FREE char *text = file_text("%s/proc/self/mountinfo", root);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char subtree[1024], mount[1024], type[16], options[256];
        const char *tail = strstr(line, " - ");
        if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", subtree, mount) != 2 ||
            sscanf(tail, " - %15s %*s %255s", type, options) != 2 ||
            strcmp(type, version == 1 ? "cgroup" : "cgroup2") != 0 ||
            (version == 1 && !lists_memory(options)))
            continue;
        size_t shared = strcmp(subtree, "/") == 0 ? 0 : strlen(subtree);
        if (strncmp(group, subtree, shared) != 0 || (group[shared] && group[shared] != '/'))
            continue;
        *top = strlen(root) + strlen(mount);
        return xasprintf("%s%s%s", root, mount, group + shared);
    }
    return NULL;
}

static void read_cgroup(const char *root, struct host_memory *memory) {
    AUTO_FREE char *group = NULL;
    int version = own_cgroup(root, &group);
    size_t top = 0;
    AUTO_FREE char *folder = group ? cgroup_folder(root, version, group, &top) : NULL;
    if (!folder)
        return;
    const struct cgroup_files *files = &cgroup_files[version];
    memory->cgroup_version = version;
    for (char *end = strchr(folder, 0); end && end >= folder + top; end = strrchr(folder, '/')) {
        *end = 0;
        int64_t limit = number_in(folder, files->limit, "");
        bool is_lowest = limit >= 0 && (memory->cgroup_limit < 0 || limit < memory->cgroup_limit);
        if (is_lowest)
            memory->cgroup_limit = limit;
        if (is_lowest || memory->cgroup_usage < 0) {
            memory->cgroup_usage = number_in(folder, files->usage, "");
            memory->cgroup_peak = number_in(folder, files->peak, "");
        }
        // In version 2 a group without the controller is counted with its parent.
        if (memory->cgroup_oom_kills < 0)
            memory->cgroup_oom_kills = number_in(folder, files->events, "oom_kill ");
    }
}

static int64_t resource_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur < INT64_MAX ? (int64_t)limit.rlim_cur : -1;
}

struct host_memory host_memory_read(const char *root) {
    AUTO_FREE char *text = file_text("%s/proc/meminfo", root);
    AUTO_FREE char *shared_folder = xasprintf("%s/dev/shm", root);
    struct statvfs shared;
    bool is_sized = statvfs(shared_folder, &shared) == 0 && shared.f_blocks;
    struct host_memory memory = {
        .total = number_after(text, "MemTotal:"),
        .available = number_after(text, "MemAvailable:"),
        .swap_total = number_after(text, "SwapTotal:"),
        .swap_free = number_after(text, "SwapFree:"),
        .overcommit = number_in(root, "proc/sys/vm/overcommit_memory", ""),
        .commit_limit = number_after(text, "CommitLimit:"),
        .committed = number_after(text, "Committed_AS:"),
        .address_space_limit = resource_limit(RLIMIT_AS),
        .locked_limit = resource_limit(RLIMIT_MEMLOCK),
        .shared_size = is_sized ? (int64_t)(shared.f_blocks * shared.f_frsize) : -1,
        .cgroup_version = -1,
        .cgroup_limit = -1,
        .cgroup_usage = -1,
        .cgroup_peak = -1,
        .cgroup_oom_kills = -1,
    };
    read_cgroup(root, &memory);
    return memory;
}
