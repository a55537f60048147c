#include "diagnosis/known_frames.h"

#include "base/array.h"
#include "record/json_fields.h"

#include <fnmatch.h>

#define TORCH "torch.distributed"

/* A row applies if each of its columns that is not NULL does. */
static const struct known_frame {
    const char *module_start; /* of the file name of a native frame's library */
    const char *file_part;    /* anywhere in the source file's path */
    const char *function_start;
    unsigned meaning;
} known_frames[] = {
    {"libc.so", NULL, NULL, FRAME_OF_RUNTIME | FRAME_OF_LIBC},
    {"libc-", NULL, NULL, FRAME_OF_RUNTIME | FRAME_OF_LIBC},
    {"libpthread", NULL, NULL, FRAME_OF_RUNTIME | FRAME_OF_LIBC},
    {"libasan", NULL, NULL, FRAME_OF_RUNTIME | FRAME_OF_LIBC},
    {"libtsan", NULL, NULL, FRAME_OF_RUNTIME | FRAME_OF_LIBC},
    {"ld-", NULL, NULL, FRAME_OF_RUNTIME},
    {"libstdc++", NULL, NULL, FRAME_OF_RUNTIME},
    {"libffi", NULL, NULL, FRAME_OF_RUNTIME},
    {"[vdso", NULL, NULL, FRAME_OF_RUNTIME},
    {"python", NULL, NULL, FRAME_OF_RUNTIME},
    {"libpython", NULL, NULL, FRAME_OF_RUNTIME},
    {"libhangguard", NULL, NULL, FRAME_OF_RUNTIME},
    {NULL, "/usr/include/", NULL, FRAME_OF_RUNTIME},
    {NULL, "/include/c++/", NULL, FRAME_OF_RUNTIME},
    {NULL, "/Modules/", NULL, FRAME_OF_RUNTIME},
    {NULL, "/rustc/", NULL, FRAME_OF_RUNTIME},
    {NULL, "<string>", "getvalue", FRAME_OF_RUNTIME}, /* multiprocessing.Value's */
    {NULL, "<string>", "setvalue", FRAME_OF_RUNTIME},
    {NULL, "<frozen ", NULL, FRAME_OF_RUNTIME},
    {NULL, "/lib/python", NULL, FRAME_OF_RUNTIME},
    {NULL, "/lib64/python", NULL, FRAME_OF_RUNTIME},
    {NULL, "-packages/", NULL, FRAME_OF_PACKAGE},
    {NULL, ".c", "__pyx_", FRAME_OF_PACKAGE}, /* a line of the C or C++ that Cython wrote */

    {NULL, "/_pytest/", NULL, FRAME_OF_LAUNCHER},
    {NULL, "/execnet/gateway_base.py", NULL, FRAME_OF_LAUNCHER},
    {NULL, "/_pytest/python.py", "pytest_pyfunc_call", FRAME_CALLS_TEST},
    {NULL, "/_pytest/fixtures.py", "call_fixture_func", FRAME_CALLS_TEST},
    {NULL, "/_pytest/fixtures.py", "_teardown_yield_fixture", FRAME_CALLS_TEST},
    {NULL, "/unittest/case.py", "_callTestMethod", FRAME_CALLS_TEST},
    {NULL, "/multiprocessing/spawn.py", "spawn_main", FRAME_OF_LAUNCHER},
    {NULL, "/multiprocessing/forkserver.py", "main", FRAME_OF_LAUNCHER},
    {NULL, "/multiprocessing/process.py", "_bootstrap", FRAME_OF_LAUNCHER},

    {"libcuda.so", NULL, NULL, FRAME_OF_RUNTIME | FRAME_OF_CUDA | FRAME_HAS_SERVICES},
    {"libcudart", NULL, NULL, FRAME_OF_RUNTIME},
    {"libnccl", NULL, NULL, FRAME_OF_PACKAGE | FRAME_HAS_SERVICES | FRAME_OF_NCCL | FRAME_STARTS_SERVICES},
    {NULL, NULL, "ncclProxy", FRAME_OF_NCCL | FRAME_STARTS_SERVICES},
    {NULL, NULL, "rasThreadMain", FRAME_OF_NCCL | FRAME_STARTS_SERVICES},
    {"libopenblas", NULL, NULL, FRAME_STARTS_SERVICES},
    {NULL, NULL, "blas_thread_server", FRAME_STARTS_SERVICES},
    {"libmpi", NULL, NULL, FRAME_OF_PACKAGE | FRAME_OF_MPI | FRAME_HAS_SERVICES},
    {"libopen-", NULL, NULL, FRAME_OF_PACKAGE},
    {"mca_", NULL, NULL, FRAME_OF_PACKAGE},
    {NULL, NULL, "c10d::", FRAME_OF_C10D | FRAME_HAS_SERVICES},
    {NULL, "/distributed_c10d.py", NULL, FRAME_OF_C10D | FRAME_HAS_SERVICES},
    {"libsqlite3", NULL, NULL, FRAME_OF_PACKAGE | FRAME_OF_SQLITE},
    {NULL, NULL, "sqlite3", FRAME_OF_PACKAGE | FRAME_OF_SQLITE},
    {"ld-musl", NULL, NULL, FRAME_OF_LIBC},
    {"libgomp", NULL, NULL, FRAME_OF_PACKAGE | FRAME_OF_THREAD_POOL},
    {"libomp", NULL, NULL, FRAME_OF_PACKAGE | FRAME_OF_THREAD_POOL},
    {"libiomp", NULL, NULL, FRAME_OF_PACKAGE | FRAME_OF_THREAD_POOL},

    {"libcuda.so", NULL, NULL, FRAME_POLLS},
    {"libcudart", NULL, NULL, FRAME_POLLS},
    {"libnccl", NULL, NULL, FRAME_POLLS},
    {"libmpi", NULL, NULL, FRAME_POLLS},
    {"libopen-", NULL, NULL, FRAME_POLLS},
    {"mca_", NULL, NULL, FRAME_POLLS},
    {"libevent", NULL, NULL, FRAME_OF_PACKAGE | FRAME_OF_EVENT_LOOP},
    {"libpmix", NULL, NULL, FRAME_POLLS},
    {"libucp", NULL, NULL, FRAME_POLLS},
    {"libucs", NULL, NULL, FRAME_POLLS},
    {"libuct", NULL, NULL, FRAME_POLLS},
    {"libfabric", NULL, NULL, FRAME_POLLS},

    {"libnccl", NULL, NULL, FRAME_HAS_HEARTBEATS},
    {NULL, NULL, "rasThreadMain", FRAME_HAS_HEARTBEATS},
    {NULL, NULL, "c10d::ProcessGroupNCCL::", FRAME_HAS_HEARTBEATS},
    {NULL, "/distributed/elastic/agent/", NULL, FRAME_OF_RANK_AGENT},
    {NULL, "/distributed/elastic/rendezvous/", NULL, FRAME_OF_RANK_AGENT},

    {NULL, "/execnet/gateway_base.py", "_thread_receiver", FRAME_OF_SERVICE},
    {NULL, "/execnet/", NULL, FRAME_AWAITS_SERVICE},
    {NULL, "/xdist/", NULL, FRAME_AWAITS_SERVICE},
    {NULL, "/multiprocessing/managers.py", "serve_forever", FRAME_AWAITS_SHUTDOWN},
    {NULL, "/multiprocessing/resource_sharer.py", "_serve", FRAME_SERVES_ON_DEMAND},
    {"libnanomsg", NULL, "nn_poller_wait", FRAME_OF_SERVICE}, /* in each test of Criterion's */
    {"libnanomsg", NULL, NULL, FRAME_OF_PACKAGE | FRAME_HAS_SERVICES},
    {NULL, "/pytest_rerunfailures.py", "run_server", FRAME_OF_SERVICE},
    {NULL, "/tqdm/_monitor.py", "run", FRAME_OF_SERVICE},

    {NULL, "/threading.py", "_shutdown", FRAME_WAITS_AT_EXIT},
    {NULL, "/multiprocessing/util.py", "_exit_function", FRAME_WAITS_AT_EXIT},
    {NULL, NULL, "Py_FinalizeEx", FRAME_WAITS_AT_EXIT},
    {"libc.so", NULL, "exit", FRAME_WAITS_AT_EXIT},
    {"xargs", NULL, NULL, FRAME_WORKS_AT_EXIT},
};

/* Threads that wake by themselves, and release nothing of the user's. The kernel cuts names to 15 bytes. */
static const struct {
    const char *name_start;
    thread_owner owner;
} known_threads[] = {
    {"hg-", THREAD_OF_SERVICE},
    {"cuda-EvtHandlr", THREAD_OF_DRIVER},
    {"cuda0000", THREAD_OF_DRIVER},
    {"pt_tcpstore", THREAD_OF_SERVICE},
    {"pt_nccl_watchdg", THREAD_OF_SERVICE},
    {"pt_nccl_heartbt", THREAD_OF_SERVICE},
    {"jemalloc_bg_thd", THREAD_OF_SERVICE},
};

static const struct {
    const char *name;     /* a glob pattern; or NULL */
    const char *argument; /* the same, for any one of its arguments */
    process_owner owner;
    const char *label;
} known_processes[] = {
    {"hg-*", NULL, PROCESS_OF_HANGGUARD, "hangguard's own"},
    {"hangguard", NULL, PROCESS_OF_HANGGUARD, "hangguard's own"},
    {"hangguard-insp*", NULL, PROCESS_OF_HANGGUARD, "hangguard's own"},
    {NULL, "from *.resource_tracker import main*", PROCESS_OF_RUNTIME, "Python's resource tracker"},
    {NULL, "*from multiprocessing.forkserver import main*", PROCESS_OF_RUNTIME, "Python's fork server"},
    {"torch_shm_manag", NULL, PROCESS_OF_RUNTIME, "PyTorch's memory manager"},
};

static unsigned frame_meaning_of(const frame *place)
{
    const char *module = path_last_part(place->module);
    unsigned meaning = 0;
    for (const struct known_frame *row = known_frames; row < known_frames + ARRAY_LENGTH(known_frames); row++)
        if ((!row->module_start || text_starts_with(module, row->module_start)) &&
            (!row->function_start || text_starts_with(place->function, row->function_start)) &&
            (!row->file_part || strstr(place->file, row->file_part)))
            meaning |= row->meaning;
    return meaning;
}

/* The few lines that an installer writes to PREFIX/bin, and that call a package in PREFIX/lib. */
static bool is_entry_point(const frame *place, const frame *callee)
{
    enum {
        MAX_LINES = 12
    };
    size_t folder_length = (size_t)(path_last_part(place->file) - place->file), bin_length = strlen("/bin/");
    if (folder_length < bin_length || place->line > MAX_LINES || !(callee->meaning & FRAME_OF_PACKAGE))
        return false;
    size_t prefix_length = folder_length - bin_length;
    return text_starts_with(place->file + prefix_length, "/bin/") &&
           strncmp(place->file, callee->file, prefix_length) == 0 &&
           text_starts_with(callee->file + prefix_length, "/lib");
}

void stack_meanings_set(call_stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        frame *place = &stack->frames[i];
        /* A Manager's proxies get their methods from exec(). */
        bool is_generated =
            i > 0 && ((strcmp(place->file, "<string>") == 0 && strcmp(place[-1].function, "_callmethod") == 0) ||
                      (i + 1 == stack->count && is_entry_point(place, place - 1)));
        stack->meaning |= place->meaning = is_generated ? FRAME_OF_RUNTIME : frame_meaning_of(place);
    }
}

static unsigned stack_meaning_of(const call_stack *stack)
{
    return stack ? stack->meaning : 0;
}

bool stack_polls_in_library(const call_stack *stack)
{
    FRAME_FOREACH (each, stack)
        if (each->meaning & FRAME_POLLS || !(each->meaning & (FRAME_OF_RUNTIME | FRAME_OF_EVENT_LOOP)))
            return each->meaning & FRAME_POLLS;
    return false;
}

unsigned thread_meaning_of(const seen_thread *thread)
{
    return stack_meaning_of(thread->native_stack) | stack_meaning_of(thread->python_stack);
}

bool thread_awaits_runner(const seen_thread *thread)
{
    /* A runner's frames lie below every test, so only the innermost one outside the standard library counts. */
    FRAME_FOREACH (each, thread->python_stack)
        if (each->meaning & FRAME_OF_PACKAGE || !(each->meaning & FRAME_OF_RUNTIME))
            return each->meaning & FRAME_AWAITS_SERVICE;
    return false;
}

bool thread_may_await_service(const seen_thread *thread)
{
    unsigned meaning = thread_meaning_of(thread);
    return meaning & FRAME_HAS_SERVICES || (meaning & FRAME_STARTS_SERVICES && !(meaning & FRAME_OF_THREAD_POOL)) ||
           thread_awaits_runner(thread);
}

const frame *stack_user_frame(const call_stack *stack, const frame *after)
{
    FRAME_FOREACH (each, stack) {
        if (each->meaning & FRAME_OF_LAUNCHER)
            return NULL;
        if ((!after || each > after) && *each->file && !(each->meaning & (FRAME_OF_RUNTIME | FRAME_OF_PACKAGE)))
            return each;
    }
    return NULL;
}

bool thread_runs_user_code(const seen_thread *thread)
{
    return stack_user_frame(thread->python_stack, NULL) || stack_user_frame(thread->native_stack, NULL);
}

bool thread_is_rank_agent(const seen_thread *thread)
{
    FRAME_FOREACH (each, thread->python_stack)
        if (each->meaning & (FRAME_OF_RANK_AGENT | FRAME_OF_LAUNCHER))
            return each->meaning & FRAME_OF_RANK_AGENT;
    return false;
}

bool thread_is_abandoned(const seen_thread *thread)
{
    return text_starts_with(thread->python_name, "abandoned ");
}

/* A test's file counts wherever it lies, since a project's tests may be installed with it. */
const frame *stack_test_frame(const call_stack *stack)
{
    const frame *outermost = NULL;
    FRAME_FOREACH (each, stack) {
        if (each->meaning & FRAME_CALLS_TEST)
            return outermost;
        bool is_users = !(each->meaning & (FRAME_OF_RUNTIME | FRAME_OF_PACKAGE));
        if (is_users || text_starts_with(path_last_part(each->file), "test_"))
            outermost = each;
    }
    return NULL;
}

static const frame *named_frame_outside_runtime(const call_stack *stack)
{
    FRAME_FOREACH (each, stack) {
        bool is_installed_python = stack->is_python && each->meaning & FRAME_OF_PACKAGE;
        if (each->meaning & FRAME_OF_LAUNCHER)
            return NULL;
        if (*each->function && (is_installed_python || !(each->meaning & (FRAME_OF_RUNTIME | FRAME_OF_PACKAGE))))
            return each;
    }
    return NULL;
}

const frame *thread_place(const seen_thread *thread)
{
    const call_stack *python = thread->python_stack;
    const frame *place = stack_user_frame(python, NULL);
    if (!place)
        place = stack_user_frame(thread->native_stack, NULL);
    if (!place)
        place = named_frame_outside_runtime(python);
    if (!place && python && python->count > 0)
        place = python->frames;
    return place ? place : named_frame_outside_runtime(thread->native_stack);
}

/* A public function that ends in a tail call leaves no frame, but its library does. Each of these libraries has threads
 * of its own that are always in it, so that says something only of the main thread. */
static const char *rank_call_of_frame(const frame *place, bool is_main_thread)
{
    const char *public_name = place->function + text_starts_with(place->function, "PMPI_");
    if (text_starts_with(public_name, "MPI_"))
        return public_name;
    if (place->meaning & FRAME_OF_C10D && (is_main_thread || text_starts_with(place->function, "c10d::Reducer::")))
        return TORCH;
    if (!is_main_thread || !(place->meaning & FRAME_OF_MPI))
        return NULL;
    return strcasestr(place->function, "finalize") ? "MPI_Finalize" : "MPI";
}

rank_call thread_rank_call(const seen_thread *thread)
{
    rank_call call = {0};
    FRAME_FOREACH (each, thread->native_stack) {
        const char *name = rank_call_of_frame(each, thread == thread->process->threads);
        if (name && !(*call.name && strcmp(name, "MPI") == 0))
            snprintf(call.name, sizeof call.name, "%s", name);
    }
    FRAME_FOREACH (each, thread->python_stack) {
        if (!(each->meaning & FRAME_OF_C10D))
            continue;
        call.needs_python_stack |= !*call.name;
        snprintf(call.name, sizeof call.name, TORCH ".%s", each->function);
    }
    return call;
}

bool rank_call_is_torch(const char *name)
{
    return text_starts_with(name, TORCH);
}

const frame *stack_thread_start(const call_stack *stack)
{
    for (size_t i = stack && stack->is_complete ? stack->count : 0; i-- > 0;)
        if (!(stack->frames[i].meaning & FRAME_OF_LIBC))
            return &stack->frames[i];
    return NULL;
}

thread_owner thread_owner_of(const seen_thread *thread)
{
    if (thread->tid == thread->process->pid)
        return THREAD_OF_USER;
    if (thread->is_driver_thread)
        return THREAD_OF_DRIVER;
    for (size_t i = 0; i < ARRAY_LENGTH(known_threads); i++)
        if (text_starts_with(thread->name, known_threads[i].name_start))
            return known_threads[i].owner;
    if (thread_meaning_of(thread) & FRAME_SERVES_ON_DEMAND && text_starts_with(thread->syscall, "accept"))
        return THREAD_OF_SERVICE;
    const frame *start = stack_thread_start(thread->native_stack);
    if (start && start->meaning & FRAME_STARTS_SERVICES)
        return THREAD_OF_SERVICE;
    return thread_meaning_of(thread) & FRAME_OF_SERVICE ? THREAD_OF_SERVICE : THREAD_OF_USER;
}

bool thread_name_is_of_service(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(known_threads); i++)
        if (text_starts_with(name, known_threads[i].name_start))
            return true;
    return false;
}

bool thread_name_may_be_rank_agents(const char *name)
{
    return text_starts_with(name, "pt_elastic");
}

bool process_name_is_hangguards(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(known_processes); i++)
        if (known_processes[i].owner == PROCESS_OF_HANGGUARD && fnmatch(known_processes[i].name, name, 0) == 0)
            return true;
    return false;
}

static bool has_argument(const seen_process *process, const char *pattern)
{
    VECTOR_FOREACH (argument, &process->argv)
        if (fnmatch(pattern, *argument, 0) == 0)
            return true;
    return false;
}

void process_owner_set(seen_process *process)
{
    process->label = "";
    for (size_t i = 0; i < ARRAY_LENGTH(known_processes); i++) {
        const char *name = known_processes[i].name, *argument = known_processes[i].argument;
        /* The workers of a fork server keep its command line. */
        bool is_match = name ? fnmatch(name, process->name, 0) == 0
                             : has_argument(process, argument) && !process->is_forked &&
                                   !(process->parent && has_argument(process->parent, argument));
        if (is_match) {
            process->owner = known_processes[i].owner;
            process->label = known_processes[i].label;
        }
    }
}
