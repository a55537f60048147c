/* Python's frames, and the code objects that they run. */
#ifndef HANGGUARD_INSPECTOR_PYTHON_FRAMES_H
#define HANGGUARD_INSPECTOR_PYTHON_FRAMES_H

#include "base/map.h"
#include "base/vector.h"
#include "inspector/python/line_table.h"
#include "inspector/python/objects.h"

enum {
    PYTHON_MAX_FRAMES = 256
};

/* What code can do, going by the names of the globals and attributes that it uses. */
enum {
    NAMES_ACQUIRE = 1,
    NAMES_ALARM = 2,
    NAMES_KILL = 4,
    NAMES_EXIT = 8,     /* of the whole process, from any thread */
    NAMES_PROGRAM = 16, /* the user's code starts another program */
    NAMES_RUN = 32,     /* as in `from subprocess import run`; it may well mean something else */
};

typedef struct python_code {
    python_object address;
    char *name, *file;
    line_table lines;
    unsigned names;
    unsigned inner_names; /* of the functions that it defines, which may be on no stack; only for the user's code */
} python_code;

typedef struct python_frame {
    uint64_t address;
    const python_code *code;
    int64_t instruction; /* in units of two bytes */
    int line;            /* or -1 */
} python_frame;

typedef struct python_stack {
    VECTOR(python_frame) frames; /* the innermost first */
    bool complete;
} python_stack;

/* Each code object is read once, and kept here for the frames that point to it. */
typedef struct code_cache {
    map by_address;
    size_t bytes;
} code_cache;

void code_cache_free(code_cache *codes);

/* False if there is no frame at that address. */
bool frame_read(python_runtime *python, code_cache *codes, uint64_t address, python_frame *ret_frame);

python_stack stack_read(python_runtime *python, code_cache *codes, uint64_t thread_state);

/* Whether the frame runs `function` of a file whose path ends with a slash and `file`. A NULL `function` is any. */
bool frame_is(const python_frame *frame, const char *file, const char *function);

/* The innermost such frame, or NULL. */
const python_frame *stack_find(const python_stack *stack, const char *file, const char *function);

/* The object in a slot of a frame's variables or value stack. */
python_object frame_slot(python_runtime *python, uint64_t slot);

/* The address of the first slot of its value stack. */
uint64_t frame_value_stack(python_runtime *python, const python_frame *frame);

/* The frame of a generator or coroutine; 0 if that is running or has finished, and for any other object. */
uint64_t parked_frame(python_runtime *python, python_object generator);
bool is_generator(python_runtime *python, python_object object);

/* Whether the code uses a global or an attribute of this name. */
bool code_mentions(python_runtime *python, const python_code *code, const char *name);

/* The local variables of a function's frame. One that is not set is 0, as are all of a NULL frame. */
size_t frame_local_count(python_runtime *python, const python_frame *frame);
python_object frame_local_name(python_runtime *python, const python_frame *frame, size_t index);
python_object frame_local_at(python_runtime *python, const python_frame *frame, size_t index);
python_object frame_local(python_runtime *python, const python_frame *frame, const char *name);

#endif
