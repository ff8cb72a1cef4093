// ptx-rewrite INPUT OUTPUT [--first-site N] [--linked] [--slices] [--skip KERNEL] [--registers N] [--init]
// [--races] Rewrites one module, and prints its description as JSON.
#include "ptx/rewrite.h"

#include <getopt.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

struct wishes {
    const char *skip;
    uint32_t registers;
};

static struct ptx_choice choose(const char *kernel, void *context) {
    const struct wishes *wishes = context;
    return (struct ptx_choice){wishes->skip && strstr(kernel, wishes->skip), wishes->registers};
}

static json_t *kernel_json(const struct ptx_description *description, const struct ptx_kernel *kernel) {
    static const char *const coverages[] = {"exact", "partial", "unchanged", "skipped"};
    json_t *pointers = json_array();
    for (uint32_t i = 0; i < kernel->pointers.count; i++)
        json_array_append_new(pointers,
                              json_integer(ptx_pointers(description)[kernel->pointers.first + i].offset));
    return json_pack("{ss ss ss si si sb so sb ss}", "name", ptx_text(description, kernel->name), "coverage",
                     coverages[kernel->coverage], "reason", ptx_text(description, kernel->reason),
                     "launch_offset", kernel->launch_offset, "launch_bytes", kernel->launch_bytes,
                     "uses_table", kernel->uses_table, "pointers", pointers, "checks_races",
                     kernel->checks_races, "race_reason", ptx_text(description, kernel->race_reason));
}

static json_t *site_json(const struct ptx_description *description, const struct ptx_site *site) {
    static const char *const accesses[] = {"read", "write", "atomic"};
    static const char *const spaces[] = {"generic", "global", "shared", "local", "constant", "parameter"};
    static const char *const objects[] = {"runtime", "parameter", "variable", "dynamic shared", "local"};
    json_t *frames = json_array();
    for (uint32_t i = site->frame; i; i = ptx_frames(description)[i].caller) {
        const struct ptx_frame *frame = &ptx_frames(description)[i];
        json_array_append_new(frames,
                              json_pack("{ss ss si}", "file", ptx_text(description, frame->file), "function",
                                        ptx_text(description, frame->function), "line", frame->line));
    }
    return json_pack("{ss si si ss ss ss ss sI sb so si}", "function", ptx_text(description, site->function),
                     "ptx_line", site->ptx_line, "size", site->size, "access", accesses[site->access],
                     "space", spaces[site->space], "object", objects[site->object], "object_name",
                     ptx_text(description, site->object_name), "object_size", (json_int_t)site->object_size,
                     "narrow_index", site->narrow_index, "frames", frames, "role", site->role);
}

static void print_description(const struct ptx_description *description) {
    json_t *kernels = json_array(), *sites = json_array();
    for (uint32_t i = 0; i < description->kernel_count; i++)
        json_array_append_new(kernels, kernel_json(description, &ptx_kernels(description)[i]));
    for (uint32_t i = 0; i < description->site_count; i++)
        json_array_append_new(sites, site_json(description, &ptx_sites(description)[i]));
    json_t *all =
        json_pack("{si so so}", "first_site", description->first_site, "kernels", kernels, "sites", sites);
    json_dumpf(all, stdout, JSON_COMPACT);
    json_decref(all);
}

int main(int count, char **arguments) {
    static const struct option known[] = {{"first-site", 1, NULL, 'f'}, {"linked", 0, NULL, 'l'},
                                          {"slices", 0, NULL, 'p'},     {"skip", 1, NULL, 's'},
                                          {"registers", 1, NULL, 'r'},  {"init", 0, NULL, 'I'},
                                          {"races", 0, NULL, 'R'},      {0}};
    struct wishes wishes = {0};
    struct ptx_options options = {choose, &wishes};
    for (int option; (option = getopt_long(count, arguments, "", known, NULL)) != -1;) {
        options.first_site = option == 'f' ? strtoul(optarg, NULL, 0) : options.first_site;
        options.linked_with_checked_units |= option == 'l';
        options.wants_init |= option == 'I';
        options.wants_races |= option == 'R';
        options.wants_slices |= option == 'p';
        wishes.skip = option == 's' ? optarg : wishes.skip;
        wishes.registers = option == 'r' ? strtoul(optarg, NULL, 0) : wishes.registers;
    }
    if (count - optind != 2 || !freopen(arguments[optind], "r", stdin))
        return 2;
    char *text = NULL;
    ssize_t length = getdelim(&text, &(size_t){0}, 0, stdin);
    struct ptx_result result;
    bool rewritten = ptx_rewrite(text ?: "", length < 0 ? 0 : length, &options, &result);
    free(text);
    if (!rewritten)
        return fprintf(stderr, "%s\n", result.error), 1;
    FILE *output = fopen(arguments[optind + 1], "w");
    if (!output || !ptx_description_valid(result.description, result.description->bytes))
        abort();
    fwrite(result.text, 1, result.length, output);
    print_description(result.description);
    ptx_result_free(&result);
    return fclose(output) ? 2 : 0;
}
