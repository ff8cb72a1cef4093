#include "agent/modules.h"

#include "agent/map.h"
#include "agent/recorder.h"

#include <limits.h>
#include <stdlib.h>

#define UNUSED __attribute__((unused))

static struct extent extent_of(const struct dl_phdr_info *object) {
    struct extent extent = {UINTPTR_MAX, 0};
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        uintptr_t start = object->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD) { // they come in order of address
            extent.start = extent.end ? extent.start : start;
            extent.end = start + part->p_memsz;
        }
    }
    return extent;
}

// The kernel leaves a gap between the segments of a program or a loader, and a library may be put in it.
static bool object_holds(const struct dl_phdr_info *object, uintptr_t address) {
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && address - (object->dlpi_addr + part->p_vaddr) < part->p_memsz)
            return true;
    return false;
}

struct search {
    const void *address;
    struct dl_phdr_info object;
};

static int match_address(struct dl_phdr_info *object, size_t size UNUSED, void *data) {
    struct search *search = data;
    if (!object_holds(object, (uintptr_t)search->address))
        return 0;
    search->object = *object;
    return 1;
}

struct extent module_extent(const void *address) {
    struct search search = {address};
    return dl_iterate_phdr(match_address, &search) ? extent_of(&search.object) : (struct extent){0};
}

int module_redirect(const void *address, import_chooser *choose) {
    struct search search = {address};
    return dl_iterate_phdr(match_address, &search) ? loaded_redirect(&search.object, choose) : 0;
}

static void read_build_id(const struct dl_phdr_info *object, struct module_record *module) {
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        size_t align = part->p_align == 8 ? 8 : 4;
        const char *notes = (const char *)(object->dlpi_addr + part->p_vaddr);
        for (size_t at = 0; part->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= part->p_memsz;) {
            const ElfW(Nhdr) *note = (const void *)(notes + at);
            size_t content = (at + sizeof *note + note->n_namesz + align - 1) & -align;
            at = (content + note->n_descsz + align - 1) & -align;
            if (at <= part->p_memsz && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
                note->n_descsz <= sizeof module->build_id) {
                module->build_id_size = note->n_descsz;
                memcpy(module->build_id, notes + content, note->n_descsz);
            }
        }
    }
}

// The lock is taken under the loader's here, and never the other way round.
static uint32_t record_module(const struct dl_phdr_info *object) {
    static struct map known;
    struct module_record module = {0};
    read_build_id(object, &module);
    uint64_t key =
        hash_bytes(hash_bytes(0, &module, sizeof module), object->dlpi_name, strlen(object->dlpi_name));
    LOCKED;
    uint32_t index = map_get(&known, key);
    if (index || !(index = RESERVE(modules, 1)))
        return index;
    char *absolute =
        *object->dlpi_name && *object->dlpi_name != '/' ? realpath(object->dlpi_name, NULL) : NULL;
    module.path = !*object->dlpi_name ? recording->process->program
                                      : recorder_string(absolute ? absolute : object->dlpi_name);
    free(absolute);
    recording->modules[index] = module;
    map_put(&known, key, index);
    return index;
}

struct placing {
    const uintptr_t *addresses;
    size_t count, left;
    struct placement *placements;
};

static int place_in_object(struct dl_phdr_info *object, size_t size UNUSED, void *data) {
    struct placing *placing = data;
    struct extent extent = extent_of(object);
    uint32_t module = 0;
    for (size_t i = 0; i < placing->count; i++) {
        if (!extent_holds(extent, placing->addresses[i]) || !object_holds(object, placing->addresses[i]))
            continue;
        module = module ? module : record_module(object);
        placing->placements[i] = (struct placement){module, placing->addresses[i] - object->dlpi_addr};
        placing->left--;
    }
    return placing->left == 0;
}

void modules_place(const uintptr_t *addresses, size_t count, struct placement *placements) {
    memset(placements, 0, count * sizeof *placements);
    dl_iterate_phdr(place_in_object, &(struct placing){addresses, count, count, placements});
}
