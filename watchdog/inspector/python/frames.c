#include "inspector/python/frames.h"

#include "base/array.h"

#include <limits.h>
#include <string.h>

enum {
    MAX_LINE_TABLE_BYTES = 1 << 20,
    MAX_CACHED_BYTES = 32 << 20,
    MAX_LOCALS = 256,
    MAX_NAMES = 4096,
    MAX_INNER_NAMES = 2048,
    OWNED_BY_GENERATOR = 1,
    /* Owners from this one on mark the frames that stand for a call from C. */
    OWNED_BY_INTERPRETER = 3,
};

static void code_free(python_code *code)
{
    if (!code)
        return;
    free(code->name);
    free(code->file);
    free(code->lines.bytes);
    free(code);
}

void code_cache_free(code_cache *codes)
{
    for (size_t i = 0; i < codes->by_address.capacity; i++)
        code_free(codes->by_address.slots[i].value);
    map_free(&codes->by_address);
}

static unsigned name_meaning(const char *name)
{
    static const struct {
        const char *name;
        unsigned meaning;
    } known[] = {
        {"acquire", NAMES_ACQUIRE},
        {"alarm", NAMES_ALARM},
        {"setitimer", NAMES_ALARM},
        {"kill", NAMES_KILL},
        {"killpg", NAMES_KILL},
        {"pthread_kill", NAMES_KILL},
        {"raise_signal", NAMES_KILL},
        {"send_signal", NAMES_KILL},
        {"_exit", NAMES_EXIT},
        {"abort", NAMES_EXIT},
        {"pthread_cancel", NAMES_EXIT},
        {"subprocess", NAMES_PROGRAM},
        {"Popen", NAMES_PROGRAM},
        {"check_call", NAMES_PROGRAM},
        {"check_output", NAMES_PROGRAM},
        {"system", NAMES_PROGRAM},
        {"popen", NAMES_PROGRAM},
        {"posix_spawn", NAMES_PROGRAM},
        {"posix_spawnp", NAMES_PROGRAM},
        {"run", NAMES_RUN},
        {"call", NAMES_RUN},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        if (!strcmp(name, known[i].name))
            return known[i].meaning;
    return !strncmp(name, "execv", 5) || !strncmp(name, "execl", 5) ? NAMES_EXIT | NAMES_PROGRAM : 0;
}

static unsigned names_read(python_runtime *python, python_object code, int *left)
{
    python_object names = PYTHON_WORD(python, code, code_names);
    unsigned meaning = 0;
    for (size_t i = 0, count = sequence_length(python, names); i < count && --*left > 0; i++)
        meaning |= name_meaning(str_name(python, sequence_item(python, names, i)).text);
    return meaning;
}

/* A function's code is among the constants of the code that defines it, which stand just before the names in every
 * version. */
// NOLINTNEXTLINE(misc-no-recursion): `left` bounds it
static unsigned inner_names_read(python_runtime *python, python_object code, int *left)
{
    python_object constants = memory_word(&python->memory, code, python->layout.code_names - 8);
    unsigned meaning = 0;
    for (size_t i = 0, count = sequence_length(python, constants); i < count && --*left > 0; i++) {
        python_object inner = sequence_item(python, constants, i);
        if (object_is(python, inner, "code"))
            meaning |= names_read(python, inner, left) | inner_names_read(python, inner, left);
    }
    return meaning;
}

static const python_code *code_get(python_runtime *python, code_cache *codes, python_object address)
{
    python_code *code = map_get(&codes->by_address, address);
    if (code)
        return code;
    char name[256], file[PATH_MAX];
    if (codes->bytes > MAX_CACHED_BYTES || !object_is(python, address, "code") ||
        !str_read(python, PYTHON_WORD(python, address, code_name), name, sizeof name) ||
        !str_read(python, PYTHON_WORD(python, address, code_file), file, sizeof file) || !(code = malloc(sizeof *code)))
        return NULL;
    *code = (python_code){.address = address, .name = strdup(name), .file = strdup(file)};
    code->lines.first_line = PYTHON_INT(python, address, code_first_line);
    code->lines.bytes =
        bytes_read(python, PYTHON_WORD(python, address, code_lines), MAX_LINE_TABLE_BYTES, &code->lines.size);
    code->names = names_read(python, address, &(int){MAX_NAMES});
    if (!strstr(file, "/lib/python") && !strstr(file, "-packages/") && !strstr(file, "<frozen "))
        code->inner_names = inner_names_read(python, address, &(int){MAX_INNER_NAMES});
    else /* every forked worker has multiprocessing's Popen on its stack */
        code->names &= ~(unsigned)(NAMES_PROGRAM | NAMES_RUN);
    codes->bytes += sizeof *code + strlen(name) + strlen(file) + code->lines.size;
    if (code->name && code->file && map_put(&codes->by_address, address, code))
        return code;
    code_free(code);
    return NULL;
}

python_object frame_slot(python_runtime *python, uint64_t slot)
{
    /* From 3.14 on the low bits are tags, and both are set in a number that is no object. */
    uint64_t word = memory_word(&python->memory, slot, 0);
    return (word & 3) == 3 ? 0 : word & ~UINT64_C(3);
}

static int64_t instruction_read(python_runtime *python, uint64_t frame, python_object code)
{
    const python_layout *layout = &python->layout;
    if (layout->minor < 11) {
        int32_t last = PYTHON_INT(python, frame, frame_instruction);
        return layout->minor == 9 && last > 0 ? last / 2 : last;
    }
    uint64_t first = code + (uint64_t)layout->code_instructions;
    /* Without a GIL, each thread runs a copy of the instructions. The array of copies starts with its length. */
    int64_t copy = layout->frame_code_copy ? PYTHON_INT(python, frame, frame_code_copy) : 0;
    if (copy > 0)
        first = memory_word(&python->memory, PYTHON_WORD(python, code, code_copies), 8 * (copy + 1));
    return (int64_t)(PYTHON_WORD(python, frame, frame_instruction) - first) / 2;
}

bool frame_read(python_runtime *python, code_cache *codes, uint64_t address, python_frame *ret_frame)
{
    const python_code *code =
        address ? code_get(python, codes, frame_slot(python, address + (uint64_t)python->layout.frame_code)) : NULL;
    if (!code)
        return false;
    int64_t instruction = instruction_read(python, address, code->address);
    python->memory.budget -= (int64_t)code->lines.size / 32; /* going through the table takes time too */
    *ret_frame =
        (python_frame){address, code, instruction, line_table_find(&code->lines, python->layout.minor, instruction)};
    return true;
}

/* Python's own tracebacks leave out a frame that has not reached its first line. */
static bool has_started(python_runtime *python, const python_frame *frame)
{
    return python->layout.minor < 11 || PYTHON_BYTE(python, frame->address, frame_owner) == OWNED_BY_GENERATOR ||
           frame->instruction >= PYTHON_INT(python, frame->code->address, code_first_traceable);
}

/* Up to 3.10 a frame is an object. One that has returned waits in a list for its next use, with no references, and
 * with a link that leads along that list. */
static bool has_returned(python_runtime *python, uint64_t frame)
{
    return python->layout.minor < 11 && memory_word(&python->memory, frame, 0) == 0;
}

/* Links that were read at different moments can form a circle, which would pass for a very deep stack. */
static void circle_cut(python_stack *stack)
{
    size_t first = 0;
    while (stack->frames.items[first].address != stack->frames.items[stack->frames.count - 1].address)
        first++;
    stack->frames.count = first + 1;
}

python_stack stack_read(python_runtime *python, code_cache *codes, uint64_t thread_state)
{
    int minor = python->layout.minor;
    uint64_t address = PYTHON_WORD(python, thread_state, thread_frame);
    if (minor == 11 || minor == 12)
        address = PYTHON_WORD(python, address, cframe_frame);
    python_stack stack = {0};
    for (int steps = 0; address && steps < 3 * PYTHON_MAX_FRAMES; steps++) {
        python_frame frame;
        if (minor < 12 || PYTHON_BYTE(python, address, frame_owner) < OWNED_BY_INTERPRETER) {
            if (stack.frames.count == PYTHON_MAX_FRAMES || has_returned(python, address) ||
                !frame_read(python, codes, address, &frame) ||
                (has_started(python, &frame) && !vector_append(&stack.frames, frame)))
                break;
        }
        address = PYTHON_WORD(python, address, frame_previous);
    }
    if (stack.frames.count == PYTHON_MAX_FRAMES)
        circle_cut(&stack);
    stack.complete = !address && python->memory.budget > 0;
    return stack;
}

bool frame_is(const python_frame *frame, const char *file, const char *function)
{
    if (function && strcmp(frame->code->name, function) != 0)
        return false;
    const char *path = frame->code->file;
    size_t length = strlen(path), wanted = strlen(file);
    return length >= wanted && strcmp(path + length - wanted, file) == 0 &&
           (length == wanted || path[length - wanted - 1] == '/');
}

const python_frame *stack_find(const python_stack *stack, const char *file, const char *function)
{
    VECTOR_FOREACH (frame, &stack->frames)
        if (frame_is(frame, file, function))
            return frame;
    return NULL;
}

uint64_t frame_value_stack(python_runtime *python, const python_frame *frame)
{
    if (python->layout.minor < 11)
        return PYTHON_WORD(python, frame->address, frame_stack);
    size_t locals = sequence_length(python, PYTHON_WORD(python, frame->code->address, code_local_names));
    return frame->address + (uint64_t)python->layout.frame_locals + 8 * locals;
}

bool is_generator(python_runtime *python, python_object object)
{
    python_name type = object_type_name(python, object);
    return !strcmp(type.text, "coroutine") || !strcmp(type.text, "generator") || !strcmp(type.text, "async_generator");
}

uint64_t parked_frame(python_runtime *python, python_object generator)
{
    const python_layout *layout = &python->layout;
    if (!is_generator(python, generator))
        return 0;
    if (layout->minor >= 11) {
        bool parked = (int8_t)PYTHON_BYTE(python, generator, generator_state) < layout->generator_executing;
        return parked ? generator + (uint64_t)layout->generator_frame : 0;
    }
    uint64_t frame = PYTHON_WORD(python, generator, generator_frame);
    int8_t state = (int8_t)PYTHON_BYTE(python, frame, frame_state);
    return (layout->minor == 9 ? state == 0 : state < 0) ? frame : 0;
}

bool code_mentions(python_runtime *python, const python_code *code, const char *name)
{
    python_object names = PYTHON_WORD(python, code->address, code_names);
    size_t count = sequence_length(python, names);
    for (size_t i = 0; i < count && i < MAX_NAMES; i++)
        if (str_equals(python, sequence_item(python, names, i), name))
            return true;
    return false;
}

size_t frame_local_count(python_runtime *python, const python_frame *frame)
{
    size_t count = frame ? sequence_length(python, PYTHON_WORD(python, frame->code->address, code_local_names)) : 0;
    return count < MAX_LOCALS ? count : MAX_LOCALS;
}

python_object frame_local_name(python_runtime *python, const python_frame *frame, size_t index)
{
    return sequence_item(python, PYTHON_WORD(python, frame->code->address, code_local_names), index);
}

python_object frame_local_at(python_runtime *python, const python_frame *frame, size_t index)
{
    python_object value = frame_slot(python, frame->address + (uint64_t)python->layout.frame_locals + 8 * index);
    return object_is(python, value, "cell") ? object_word(python, value, 0) : value;
}

python_object frame_local(python_runtime *python, const python_frame *frame, const char *name)
{
    size_t count = frame_local_count(python, frame);
    for (size_t i = 0; i < count; i++)
        if (str_equals(python, frame_local_name(python, frame, i), name))
            return frame_local_at(python, frame, i);
    return 0;
}
