/* What hangguard knows about other people's code: which frames, threads and processes are not the user's, and what it
 * means to be in them. All of that knowledge stands in the tables of known_frames.c. */
#ifndef HANGGUARD_DIAGNOSIS_KNOWN_FRAMES_H
#define HANGGUARD_DIAGNOSIS_KNOWN_FRAMES_H

#include "diagnosis/snapshot.h"

/* Flags: a frame can mean several things. */
typedef enum frame_meaning {
    FRAME_OF_RUNTIME = 1 << 0,  /* libc, the interpreter or its standard library */
    FRAME_OF_PACKAGE = 1 << 1,  /* an installed library */
    FRAME_OF_LAUNCHER = 1 << 2, /* starts a test or a worker; no frame outside it is of interest */
    FRAME_CALLS_TEST = 1 << 3,  /* the next of the user's frames inside it is a test or a fixture */
    FRAME_OF_LIBC = 1 << 4,     /* or of a sanitizer that wraps it */
    FRAME_OF_CUDA = 1 << 5,     /* the driver */
    FRAME_OF_MPI = 1 << 6,
    FRAME_OF_C10D = 1 << 7,          /* torch.distributed */
    FRAME_HAS_SERVICES = 1 << 8,     /* its library has threads of its own, which may end a wait in it */
    FRAME_OF_SERVICE = 1 << 9,       /* the loop of a thread that releases nothing of the user's */
    FRAME_WAITS_AT_EXIT = 1 << 10,   /* the program is done */
    FRAME_OF_THREAD_POOL = 1 << 11,  /* waits for the threads of a native pool */
    FRAME_OF_SQLITE = 1 << 12,       /* sleeps only between two tries at a lock */
    FRAME_HAS_HEARTBEATS = 1 << 13,  /* its process uses TCP all the time, whether or not the job moves */
    FRAME_OF_RANK_AGENT = 1 << 14,   /* starts ranks and watches them */
    FRAME_WORKS_AT_EXIT = 1 << 15,   /* its program always waits for its children in an exit handler */
    FRAME_AWAITS_SHUTDOWN = 1 << 16, /* other threads do its process's work */
    FRAME_POLLS = 1 << 20,           /* its library waits by polling */
    FRAME_OF_EVENT_LOOP = 1 << 21,   /* which such a library may poll through */
    FRAME_OF_NCCL = 1 << 24,
    FRAME_STARTS_SERVICES = 1 << 25,  /* a thread that starts in it runs no code of the user's */
    FRAME_SERVES_ON_DEMAND = 1 << 26, /* its thread releases nothing while it waits for the next client */
    FRAME_AWAITS_SERVICE = 1 << 27,   /* a wait that it makes itself is ended by such a thread */
} frame_meaning;

/* Whether the thread may be waiting for one of the threads that otherwise release nothing. */
bool thread_may_await_service(const seen_thread *thread);

/* Whether it is in pytest-xdist's own code, and so waits for a test to run or for a result. */
bool thread_awaits_runner(const seen_thread *thread);

/* Looks each frame up, and sets its `meaning` and the stack's. */
void stack_meanings_set(call_stack *stack);

/* Whether the innermost frame that is not libc's belongs to MPI, NCCL or the GPU's driver. They count and read clocks
 * while they poll, so only their callers tell whether a thread there gets anywhere. The stack may be NULL. */
bool stack_polls_in_library(const call_stack *stack);

/* Of both its stacks together. */
unsigned thread_meaning_of(const seen_thread *thread);

/* The innermost frame of the user's own code that lies outside `after`, or anywhere if that is NULL. NULL if there is
 * none. A native frame counts only if its line is known. */
const frame *stack_user_frame(const call_stack *stack, const frame *after);

/* The function that a thread was started with. NULL unless the stack is whole. */
const frame *stack_thread_start(const call_stack *stack);

bool thread_runs_user_code(const seen_thread *thread);

/* Whether it runs torchrun's agent, and not a rank that the agent forked. */
bool thread_is_rank_agent(const seen_thread *thread);

/* Whether an earlier hung test left it behind. Our pytest plugin renames such a thread. */
bool thread_is_abandoned(const seen_thread *thread);

/* The test or fixture that pytest is running on this stack, or NULL. */
const frame *stack_test_frame(const call_stack *stack);

/* The frame that best tells a person where the thread is: the user's own if there is one. NULL with no stack. */
const frame *thread_place(const seen_thread *thread);

typedef struct rank_call {
    char name[56];           /* such as "MPI_Allreduce"; "" if the thread waits for no other rank */
    bool needs_python_stack; /* only a Python frame shows it */
} rank_call;

/* The outermost call that waits for other ranks, which is the one that the program made. */
rank_call thread_rank_call(const seen_thread *thread);

/* "torch.distributed", with or without a function after it. */
bool rank_call_is_torch(const char *name);

thread_owner thread_owner_of(const seen_thread *thread);

/* As much as a name alone tells. */
bool thread_name_is_of_service(const char *name);
bool thread_name_may_be_rank_agents(const char *name); /* whatever ran the agent keeps its name afterwards */
bool process_name_is_hangguards(const char *name);

/* Sets `owner` and `label`. Its parent's must be set. */
void process_owner_set(seen_process *process);

#endif
