// The pointers that a kernel was given, and the buffers behind them.
#include "diagnose/inquiry.h"

#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_POINTERS = 12,
    MOST_USERS = 3,
    USERS_HORIZON = 1024 // launches
};

struct target argument_target(const struct inquiry *inquiry, const struct execution *execution,
                              uint64_t value) {
    struct target target = objects_find(&inquiry->objects, value, execution->call->began);
    uint32_t context = execution->call->context;
    bool is_cut_off = context && !ROW(inquiry->capture, contexts, context)->reaches_pageable_memory;
    return target.state == TARGET_HOST && !is_cut_off ? (struct target){TARGET_UNKNOWN} : target;
}

// The index of the parameter that holds this offset, or the count of parameters.
static uint32_t parameter_at(const struct capture *capture, const struct kernel_record *kernel,
                             uint32_t offset) {
    for (uint32_t index = 0; index < kernel->parameter_count && index < capture->parameters.count; index++) {
        const struct parameter_record *parameter = ROW(capture, parameters, kernel->first_parameter + index);
        if (offset - parameter->offset < parameter->size)
            return index;
    }
    return kernel->parameter_count;
}

struct phrase argument_phrase(const struct capture *capture, const struct kernel_record *kernel,
                              uint32_t offset) {
    uint32_t index = parameter_at(capture, kernel, offset);
    const struct parameter_record *parameter = ROW(capture, parameters, kernel->first_parameter + index);
    struct phrase phrase;
    if (index == kernel->parameter_count)
        snprintf(phrase.text, sizeof phrase.text, "byte %u of the arguments", offset);
    else if (parameter->size == 8)
        snprintf(phrase.text, sizeof phrase.text, "argument %u", index + 1);
    else
        snprintf(phrase.text, sizeof phrase.text, "byte %u of argument %u", offset - parameter->offset,
                 index + 1);
    return phrase;
}

// Frameworks take large blocks from the driver and carve their arrays out of them.
static bool is_pool_block(const struct allocation_record *allocation) {
    return allocation->kind != ALLOCATION_TENSOR && allocation->allocated_at.python &&
           allocation->size % (1 << 20) == 0;
}

struct phrase allocation_phrase(struct capture *capture, const struct allocation_record *allocation,
                                json_t *facts) {
    static const char *const kinds[][3] = {
        [ALLOCATION_NONE] = {"unknown", "buffer", "allocated"},
        [ALLOCATION_DEVICE] = {"device", "buffer", "allocated"},
        [ALLOCATION_MANAGED] = {"managed", "managed buffer", "allocated"},
        [ALLOCATION_POOLED] = {"pooled", "stream-ordered buffer", "allocated"},
        [ALLOCATION_MAPPED] = {"mapped", "range of virtual memory", "mapped"},
        [ALLOCATION_IMPORTED] = {"imported", "shared buffer", "opened"},
        [ALLOCATION_VARIABLE] = {"variable", "device variable", "looked up"},
        [ALLOCATION_GRAPH] = {"graph", "buffer of a graph", "allocated"},
        [ALLOCATION_PINNED] = {"pinned", "page-locked host buffer", "allocated"},
        [ALLOCATION_REGISTERED] = {"registered", "range of host memory", "page-locked"},
        [ALLOCATION_TENSOR] = {"tensor", "tensor", "allocated"}};
    const char *const *kind = kinds[allocation->kind < COUNT_OF(kinds) ? allocation->kind : 0];
    struct place made = site_place(capture, allocation->allocated_at, "");
    bool is_placed = place_is_known(made);
    struct place caller = site_caller(capture, allocation->allocated_at, made);
    AUTO_FREE char *called =
        caller.line ? xasprintf(" (called from %s:%u)", base_name(caller.file), caller.line) : NULL;
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "a %s of %s%s%s%s%s%s",
             is_pool_block(allocation) ? "block" : kind[1], byte_size(allocation->size).text,
             is_placed ? " " : "", is_placed ? kind[2] : "", place_phrase(made).text, called ? called : "",
             is_pool_block(allocation) ? ", which several arrays may share" : "");
    if (facts) {
        fact_text(facts, "kind", "%s", kind[0]);
        fact_address(facts, "address", allocation->address);
        fact_number(facts, "size", (int64_t)allocation->size);
        place_facts(facts, made);
        if (caller.line)
            place_facts(fact_object(facts, "caller"), caller);
        struct place freed = site_place(capture, allocation->freed_at, "");
        if (allocation->freed && place_is_known(freed))
            place_facts(fact_object(facts, "freed"), freed);
    }
    return phrase;
}

// A zero is a null pointer only if the kernel's signature says that the parameter is a pointer.
static bool is_declared_pointer(const struct execution *execution, uint32_t index) {
    AUTO_FREE char *signature = name_demangled(execution->name);
    size_t at = strlen(signature);
    if (!at || signature[--at] != ')')
        return false;
    uint32_t parameter = execution->kernel->parameter_count;
    bool is_pointer = false, is_at_end = true;
    for (int depth = 0; at-- && depth >= 0;) {
        char c = signature[at];
        if (is_at_end && --parameter == index)
            is_pointer = c == '*';
        depth += (strchr(")>]}", c) != NULL) - (strchr("(<[{", c) != NULL);
        is_at_end = c == ',' && depth == 0;
    }
    return is_pointer && parameter == 0;
}

static bool uses(const struct execution *execution, const struct allocation_record *allocation,
                 uint64_t pointer) {
    uint64_t word;
    for (uint32_t offset = 0; execution_word(execution, offset, &word); offset += 8)
        if (is_pool_block(allocation) ? word == pointer : allocation_holds(allocation, word))
            return true;
    return false;
}

// The other kernels that were last given the same buffer, newest first.
static json_t *last_users(const struct inquiry *inquiry, const struct execution *execution,
                          const struct allocation_record *allocation, uint64_t pointer) {
    json_t *names = json_array();
    size_t index = execution - inquiry->history.items;
    for (size_t steps = 0; index-- && steps < USERS_HORIZON && json_array_size(names) < MOST_USERS; steps++) {
        const struct execution *earlier = &inquiry->history.items[index];
        if (earlier->kernel->name == execution->kernel->name || !*earlier->name ||
            earlier->call->began <= allocation->allocated || !uses(earlier, allocation, pointer))
            continue;
        AUTO_FREE char *bare = name_bare(earlier->name);
        AUTO_FREE char *name = printable(bare);
        size_t known = 0; // overloads and instances of a template are one name
        while (known < json_array_size(names) &&
               strcmp(json_string_value(json_array_get(names, known)), name) != 0)
            known++;
        if (known == json_array_size(names))
            json_array_append_new(names, json_string(name));
    }
    return names;
}

static void describe(struct inquiry *inquiry, const struct execution *execution, uint32_t offset,
                     uint64_t value, struct target target, const char *indent, json_t *facts) {
    static const char *const states[] = {[TARGET_LIVE] = "live",
                                         [TARGET_FREED] = "freed",
                                         [TARGET_NULL] = "null",
                                         [TARGET_HOST] = "host-pointer"};
    struct capture *capture = inquiry->capture;
    struct phrase argument = argument_phrase(capture, execution->kernel, offset);
    fact_number(facts, "offset", offset);
    fact_address(facts, "value", value);
    fact_text(facts, "state", "%s", states[target.state]);
    if (!target.allocation) {
        finding_item(inquiry->finding, "%s%s: %s", indent, argument.text,
                     target.state == TARGET_NULL ? "null" : "host memory, which this GPU cannot reach");
        return;
    }
    bool is_freed = target.state == TARGET_FREED;
    finding_item(inquiry->finding, "%s%s: %s%s%s", indent, argument.text,
                 allocation_phrase(capture, target.allocation, fact_object(facts, "allocation")).text,
                 is_freed ? ", already freed" : "",
                 is_freed ? freed_phrase(capture, target.allocation).text : "");
    json_t *users = last_users(inquiry, execution, target.allocation, value), *user;
    json_object_set_new(facts, "last_used_by", users);
    char *list = xstrdup("");
    size_t index;
    json_array_foreach (users, index, user)
        list = reconcat(list, list, index ? ", " : "", json_string_value(user), NULL);
    if (*list && !*indent)
        finding_item(inquiry->finding, "  last passed to %s", list);
    free(list);
}

void list_arguments(struct inquiry *inquiry, const struct execution *execution, bool only_bad,
                    json_t *facts) {
    const struct kernel_record *kernel = execution->kernel;
    json_t *list = json_array();
    uint64_t value;
    for (uint32_t offset = 0;
         execution_word(execution, offset, &value) && json_array_size(list) < MOST_POINTERS; offset += 8) {
        struct target target = argument_target(inquiry, execution, value);
        if (target.state == TARGET_UNKNOWN || (only_bad && target.state == TARGET_LIVE))
            continue;
        // Structures have padding and unused members, which may hold anything.
        uint32_t index = parameter_at(inquiry->capture, kernel, offset);
        bool is_whole = index < kernel->parameter_count &&
                        ROW(inquiry->capture, parameters, kernel->first_parameter + index)->size == 8;
        const struct parameter_record *parameter =
            ROW(inquiry->capture, parameters, kernel->first_parameter + index);
        bool is_inside = index < kernel->parameter_count ? offset + 8 <= parameter->offset + parameter->size
                                                         : !kernel->parameter_count;
        // A small number may be a count, though the same number is an address in the host's program.
        if (!is_inside || (!target.allocation &&
                           (!is_whole || (value <= UINT32_MAX && !is_declared_pointer(execution, index)))))
            continue;
        if (!only_bad && !json_array_size(list))
            finding_explain(inquiry->finding, "The pointers passed to %s:",
                            inquiry->suspect_count > 1 ? "the last of these launches" : "it");
        json_t *item = json_object();
        json_array_append_new(list, item);
        if (index < kernel->parameter_count)
            fact_number(item, "number", index + 1);
        describe(inquiry, execution, offset, value, target, only_bad ? "  " : "", item);
    }
    if (json_array_size(list))
        json_object_set(facts, "arguments", list);
    json_decref(list);
}
