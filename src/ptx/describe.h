// Builds a module's description.
#pragma once

#include "ptx/checks.h"

struct describer {
    struct module *module;
    const struct ptx_options *options;
    uint32_t first_site;
    struct buffer kernels, sites, pointers, frames, strings;
    struct table *known_strings, *known_labels;
    // For the inspector of `--init`.
    struct buffer items;
    bool has_replays, shuffles_taint, hides_shared_accesses, has_bulk_copies;
};

void describer_init(struct describer *describer, struct module *module, const struct ptx_options *options);
uint32_t next_site(const struct describer *describer);
// Returns its number.
uint32_t describe_site(struct describer *describer, struct body *body, const struct access *access,
                       enum ptx_role role);
// The text must last as long as the module.
ptx_string add_string(struct describer *describer, struct slice text);
// Gives each access of the function its site.
void describe_sites(struct describer *describer, struct body *body);
// Call it when every function has its outcome.
void describe_kernel(struct describer *describer, struct function *kernel);
uint32_t launch_bytes(const struct function *kernel);
void pack_description(const struct describer *describer, struct buffer *out);
