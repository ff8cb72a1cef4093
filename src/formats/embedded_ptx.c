#include "formats/embedded_ptx.h"

#include "base/prefix.h"
#include "formats/line_rows.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_SECTION ".nv_debug_ptx_txt" // a linker adds a number

struct bytes cubin_in_memory(const void *start) {
    Elf64_Ehdr header;
    memcpy(&header, start, sizeof header);
    uint64_t sections = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
             segments = header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr);
    bool is_cubin = header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == EM_CUDA;
    return (struct bytes){start, !is_cubin ? 0 : sections > segments ? sections : segments};
}

// Empty unless there is just one.
static struct bytes find_text(const struct sections *cubin) {
    struct bytes names = sections_contents(cubin, cubin->names), text = {0};
    for (uint32_t i = 1; i < cubin->count; i++) {
        const char *name = bytes_string(names, sections_header(cubin, i).sh_name);
        if (!name || !starts_with(name, TEXT_SECTION))
            continue;
        if (text.size)
            return (struct bytes){0};
        text = sections_contents(cubin, i);
    }
    return text;
}

// A linker may have added code that had no PTX.
static bool has_all_symbols(const struct sections *cubin, struct bytes text) {
    uint32_t table = sections_find(cubin, ".symtab");
    struct bytes symbols = sections_contents(cubin, table),
                 names = sections_contents(cubin, sections_header(cubin, table).sh_link);
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof symbol <= symbols.size; at += sizeof symbol) {
        memcpy(&symbol, symbols.data + at, sizeof symbol);
        const char *name = bytes_string(names, symbol.st_name);
        bool is_toolkits = !name || strchr(".$", *name) || strncmp(name, "__", 2) == 0;
        if (ELF64_ST_BIND(symbol.st_info) != STB_LOCAL && symbol.st_shndx != SHN_UNDEF && !is_toolkits &&
            !memmem(text.data, text.size, name, strlen(name)))
            return false;
    }
    return true;
}

static bool is_in_library(const struct line_rows *source, const struct line_row *row) {
    const char *folder = row->file - 1 < source->file_count ? source->files[row->file - 1].folder : "";
    return strstr(folder, "-packages/") || strstr(folder, "/cuda");
}

// A `.loc` holds one frame: the innermost that is the user's. `next` is where the last search ended.
static const struct line_row *source_row(const struct line_rows *source, const struct line_row *instruction,
                                         size_t *next) {
    if (!*next || source->rows[*next - 1].symbol != instruction->symbol ||
        source->rows[*next - 1].address > instruction->address)
        for (*next = 0; *next < source->count && source->rows[*next].symbol != instruction->symbol;)
            ++*next;
    while (*next < source->count && source->rows[*next].symbol == instruction->symbol &&
           source->rows[*next].address <= instruction->address)
        ++*next;
    const struct line_row *row = *next ? &source->rows[*next - 1] : NULL;
    while (row && row->caller && is_in_library(source, row))
        row = &source->rows[row->caller - 1];
    return row && row->symbol == instruction->symbol && row->file - 1 < source->file_count ? row : NULL;
}

// Where each line of PTX comes from, by the last instruction that was made of it: those before it only
// prepare its operands, and are often shared.
static void join(const struct sections *cubin, const struct line_rows *source,
                 const struct line_row **origins, size_t line_count) {
    struct line_rows ptx;
    line_rows_read(&ptx, cubin, ".nv_debug_line_sass");
    size_t next = 0;
    for (const struct line_row *row = ptx.rows; row < ptx.rows + ptx.count; row++) {
        bool is_replaced =
            row + 1 < ptx.rows + ptx.count && row[1].symbol == row->symbol && row[1].address == row->address;
        if (row->line < line_count && !is_replaced)
            origins[row->line] = source_row(source, row, &next);
    }
    line_rows_deinit(&ptx);
}

static char last_character(const char *line) {
    const char *comment = strstr(line, "//");
    size_t length = comment ? (size_t)(comment - line) : strlen(line);
    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    return length ? line[length - 1] : 0;
}

static void write_lines(FILE *out, struct bytes text, const struct line_row *const *origins) {
    bool is_between_statements = false, is_placed = false, follows_blank = false, is_debug = false;
    const char *line;
    for (size_t offset = 0, number = 1; (line = bytes_string(text, offset));
         offset += strlen(line) + 1, number++) {
        const char *start = line + strspn(line, " \t");
        if (strncmp(start, ".section", 8) == 0) // debug data, whose contents are gone
            break;
        is_debug |= starts_with(start, ".target") && strstr(start, "debug");
        bool is_instruction = is_between_statements && (isalpha((unsigned char)*start) || *start == '@');
        // A blank line may have been a `.loc`, so what follows one cannot inherit its line.
        if (is_instruction && origins[number])
            fprintf(out, ".loc %u %u 0\n", origins[number]->file, origins[number]->line);
        else if (is_instruction && follows_blank && is_placed)
            fputs(".loc 1 0 0\n", out);
        is_placed |= is_instruction && origins[number];
        follows_blank = !*start || (follows_blank && !is_instruction);
        if (last_character(line))
            is_between_statements = strchr(";:{}", last_character(line));
        fprintf(out, "%s\n", line);
    }
    // The assembler refuses that target without debug data, and would round differently with another target.
    if (is_debug)
        fputs(".section .debug_abbrev {}\n", out);
}

char *embedded_ptx(struct bytes file) {
    struct sections cubin;
    struct bytes text = sections_init(&cubin, file, NULL) ? find_text(&cubin) : (struct bytes){0};
    size_t line_count = 2, size;
    for (size_t i = 0; i < text.size; i++)
        line_count += !text.data[i];
    const struct line_row **origins =
        text.size && has_all_symbols(&cubin, text) ? calloc(line_count, sizeof(void *)) : NULL;
    char *result = NULL;
    FILE *out = origins ? open_memstream(&result, &size) : NULL;
    if (out) {
        struct line_rows source;
        line_rows_read(&source, &cubin, ".debug_line");
        join(&cubin, &source, origins, line_count);
        write_lines(out, text, origins);
        for (size_t i = 0; i < source.file_count; i++) {
            const struct line_file *name = &source.files[i];
            bool is_plain = !strpbrk(name->folder, "\"\\\n") && !strpbrk(name->name, "\"\\\n");
            fprintf(out, ".file %zu \"%s%s%s\"\n", i + 1, is_plain ? name->folder : "",
                    is_plain && *name->folder ? "/" : "", is_plain ? name->name : "");
        }
        line_rows_deinit(&source);
        fclose(out);
    }
    free(origins);
    return result;
}
