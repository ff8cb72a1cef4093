#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"
#include "diagnose/coverage.h"
#include "diagnose/diagnose.h"
#include "diagnose/job.h"
#include "logs/logs.h"
#include "symbols/lookups.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static const char usage[] = "Usage: cuwhy explain [OPTION...] FILE|DIR|-...\n\n"
                            "Diagnoses logs, GPU core dumps and the captures that `cuwhy run` keeps.\n"
                            "Of the ranks of a job, names the one that failed first or hung.\n"
                            "`-` is standard input. Needs no GPU.\n\n" COMMON_USAGE;

struct explanation {
    struct findings findings;
    struct members members; // the captures of ranks, which are judged together at the end
};

static bool explain_capture(struct bytes contents, const char *name, struct explanation *all,
                            struct error *error) {
    CLEANUP(capture_deinit) struct capture capture;
    if (!capture_read(&capture, contents, error))
        return fail(error, "cannot read the capture %s: %s", name, error->message);
    if (capture.damage)
        findings_note(&all->findings, "only part of the capture %s could be read: %s.", name, capture.damage);
    struct gpu_fault fault;
    bool has_fault = capture.dump.count &&
                     gpu_fault_read_recorded(&fault, (struct bytes){capture.dump.rows, capture.dump.count},
                                             &capture, error);
    if (capture.dump.count && !has_fault)
        findings_note(&all->findings, "the core dump in %s cannot be read: %s.", name, error->message);
    CLEANUP(findings_deinit) struct findings own;
    findings_init(&own);
    diagnose_checks(&capture, &own);
    if (capture.check.count)
        coverage_merge(all->findings.coverage, own.coverage);
    diagnose(&capture, has_fault ? &fault : NULL, &own);
    diagnose_overruns(&capture, &own);
    if (!json_array_size(own.list))
        diagnose_ending(&capture, &own);
    if (!members_add(&all->members, &capture, name, &own))
        findings_extend(&all->findings, &own);
    if (has_fault)
        gpu_fault_deinit(&fault);
    return true;
}

static bool explain_dump(struct bytes contents, const char *name, time_t written, struct findings *findings,
                         struct error *error) {
    struct gpu_fault fault;
    if (!gpu_fault_read(&fault, contents, error))
        return fail(error, "cannot read the core dump %s: %s", name, error->message);
    CLEANUP(capture_deinit) struct capture capture;
    capture_init(&capture);
    CLEANUP(file_lookups_deinit) struct file_lookups lookups;
    file_lookups_init(&lookups, 0, written);
    capture.lookups = &lookups.base;
    diagnose(&capture, &fault, findings);
    if (fault.kind == FAULT_NONE)
        findings_note(findings, "the core dump %s shows no GPU exception.", name);
    gpu_fault_deinit(&fault);
    return true;
}

enum {
    LARGEST_PIPED = 1 << 30
};

// A pipe cannot be mapped, so what comes through one is gathered in memory first.
static int gather(int descriptor, struct bytes head) {
    int memory = memfd_create("input", MFD_CLOEXEC);
    char block[1 << 16];
    ssize_t size = (ssize_t)head.size;
    memcpy(block, head.data, head.size);
    for (size_t total = 0; size > 0; total += size) {
        errno = EFBIG;
        size = total < LARGEST_PIPED && write(memory, block, size) == size
                   ? read(descriptor, block, sizeof block)
                   : -1;
    }
    if (size == 0)
        return memory;
    close(memory);
    return -1;
}

static bool explain_stream(int descriptor, const char *name, struct explanation *all, struct error *error) {
    uint8_t start[64];
    struct bytes head = {start, 0};
    for (ssize_t size = 1; size && head.size < sizeof start; head.size += size)
        if ((size = read(descriptor, start + head.size, sizeof start - head.size)) < 0)
            return fail(error, "cannot read %s: %m", name);
    if (head.size < sizeof start && (!fnmatch("*.nvcudmp", name, 0) || !fnmatch("*.cuwhy", name, 0)))
        return fail(error, "%s is empty or cut short: it has %zu bytes", name, head.size);
    if (!is_capture(head) && !is_gpu_dump(head))
        return logs_explain(descriptor, head, name, &all->findings, error);
    struct stat status = {0};
    fstat(descriptor, &status);
    AUTO_CLOSE int whole = S_ISREG(status.st_mode) ? dup(descriptor) : gather(descriptor, head);
    if (whole < 0 && errno == EFBIG)
        return fail(error, "%s is past the limit of %s for a dump or capture in a pipe; save it as a file",
                    name, byte_size(LARGEST_PIPED).text);
    CLEANUP(file_unmap) struct bytes contents = {0};
    if ((whole < 0 && !fail(error, "%m")) || !file_map_descriptor(whole, &contents, error))
        return fail(error, "cannot read %s: %s", name, error->message);
    return is_capture(head) ? explain_capture(contents, name, all, error)
                            : explain_dump(contents, name, status.st_mtime, &all->findings, error);
}

static bool explain_file(const char *path, struct explanation *all, struct error *error) {
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor < 0 ? fail(error, "cannot read %s: %m", path)
                          : explain_stream(descriptor, path, all, error);
}

static int by_name(const FTSENT **left, const FTSENT **right) {
    return strverscmp((*left)->fts_name, (*right)->fts_name);
}

// A file of any kind, or the regular files under a folder. Complains of each that cannot be read.
static bool explain_path(char *path, struct explanation *all) {
    struct error error;
    if (strcmp(path, "-") == 0) {
        if (explain_stream(STDIN_FILENO, "stdin", all, &error))
            return true;
        complain("%s", error.message);
        return false;
    }
    FTS *walk = fts_open((char *[]){path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk) {
        complain("cannot read %s: %m", path);
        return false;
    }
    bool all_read = true;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        if (kind == FTS_D || kind == FTS_DP || kind == FTS_DC || (kind == FTS_DEFAULT && entry->fts_level))
            continue;
        if (entry->fts_level && fnmatch("*.cuwhy.??????", entry->fts_name, 0) == 0) // still being written
            continue;
        if (!explain_file(entry->fts_path, all, &error)) {
            complain("%s", error.message);
            all_read = false;
        }
    }
    fts_close(walk);
    return all_read;
}

int command_explain(int argc, char **argv) {
    static const struct option options[] = {COMMON_OPTIONS};
    struct outputs outputs = {0};
    for (int option; (option = next_option(argc, argv, ":h", options)) != -1;) {
        if (outputs_take_option(&outputs, option))
            continue;
        fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? 0 : 2;
    }
    if (optind == argc) {
        fputs(usage, stderr);
        return 2;
    }
    struct explanation all = {0};
    findings_init(&all.findings);
    bool all_read = true;
    for (int i = optind; i < argc; i++)
        all_read &= explain_path(argv[i], &all);
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings);
    diagnose_jobs(&all.members, &findings);
    findings_extend(&findings, &all.findings);
    json_object_update(findings.coverage, all.findings.coverage);
    coverage_describe(&findings);
    members_deinit(&all.members);
    findings_deinit(&all.findings);
    if (all_read && json_array_size(findings.list) == 0 && json_array_size(findings.notes) == 0)
        findings_note(&findings, "found no CUDA failure in this input. If the program did fail, "
                                 "`cuwhy run -- PROGRAM` records more than a log does.");
    return outputs_report(&outputs, &findings) && all_read ? 0 : 2;
}
