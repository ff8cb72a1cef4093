#include "symbols/gpu_fault.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbols/fault_code.h"
#include "symbols/fault_lanes.h"
#include "symbols/sliced_block.h"

#include <string.h>

enum {
    MOST_GRIDS = 4096,
    LARGEST_FRAME_OFFSET = 1024, // the default size of the stack: more may be a wrong constant index
};

// The codes of CUDBGException_t, in cudadebugger.h.
static enum fault_kind kind_of(uint32_t exception) {
    switch (exception) {
    case 0:
        return FAULT_NONE;
    case 1:
    case 10:
    case 14:
    case 30:
        return FAULT_ILLEGAL_ADDRESS;
    case 2:
    case 3:
    case 9:
    case 33:
    case 35:
        return FAULT_STACK_OVERFLOW;
    case 4:
    case 25 ... 28:
        return FAULT_ILLEGAL_INSTRUCTION;
    case 5:
    case 17:
        return FAULT_OUT_OF_RANGE;
    case 6:
    case 11:
        return FAULT_MISALIGNED;
    case 7:
        return FAULT_INVALID_SPACE;
    case 8:
    case 23:
    case 24:
        return FAULT_INVALID_PC;
    case 12:
        return FAULT_ASSERT;
    default:
        return FAULT_OTHER;
    }
}

bool is_gpu_dump(struct bytes contents) {
    return dump_recognise(contents);
}

static bool runs_code_at(const struct dump_grid *grid, const struct code_place *place, bool is_only_grid) {
    struct cubin_function entry;
    if (place->function.kernel)
        return grid->entry == place->function.code_address;
    return is_only_grid && cubin_function_at(&place->cubin, grid->entry, &entry);
}

// By the warp's block if there is one, else by the code. `place` is NULL if that is not known either.
static bool find_grid(const struct dump *dump, const struct dump_fault *found, const struct code_place *place,
                      struct dump_place *result) {
    struct dump_place at = {dump_child(dump, found->device, DUMP_GRIDS), 1};
    struct dump_grid grid;
    bool is_only_grid = !DUMP_ROW(dump, at, &grid);
    size_t matches = 0;
    for (at.row = 0; at.row < MOST_GRIDS && DUMP_ROW(dump, at, &grid); at.row++)
        if (found->warp.table ? grid.id == found->block.grid_id &&
                                    (!place || !place->function.kernel || runs_code_at(&grid, place, false))
                              : place && runs_code_at(&grid, place, is_only_grid)) {
            *result = at;
            matches++;
        }
    return matches == 1;
}

static void read_grid(struct gpu_fault *fault, const struct loaded_code *code, const struct dump_fault *found,
                      const struct code_place *place, struct dump_grid *grid) {
    const char *kernel = place ? place->function.kernel : NULL;
    struct dump_place row;
    if (find_grid(code->dump, found, place, &row) && DUMP_ROW(code->dump, row, grid)) {
        fault->has_grid = true;
        fault->grid_is_inferred = !found->warp.table;
        fault->grid_id = grid->id;
        memcpy(fault->grid, grid->shape, sizeof fault->grid);
        memcpy(fault->block_shape, grid->block_shape, sizeof fault->block_shape);
        struct bytes parameters = dump_child_contents(code->dump, row, DUMP_PARAMETERS);
        fault->parameters =
            parameters.size ? xmemdup(parameters.data, parameters.size, parameters.size) : NULL;
        fault->parameters_size = parameters.size;
        struct code_place entry;
        if (code_find(code, grid->entry, &entry))
            kernel = entry.function.kernel;
    }
    fault->kernel = kernel ? xstrdup(kernel) : NULL;
}

static void set_access(struct gpu_fault *fault, struct sass_access *access) {
    // A copy from global to shared memory has two addresses, and only the exception can tell them apart.
    if (access->copies_to_shared && fault->kind == FAULT_OUT_OF_RANGE)
        *access = (struct sass_access){ACCESS_WRITE, SPACE_SHARED, access->size};
    else if (access->copies_to_shared && fault->kind != FAULT_ILLEGAL_ADDRESS)
        *access = (struct sass_access){.size = access->size};
    fault->access = access->kind;
    fault->space = access->space;
    fault->size = access->size;
    // Optimised code does not check its stack. At a fixed distance from the stack pointer, only an overflow
    // can be out of range.
    if (fault->kind == FAULT_OUT_OF_RANGE && access->space == SPACE_LOCAL &&
        access->base.kind == OPERAND_REGISTER && access->base.value == SASS_STACK_POINTER &&
        access->uniform.kind != OPERAND_REGISTER && access->offset >= 0 &&
        access->offset < LARGEST_FRAME_OFFSET)
        fault->kind = FAULT_STACK_OVERFLOW;
}

static void trace_address(struct gpu_fault *fault, const struct code_place *place,
                          const struct faulting_instruction *instruction) {
    struct parameter_range parameters;
    if (!place->function.kernel || !cubin_parameters(&place->cubin, place->function.section, &parameters))
        return;
    struct address_trace trace =
        sass_trace_address(instruction->flow, parameters, instruction->index, &instruction->access);
    memcpy(fault->address_sources, trace.sources, sizeof trace.sources);
    fault->address_source_count = trace.count;
    fault->index_is_loaded = trace.is_loaded;
    fault->address_has_other_base = trace.has_other_base;
}

// Returns the warp that the lanes were taken from, or NULL if the dump marks only warps that took no part.
static const struct dump_fault *read_instruction(struct gpu_fault *fault, const struct loaded_code *code,
                                                 const struct code_place *place, const struct dump_grid *grid,
                                                 const struct dump_fault *found, size_t count) {
    struct sass_word word;
    if (!code_fetch(code, place, &word))
        return found;
    if (sass_decode(word).operation == SASS_TRAP &&
        (fault->kind == FAULT_NONE || fault->kind == FAULT_ILLEGAL_INSTRUCTION))
        fault->kind = FAULT_TRAP;

    CLEANUP(sass_flow_deinit) struct sass_flow flow = {0};
    struct faulting_instruction instruction = {&place->function, &flow,
                                               (place->address - place->function.code_address) / SASS_SIZE};
    bool is_access = fault->kind == FAULT_ILLEGAL_ADDRESS || fault->kind == FAULT_OUT_OF_RANGE ||
                     fault->kind == FAULT_MISALIGNED || fault->kind == FAULT_INVALID_SPACE;
    if (is_access && sass_decode_access(word, &instruction.access))
        set_access(fault, &instruction.access);
    if (!found->has_error_pc || fault->kind == FAULT_ASSERT || fault->kind == FAULT_TRAP ||
        !sass_flow_init(&flow, place->function.code,
                        cubin_jump_tables(&place->cubin, place->function.section), code->architecture))
        return found;
    trace_address(fault, place, &instruction);
    return found->warp.table && fault->has_grid
               ? fault_lanes_choose(fault, code->dump, grid, &instruction, found, count)
               : found;
}

static void read_fault(struct gpu_fault *fault, const struct dump *dump, const struct capture *capture,
                       const struct dump_fault *found, size_t count) {
    fault->exception = found->exception;
    fault->kind = found->has_error_pc && !found->exception ? FAULT_OTHER : kind_of(found->exception);
    struct loaded_code code = {dump, found->device, fault->architecture, capture};
    struct code_place place;
    bool has_place = code_blame(&code, found, &place, fault);
    if (fault->kind == FAULT_NONE && !has_place)
        return;
    fault->faulted_warps = count;

    // Exception 10 is the whole device's, and is pinned on warps that merely happened to be running.
    if (found->exception == 10 && !found->has_error_pc)
        return;
    struct dump_grid grid = {0};
    read_grid(fault, &code, found, has_place ? &place : NULL, &grid);
    if (has_place)
        found = read_instruction(fault, &code, &place, &grid, found, count);
    if (!found || !found->warp.table || !fault->has_grid)
        return;

    if (fault->kind == FAULT_ASSERT || fault->kind == FAULT_TRAP || (has_place && !found->has_error_pc))
        fault_lanes_stopped(fault, dump, found);
    fault->has_block = true;
    memcpy(fault->block, found->block.index, sizeof fault->block);
    uint32_t reserved = fault->architecture >= 80 ? RESERVED_SHARED_SIZE : 0;
    fault->shared_size = found->warp_row.shared_size > reserved ? found->warp_row.shared_size - reserved : 0;
}

static char *describe_damage(const struct dump *dump) {
    if (dump->sections.is_cut)
        return xstrdup("The GPU core dump is cut short, so threads and their registers may be missing.");
    if (dump->lost_sections)
        return xasprintf("The GPU core dump is damaged: %s of its sections could not be read.",
                         grouped(dump->lost_sections).text);
    return NULL;
}

bool gpu_fault_read(struct gpu_fault *fault, struct bytes contents, struct error *error) {
    return gpu_fault_read_recorded(fault, contents, NULL, error);
}

bool gpu_fault_read_recorded(struct gpu_fault *fault, struct bytes contents, const struct capture *capture,
                             struct error *error) {
    *fault = (struct gpu_fault){0};
    CLEANUP(dump_deinit) struct dump dump;
    if (!dump_init(&dump, contents, error))
        return false;
    size_t count;
    AUTO_FREE struct dump_fault *found = dump_find_faults(&dump, &count);

    struct dump_place place = {dump_child(&dump, (struct dump_place){0}, DUMP_DEVICES),
                               count ? found->device.row : 0};
    struct dump_device device;
    // "No exception" is a claim too, and needs the tables that would have shown one.
    if (!DUMP_ROW(&dump, place, &device) ||
        (!count && (dump.sections.is_cut || dump.lost_sections || !dump_child(&dump, place, DUMP_SMS))))
        return fail(error, "the GPU core dump is %s, and what is left of it shows no exception",
                    dump.sections.is_cut ? "cut short" : "damaged");
    const char *name = dump_string(&dump, device.name);
    fault->device_name = name && *name ? xstrdup(name) : NULL;
    fault->architecture = 10 * device.major + device.minor;
    fault->damage = describe_damage(&dump);
    if (count)
        read_fault(fault, &dump, capture, found, count);
    if (capture)
        restore_sliced_block(fault, capture);
    return true;
}

void gpu_fault_deinit(struct gpu_fault *fault) {
    free(fault->device_name);
    free(fault->kernel);
    free(fault->function);
    frames_deinit(&fault->frames);
    free(fault->parameters);
    free(fault->damage);
    *fault = (struct gpu_fault){0};
}
