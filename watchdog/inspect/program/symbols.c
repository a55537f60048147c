#include "inspect/program/symbols.h"

#include "base/cleanup.h"
#include "inspect/fields.h"
#include "record/json.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <inttypes.h>
#include <pthread.h>

enum {
    MAX_NAME_LENGTH = 256,
    /* Reading the debug information of a larger file can take seconds. */
    MAX_FILE_SIZE_FOR_LINES = 64 << 20,
};

typedef struct location {
    const char *module;
    uint64_t offset;
    const char *file;
    int line;
} location;

static char *(*cxx_demangle)(const char *name, char *buffer, size_t *size, int *ret_status);

/* A machine with C++ symbols to show has the C++ runtime. */
static void demangler_load(void)
{
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
    *(void **)&cxx_demangle = library ? dlsym(library, "__cxa_demangle") : NULL;
}

static json_t *function_name(const char *symbol)
{
    static pthread_once_t demangler_once = PTHREAD_ONCE_INIT;
    if (!symbol)
        return json_null();
    /* Neither a version, "@GLIBC_2.34", nor the compiler's note, ".cold" or ".isra.0", is part of the name. */
    AUTO_FREE char *name = strndup(symbol, strcspn(symbol, "@"));
    static const char *const notes[] = {".cold", ".isra.", ".part.", ".constprop.", ".lto_priv.", ".llvm.", NULL};
    for (const char *const *note = notes; name && *note; note++)
        if (strstr(name, *note))
            *strstr(name, *note) = '\0';
    AUTO_FREE char *demangled = NULL;
    if (name && text_starts_with(name, "_Z") && pthread_once(&demangler_once, demangler_load) == 0 && cxx_demangle)
        demangled = cxx_demangle(name, NULL, NULL, NULL);
    char *shown = demangled ? demangled : name;
    if (shown && strlen(shown) > MAX_NAME_LENGTH)
        shown[MAX_NAME_LENGTH] = '\0';
    return json_user_text(shown);
}

static void frame_append(json_t *frames, const char *symbol, const location *at)
{
    json_array_append_new(frames, json_pack("{s:o, s:o, s:o, s:o, s:o}", "function", function_name(symbol), "module",
                                            json_user_text(at->module), "offset",
                                            json_sprintf("0x%" PRIx64, at->offset), "file", json_user_text(at->file),
                                            "line", json_known_integer(at->file ? at->line : -1)));
}

static void call_site_find(Dwarf_Die *unit, Dwarf_Die *inlined, location *at)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    bool known = dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) == 0 &&
                 dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) == 0 &&
                 dwarf_getsrcfiles(unit, &files, NULL) == 0;
    at->file = known ? dwarf_filesrc(files, file, NULL, NULL) : NULL;
    at->line = known ? (int)line : 0;
}

/* Leaves `at` where the outermost of them is called. */
static void inlined_append(json_t *frames, Dwarf_Die *unit, Dwarf_Addr pc, location *at)
{
    AUTO_FREE Dwarf_Die *innermost = NULL, *scopes = NULL;
    /* The first list turns off to where an inlined function is defined; the second goes on through its callers. */
    if (dwarf_getscopes(unit, pc, &innermost) <= 0)
        return;
    int count = dwarf_getscopes_die(innermost, &scopes);
    for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
        if (dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine) {
            frame_append(frames, dwarf_diename(&scopes[i]), at);
            call_site_find(unit, &scopes[i], at);
        }
    }
}

static json_t *frames_look_up(Dwfl_Module *module, Elf *elf, uint64_t address, location at)
{
    json_t *frames = json_array();
    size_t file_size;
    Dwarf_Addr bias;
    bool is_small = elf && elf_rawfile(elf, &file_size) && file_size <= MAX_FILE_SIZE_FOR_LINES;
    Dwarf_Die *unit = is_small ? dwfl_module_addrdie(module, address, &bias) : NULL;
    /* For code between two units libdw offers the one before. */
    if (unit && dwarf_haspc(unit, address - bias) > 0) {
        at.file = dwfl_lineinfo(dwfl_module_getsrc(module, address), NULL, &at.line, NULL, NULL, NULL);
        inlined_append(frames, unit, address - bias, &at);
    }
    GElf_Off distance;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, address, &distance, &symbol, NULL, NULL, NULL);
    /* In a stripped file the nearest symbol may be another function's. */
    frame_append(frames, name && distance < symbol.st_size ? name : NULL, &at);
    return frames;
}

/* libdw searches a symbol table from end to end for each address, and ranks mostly stand at the same places. */
void symbols_append(json_t *frames, const modules *process, uint64_t address)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static json_t *cache;

    const mapping *range = maps_find(process->space, address);
    Dwfl_Module *module = range ? dwfl_addrmodule(process->session, address) : NULL;
    Dwarf_Addr bias = 0, end = 0;
    const char *name = module ? dwfl_module_info(module, NULL, &bias, &end, NULL, NULL, NULL, NULL) : NULL;
    if (!name || address >= end) {
        frame_append(frames, NULL, &(location){.offset = address});
        return;
    }
    Elf *elf = dwfl_module_getelf(module, &bias);
    char key[256];
    snprintf(key, sizeof key, "%" PRIx64 " %" PRIx64 " %s", address - bias, range->inode, path_last_part(name));

    pthread_mutex_lock(&lock);
    json_auto_t *found = json_incref(json_object_get(cache, key));
    pthread_mutex_unlock(&lock);
    if (!found) {
        found = frames_look_up(module, elf, address, (location){.module = name, .offset = address - bias});
        pthread_mutex_lock(&lock);
        if (!cache)
            cache = json_object();
        json_object_set_nocheck(cache, key, found);
        pthread_mutex_unlock(&lock);
    }
    /* Copies, since Jansson before 2.13 marks a value while it writes it out. */
    json_auto_t *copy = json_deep_copy(found);
    json_array_extend(frames, copy);
}
