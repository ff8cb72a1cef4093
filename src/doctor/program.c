#include "doctor/program.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/prefix.h"
#include "doctor/gpu_code.h"
#include "doctor/loader.h"
#include "findings/architectures.h"
#include "findings/finding.h"
#include "machine/snapshot_values.h"

#include <string.h>
#include <sys/stat.h>

static char *locate(const char *name) {
    struct stat status;
    bool is_here = strchr(name, '/') || (stat(name, &status) == 0 && !S_ISDIR(status.st_mode));
    AUTO_FREE char *found = is_here ? NULL : file_in_path(name);
    return lrealpath(found ? found : name);
}

// As `uname -m` says it, for the processors that CUDA runs on.
static const char *processor_name(int machine) {
    switch (machine) {
    case EM_386:
    case EM_X86_64:
        return "x86_64";
    case EM_AARCH64:
        return "aarch64";
    case EM_PPC64:
        return "ppc64le";
    default:
        return NULL;
    }
}

static bool describe_windows(struct bytes contents, json_t *program) {
    struct cursor cursor = cursor_at(contents, 0x3c);
    cursor = cursor_at(contents, cursor_u32(&cursor));
    if (!bytes_start_with(contents, "MZ", 2) || !bytes_start_with(cursor_take(&cursor, 24), "PE\0", 4))
        return false;
    fact_number(program, "bits", cursor_u16(&cursor) == 0x10b ? 32 : 64);
    return true;
}

static const char *describe_format(const struct loaded *root, json_t *program) {
    const struct binary *binary = &root->binary;
    if (!binary->elf) {
        if (describe_windows(binary->contents, program))
            return "windows";
        const char *extension = strrchr(root->path, '.');
        if (bytes_start_with(binary->contents, "#!", 2) || (extension && strcmp(extension, ".py") == 0))
            return "script";
        return bytes_start_with(binary->contents, "!<arch>", 7) ? "object" : "gpu-code";
    }
    if (binary->header.e_machine == EM_CUDA)
        return "gpu-code";
    fact_number(program, "bits", binary->header.e_ident[EI_CLASS] == ELFCLASS32 ? 32 : 64);
    if (processor_name(binary->header.e_machine))
        fact_text(program, "processor", "%s", processor_name(binary->header.e_machine));
    if (binary->header.e_type == ET_REL)
        return "object";
    if (!binary->header.e_shoff)
        json_object_set_new(program, "no_sections", json_true());
    return binary->header.e_type == ET_EXEC || binary_interpreter(binary) ? "executable" : "library";
}

// libcudart.so.12 is any 12.x, and libcudart.so.11.0 any 11.x.
static void date_by_name(const char *name, json_t *file) {
    static const char prefix[] = "libcudart.so.";
    int version;
    if (starts_with(name, prefix) && cuda_version_parse(name + strlen(prefix), &version))
        fact_number(file, "runtime_at_least", version);
}

static void describe_runtime(const struct loaded *loaded, json_t *file) {
    const char *soname = binary_dynamic_string(&loaded->binary, DT_SONAME, 0);
    bool is_shared = soname && strncmp(soname, "libcudart", 9) == 0;
    // A search through all of a large library is worth its time only where there is a sign of CUDA.
    if (!is_shared && loaded->needed_by && !json_object_get(file, "images"))
        return;
    int version = gpu_code_runtime(&loaded->binary);
    if (version > 0 || is_shared || (version && json_object_get(file, "images")))
        fact_text(file, "runtime", is_shared ? "shared" : "static");
    if (version > 0)
        fact_number(file, "runtime_version", version);
    else if (is_shared)
        date_by_name(soname, file);
}

static json_t *describe_file(const struct loaded *loaded, bool is_script) {
    json_t *file = json_object();
    AUTO_FREE char *path = lrealpath(loaded->path);
    fact_text(file, "name", "%s", base_name(loaded->name));
    fact_text(file, "path", "%s", path);
    fact_number(file, "size", (int64_t)loaded->binary.contents.size);
    if (loaded->needed_by)
        fact_text(file, "needed_by", "%s", base_name(loaded->needed_by->name));
    // The driver's own kernels are not the program's.
    if (!is_script && strncmp(loaded->name, "libcuda.so", 10) != 0) {
        gpu_code_describe(&loaded->binary, !loaded->needed_by, file);
        describe_runtime(loaded, file);
    }
    return file;
}

// A library is "called" if the program, or a library that is called, imports one of its symbols.
static void mark_called(const struct loaded *root, json_t *files) {
    json_auto_t *imports = json_object();
    for (bool changed = true; changed;) {
        changed = false;
        size_t index = 0;
        for (const struct loaded *loaded = root; loaded; loaded = loaded->next) {
            json_t *file = json_array_get(files, index++);
            if (json_object_get(file, "called") ||
                (loaded != root && !binary_exports_any(&loaded->binary, imports)))
                continue;
            json_object_set_new(file, "called", json_true());
            binary_add_imports(&loaded->binary, imports);
            changed = true;
        }
    }
}

json_t *program_describe(const char *name, struct error *error) {
    AUTO_FREE char *path = locate(name);
    CLEANUP(loaded_destroy) struct loaded *root = loaded_create(name, path, error);
    if (!root)
        return NULL;
    json_auto_t *program = json_object();
    fact_text(program, "name", "%s", base_name(name));
    const char *kind = describe_format(root, program);
    fact_text(program, "kind", "%s", kind);
    json_t *files = json_array(), *problems = json_array();
    json_object_set_new(program, "files", files);
    json_object_set_new(program, "unresolved", problems);
    if (root->binary.elf)
        loader_resolve(root, problems);
    for (const struct loaded *loaded = root; loaded; loaded = loaded->next)
        json_array_append_new(files, describe_file(loaded, strcmp(kind, "script") == 0));
    mark_called(root, files);
    EACH (problem, program, "unresolved")
        date_by_name(text_at(problem, "name"), problem);
    if (strcmp(kind, "gpu-code") == 0 && !json_object_get(json_array_get(files, 0), "images")) {
        fail(error, "%s is not a program, a library or GPU code%s", name,
             root->binary.contents.size ? "" : ": it is empty");
        return NULL;
    }
    return json_incref(program);
}
