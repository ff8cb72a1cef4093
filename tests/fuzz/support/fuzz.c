#include "fuzz.h"

#include "base/file.h"
#include "base/memory.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    SLOT_TEXT = 8,
    SLOT_JSON,
    SLOT_SARIF,
    SLOT_HTML,
    SLOT_COUNT,
    MOST_ARGUMENTS = 32
};

void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "This does not hold: %s\n", what);
        abort();
    }
}

static struct short_text path_of(int descriptor) {
    struct short_text path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

int scratch_descriptor(int slot) {
    static int descriptors[SLOT_COUNT];
    descriptors[slot] = descriptors[slot] ?: memfd_create("scratch", 0);
    require(ftruncate(descriptors[slot], 0) == 0 && lseek(descriptors[slot], 0, SEEK_SET) == 0,
            "there is memory");
    return descriptors[slot];
}

struct short_text scratch_file(int slot, struct bytes contents) {
    int descriptor = scratch_descriptor(slot);
    require(write(descriptor, contents.data, contents.size) == (ssize_t)contents.size, "there is memory");
    return path_of(descriptor);
}

static void check_text(const char *path) {
    AUTO_FREE char *text = file_text("%s", path);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        AUTO_FREE char *safe = printable(line);
        require(strcmp(line, safe) == 0, "the text is printable");
    }
}

static void check_page(const char *path) {
    static const char *const tags =
        " !DOCTYPE html meta title style header h1 h2 h3 span section dl dt dd div pre i p code ol li "
        "figure figcaption svg g rect path text table tr th td ";
    AUTO_FREE char *page = file_text("%s", path);
    for (const char *at = page; at && (at = strchr(at, '<'));) {
        at += 1 + (at[1] == '/');
        char tag[16];
        snprintf(tag, sizeof tag, " %.*s ", (int)strcspn(at, " >"), at);
        require(strstr(tags, tag), "the page has only its own tags");
    }
}

void run_command(int (*command)(int, char **), char *const *arguments) {
    struct short_text text = path_of(scratch_descriptor(SLOT_TEXT)),
                      json = path_of(scratch_descriptor(SLOT_JSON)),
                      sarif = path_of(scratch_descriptor(SLOT_SARIF)),
                      html = path_of(scratch_descriptor(SLOT_HTML));
    char *all[MOST_ARGUMENTS] = {"cuwhy", "--json", json.text, "--sarif", sarif.text, "--html", html.text};
    int count = 7;
    while (*arguments)
        all[count++] = *arguments++;
    FILE *out = stdout, *errors = stderr;
    stdout = stderr = fopen(text.text, "we");
    optind = 0;
    int status = command(count, all);
    fclose(stdout);
    stdout = out, stderr = errors;
    require(status >= 0 && status <= 2, "the exit status is documented");
    json_auto_t *report = json_load_file(json.text, 0, NULL), *results = json_load_file(sarif.text, 0, NULL);
    require(status == 2 || (report && results), "the reports are JSON");
    check_text(text.text);
    check_page(html.text);
}

void mutate_in_place(uint8_t *data, size_t size, unsigned *seed) {
    static const uint64_t edges[] = {
        0, 1, 2, 3, 7, 64, 0xffff, INT32_MAX, 1u << 31, UINT32_MAX, INT64_MAX, 1ull << 63, UINT64_MAX};
    if (!size)
        return;
    size_t at = rand_r(seed) % size, width = rand_r(seed) % 2 ? 4 : 8;
    if (rand_r(seed) % 2 && size >= width) {
        memcpy(data + MIN(at, size - width) / width * width, &edges[rand_r(seed) % COUNT_OF(edges)], width);
    } else {
        size_t length = MIN(size - at, 64);
        LLVMFuzzerMutate(data + at, length, length);
    }
}

void mutate_section(uint8_t *data, size_t size, unsigned *seed) {
    // A section of a core dump may be a cubin, which is an ELF file again.
    for (Elf64_Ehdr header; size >= sizeof header && memcmp(data, ELFMAG, SELFMAG) == 0;) {
        memcpy(&header, data, sizeof header);
        Elf64_Shdr section;
        size_t count = header.e_shoff < size
                           ? MIN((size - header.e_shoff) / sizeof section, header.e_shnum ?: SIZE_MAX)
                           : 0;
        if (!count || rand_r(seed) % 50 == 0) {
            size = sizeof header;
            break;
        }
        // A dump has thousands of small sections, and the program's own cubin is its last.
        uint8_t *entry = data + header.e_shoff + rand_r(seed) % count * sizeof section;
        for (size_t i = 0, wants_cubin = header.e_type == ET_CORE && rand_r(seed) % 2;
             wants_cubin && i < count; i++) {
            memcpy(&section, data + header.e_shoff + i * sizeof section, sizeof section);
            if (section.sh_offset < size - SELFMAG && section.sh_size &&
                memcmp(data + section.sh_offset, ELFMAG, SELFMAG) == 0)
                entry = data + header.e_shoff + i * sizeof section;
        }
        memcpy(&section, entry, sizeof section);
        if (rand_r(seed) % 4 == 0 || !section.sh_offset || section.sh_offset >= size) {
            data = entry, size = sizeof section;
            break;
        }
        data += section.sh_offset, size = MIN(section.sh_size, size - section.sh_offset);
    }
    mutate_in_place(data, size, seed);
}
