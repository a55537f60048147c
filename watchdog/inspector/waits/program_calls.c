#include "inspector/waits/program_calls.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "inspector/waits/wait_reader.h"
#include "proc/tasks.h"
#include "record/json_fields.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>

enum {
    /* Without CALLS_LOCK and CALLS_TRYLOCK, which would explain an unlock away. */
    CALLS_ANYTHING = CALLS_ALARM | CALLS_KILL | CALLS_EXIT | CALLS_UNLOCK,
    MAX_FOLLOWED_BYTES = 1 << 20,
};

typedef struct function {
    uint64_t address, size;
} function;

typedef struct code_file {
    bool is_open, has_read_functions;
    Elf *elf;
    unsigned calls;
    map calls_by_address; /* of the slots that imports are called through, and of a static program's own copies */
    map functions_by_address;
    VECTOR(function) functions;
    map calls_by_offset; /* answers so far */
} code_file;

static unsigned calls_of_name(const char *name)
{
    static const struct {
        const char *name;
        unsigned calls;
    } known[] = {
        {"alarm", CALLS_ALARM},
        {"ualarm", CALLS_ALARM},
        {"setitimer", CALLS_ALARM},
        {"kill", CALLS_KILL},
        {"killpg", CALLS_KILL},
        {"tgkill", CALLS_KILL},
        {"sigqueue", CALLS_KILL},
        {"pidfd_send_signal", CALLS_KILL},
        {"system", CALLS_KILL},
        {"popen", CALLS_KILL},
        {"posix_spawn", CALLS_KILL},
        {"posix_spawnp", CALLS_KILL},
        {"exit", CALLS_EXIT},
        {"_exit", CALLS_EXIT},
        {"_Exit", CALLS_EXIT},
        {"quick_exit", CALLS_EXIT},
        {"abort", CALLS_EXIT},
        {"err", CALLS_EXIT},
        {"errx", CALLS_EXIT},
        {"raise", CALLS_EXIT},
        {"pthread_kill", CALLS_EXIT},
        {"pthread_sigqueue", CALLS_EXIT},
        {"pthread_cancel", CALLS_EXIT},
        {"pthread_mutex_lock", CALLS_LOCK},
        {"pthread_mutex_trylock", CALLS_TRYLOCK},
        {"pthread_mutex_timedlock", CALLS_TRYLOCK},
        {"pthread_mutex_clocklock", CALLS_TRYLOCK},
        {"pthread_mutex_unlock", CALLS_UNLOCK},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        if (strcmp(name, known[i].name) == 0)
            return known[i].calls;
    return text_starts_with(name, "execv") || text_starts_with(name, "execl") ? CALLS_EXIT | CALLS_KILL : 0;
}

static unsigned symbol_calls(Elf *elf, const GElf_Shdr *table, const GElf_Sym *symbol)
{
    const char *name = elf_strptr(elf, table->sh_link, symbol->st_name);
    return name ? calls_of_name(name) : 0;
}

static void address_note(code_file *file, uint64_t address, unsigned calls)
{
    if (calls)
        *(unsigned *)lasting_entry(&file->calls_by_address, address, sizeof calls) |= calls;
    file->calls |= calls;
}

static void symbols_read(code_file *file, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *symbols = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx == SHN_UNDEF) {
            file->calls |= symbol_calls(file->elf, header, &symbol);
        } else if (header->sh_type == SHT_SYMTAB && GELF_ST_TYPE(symbol.st_info) == STT_FUNC) {
            address_note(file, symbol.st_value, symbol_calls(file->elf, header, &symbol));
            if (!vector_append(&file->functions, (function){symbol.st_value, symbol.st_size}))
                abort();
        }
    }
}

static void relocations_read(code_file *file, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Scn *table = elf_getscn(file->elf, header->sh_link);
    GElf_Shdr table_header;
    if (!gelf_getshdr(table, &table_header) || table_header.sh_type != SHT_DYNSYM)
        return;
    Elf_Data *relocations = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++)
        if (GELF_R_SYM(relocation.r_info) && gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
            address_note(file, relocation.r_offset, symbol_calls(file->elf, &table_header, &symbol));
}

/* A large library has a million of them, so they are read only when they are needed. */
static void functions_read(code_file *file)
{
    if (file->has_read_functions)
        return;
    file->has_read_functions = true;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type == SHT_SYMTAB)
            symbols_read(file, section, &header);
        else if (header.sh_type == SHT_RELA)
            relocations_read(file, section, &header);
    }
    VECTOR_FOREACH (each, &file->functions)
        if (each->size > 0 && !map_put(&file->functions_by_address, each->address, each))
            abort();
}

/* False if it has none, as a static program. */
static bool imports_read(code_file *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type == SHT_DYNSYM && header.sh_size > header.sh_entsize) {
            symbols_read(file, section, &header);
            return true;
        }
    }
    return false;
}

static code_file *code_file_of(const target *process, const char *path)
{
    static map by_path;
    code_file *file = lasting_entry(&by_path, hash_text(HASH_START, path), sizeof *file);
    if (file->is_open)
        return file;
    file->is_open = true;
    char seen_from_here[PATH_MAX + 64];
    pid_t tid = task_with_resources(&process->second.stat);
    snprintf(seen_from_here, sizeof seen_from_here, "%s%s", task_path(process->id.pid, tid, "root").text, path);
    AUTO_CLOSE int fd = open(seen_from_here, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    file->elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
    elf_cntl(file->elf, ELF_C_FDDONE);
    if (imports_read(file))
        return file;
    functions_read(file);
    if (file->functions.count == 0)
        file->calls = CALLS_ANYTHING;
    return file;
}

unsigned file_calls(const target *process, const char *path)
{
    return code_file_of(process, path)->calls;
}

void awaited_lock_note(const target *process, uint64_t address)
{
    const mapping *first = process->space.mappings, *range = maps_find(&process->space, address);
    /* Variables that start as zero go on in a mapping with no file. */
    if (range && range > first && *range->path != '/' && range[-1].end == range->start)
        range--;
    if (!range || *range->path != '/' || range->shared || mapping_is_of_device(range))
        return;
    while (range > first && strcmp(range[-1].path, range->path) == 0)
        range--;
    code_file *file = code_file_of(process, range->path);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD) {
            uint64_t in_file = address - range->start + segment.p_vaddr - segment.p_offset;
            *(unsigned *)lasting_entry(&file->calls_by_address, in_file, sizeof(unsigned)) |= USES_AWAITED_LOCK;
            return;
        }
    }
}

/* NULL unless all of them are in the file. */
static const uint8_t *code_at(const code_file *file, uint64_t address, uint64_t size)
{
    size_t file_size;
    const uint8_t *bytes = (const uint8_t *)elf_rawfile(file->elf, &file_size);
    GElf_Phdr segment;
    for (int i = 0; bytes && gelf_getphdr(file->elf, i, &segment); i++) {
        uint64_t inside = address - segment.p_vaddr, start = segment.p_offset + inside;
        if (segment.p_type == PT_LOAD && inside < segment.p_filesz && start < file_size && size <= file_size - start)
            return bytes + start;
    }
    return NULL;
}

/* Where the four bytes at `code`, which end an instruction, point to. */
static uint64_t relative_address(const uint8_t *code, uint64_t address)
{
    int32_t distance;
    memcpy(&distance, code, sizeof distance);
    return address + sizeof distance + (uint64_t)(int64_t)distance;
}

static unsigned calls_at(const code_file *file, uint64_t address)
{
    const unsigned *calls = map_get(&file->calls_by_address, address);
    return calls ? *calls : 0;
}

/* An import's stub jumps through its slot, perhaps after an endbr64 and a prefix. */
static unsigned stub_calls(const code_file *file, uint64_t address)
{
    const uint8_t *code = code_at(file, address, 11);
    size_t at = code && code[0] == 0xf3 ? 4 : 0;
    at += code && code[at] == 0xf2;
    return code && code[at] == 0xff && code[at + 1] == 0x25
               ? calls_at(file, relative_address(code + at + 2, address + at + 2))
               : 0;
}

/* Every byte is tried as the start of a call or a jump. That misses none, and a false one hardly ever hits a function.
 */
static unsigned calls_follow(const code_file *file, const function *first)
{
    AUTO_VECTOR VECTOR(function) due = {0};
    AUTO_MAP map seen = {0};
    unsigned calls = 0;
    uint64_t followed = 0;
    if (!vector_append(&due, *first))
        abort();
    for (size_t i = 0; i < due.count; i++) {
        function each = due.items[i];
        const uint8_t *code = code_at(file, each.address, each.size);
        if (!code || (followed += each.size) > MAX_FOLLOWED_BYTES)
            return file->calls;
        for (uint64_t at = 1; at + 4 <= each.size; at++) {
            uint64_t goal = relative_address(code + at, each.address + at);
            calls |= calls_at(file, goal);
            /* Code that is not position-independent has a variable's address itself. */
            calls |= calls_at(file, relative_address(code + at, 0) - sizeof(int32_t)) & USES_AWAITED_LOCK;
            bool is_branch = code[at - 1] == 0xe8 || code[at - 1] == 0xe9 ||
                             (at > 1 && code[at - 2] == 0x0f && (code[at - 1] & 0xf0) == 0x80);
            function *callee = is_branch ? map_get(&file->functions_by_address, goal) : NULL;
            if (is_branch && !callee)
                calls |= stub_calls(file, goal);
            if (callee && !map_get(&seen, goal) && !(map_put(&seen, goal, callee) && vector_append(&due, *callee)))
                abort();
        }
    }
    return calls;
}

unsigned function_calls(const target *process, const char *path, uint64_t offset)
{
    code_file *file = code_file_of(process, path);
    bool is_known = map_get(&file->calls_by_offset, offset);
    unsigned *calls = lasting_entry(&file->calls_by_offset, offset, sizeof *calls);
    if (is_known)
        return *calls;
    *calls = file->calls;
    GElf_Ehdr header;
    if (!file->calls || !gelf_getehdr(file->elf, &header) || header.e_machine != EM_X86_64)
        return *calls;
    functions_read(file);
    VECTOR_FOREACH (each, &file->functions)
        if (offset - each->address < each->size)
            return *calls = calls_follow(file, each);
    return *calls;
}

bool file_is_installed(const char *path)
{
    return (text_starts_with(path, "/usr/") && !text_starts_with(path, "/usr/src/") &&
            !text_starts_with(path, "/usr/local/src/")) ||
           text_starts_with(path, "/bin/") || text_starts_with(path, "/lib/") || text_starts_with(path, "/lib64/") ||
           strstr(path, "/lib/python") || strstr(path, "-packages/");
}
