/* Each thread goes through two phases: looks at its registers, and then copies of the pages that those point to. A
 * step is taken only when the thread has run since the last one, and none waits, so a crowded machine costs the time of
 * its slowest thread and not the sum. */
#include "inspector/motion/motion.h"

#include "diagnosis/known_frames.h"
#include "inspector/access/send.h"
#include "inspector/access/thread_access.h"
#include "inspector/motion/python_loop.h"

#include <string.h>

#define SAMPLE_PERIOD (MILLISECOND / 20)
/* A thread that yields on a crowded machine runs for microseconds at a time. This is the kernel's least. */
#define YIELDER_SAMPLE_PERIOD (MILLISECOND / 100)

enum {
    MAX_WATCHED_THREADS = 256,
    SAMPLE_COUNT = 160,
    STOP_COUNT = 24,
    MIN_ROUNDS = 8,
    RED_ZONE = 128, /* below the stack pointer, where a leaf function may keep its variables */
    STEP_INTERVAL_US = 2000,
};

typedef enum phase {
    PHASE_REGISTERS,
    PHASE_DIGEST, /* in place of the registers, where they cannot be seen */
    PHASE_PAGES,
    PHASE_CALLERS, /* the only one for a thread that polls in a library */
    PHASE_DONE,
} phase;

typedef struct watched_thread {
    const target *process;
    thread_sample *thread;
    phase phase;
    nanos cpu; /* at the last step */
    sampler samples;
    unsigned misses; /* tries at a stop that gave no look, as when the last stop was not over yet */
    register_history registers;
    register_pattern pattern;
    memory_digest digest;
    page_history pages;
    map states; /* the hashes of the rounds */
    spin_state lasting;
    python_loop python;
    bool is_python;
    bool yields; /* probably */
} watched_thread;

/* Such a loop may be waiting for a time, and time() changes too rarely to show in the registers. */
static bool reads_clock(const watched_thread *self)
{
    VECTOR_FOREACH (look, &self->registers) {
        const mapping *code = maps_find(&self->process->space, look->pc);
        if (code && strcmp(code->path, "[vdso]") == 0)
            return true;
    }
    return false;
}

static void conclude(watched_thread *self, motion found)
{
    self->phase = PHASE_DONE;
    if (found == MOTION_UNKNOWN)
        return;
    bool may_last = found == MOTION_SPINS && !reads_clock(self);
    spin_evidence *spin = found == MOTION_SPINS ? malloc(sizeof *spin) : NULL;
    if (spin) {
        *spin = (spin_evidence){self->registers, self->python.moves > 0};
        self->registers = (register_history){0};
        self->thread->spin = spin;
    }
    send_thread(self->process->id.pid, self->thread->stat.id.pid,
                json_pack("{ss so*}", "motion", found == MOTION_SPINS ? "spins" : "computes", "spin_state",
                          may_last ? spin_state_to_json(&self->lasting) : NULL));
}

static bool has_run(watched_thread *self)
{
    /* A stop takes some of the thread's CPU time too, in which none of its own code runs. */
    nanos least = self->phase == PHASE_REGISTERS && !self->samples.ring && !self->yields ? 4 * SAMPLE_PERIOD : 0;
    nanos cpu = thread_cpu_time(self->process->id.pid, self->thread->stat.id.pid);
    if (cpu <= self->cpu + least)
        return false;
    self->cpu = cpu;
    return true;
}

static bool stopped_look_take(watched_thread *self, int memory)
{
    uint64_t stack[HISTORY_STACK_WORDS] = {0};
    running_state seen = {.stack = stack, .stack_size = sizeof stack};
    pid_t tid = self->thread->stat.id.pid;
    blocked_call call;
    if (thread_access_syscall(self->process->id, tid, &call) != -EBUSY)
        return false; /* it sleeps now, in a call that a stop might cut short */
    AUTO_CLOSE int hold = thread_access_hold(self->process->id, tid, &seen.values);
    if (hold < 0 || pread(memory, stack, sizeof stack, (off_t)seen.values.values[REGISTER_SP]) < 0)
        return false;
    seen.is_in_kernel = thread_access_syscall(self->process->id, tid, &call) != 0 || call.number >= 0;
    history_append(&self->registers, &seen);
    return true;
}

/* Returns whether more looks are to come. */
static bool looks_take(watched_thread *self, int memory)
{
    if (!self->samples.ring)
        return !self->process->never_stops && (stopped_look_take(self, memory) || ++self->misses < STOP_COUNT) &&
               self->registers.count < STOP_COUNT;
    for (running_state seen; sampler_next(&self->samples, &seen);)
        history_append(&self->registers, &seen);
    return self->registers.count < SAMPLE_COUNT;
}

static void registers_judge(watched_thread *self, int memory)
{
    const target *process = self->process;
    bool has_few_looks = self->registers.count <= STOP_COUNT;
    sampler_close(&self->samples);
    self->pattern = history_pattern(&self->registers, memory);
    self->is_python = python_loop_open(&self->python, process->python, &process->space, self->thread->stat.id.pid);
    /* An interpreter has more values than a few looks can come to know. */
    if (self->is_python && has_few_looks && self->pattern != REGISTERS_REPEAT) {
        self->pattern = REGISTERS_VARY;
        self->phase = PHASE_DIGEST;
        if (!memory_digest_take(process->id.pid, self->thread->stat.id.pid, memory, &process->space, &self->digest))
            conclude(self, MOTION_UNKNOWN);
    } else if (self->pattern == REGISTERS_ADVANCE || self->pattern == REGISTERS_UNKNOWN) {
        conclude(self, self->pattern == REGISTERS_ADVANCE ? MOTION_COMPUTES : MOTION_UNKNOWN);
    } else {
        AUTO_VECTOR address_list addresses = {0};
        history_addresses_append(&self->registers, memory, &process->space, CODE_OF_WINDOW, &addresses);
        VECTOR_FOREACH (address, &addresses)
            pages_add(&self->pages, *address);
        if (self->pattern != REGISTERS_VARY)
            spin_state_add_registers(&self->lasting, &self->registers, memory, &process->space);
        self->phase = PHASE_PAGES;
    }
    has_run(self);
}

static const mapping *stack_of(const watched_thread *self)
{
    const register_history *looks = &self->registers;
    return maps_find(&self->process->space, looks->count ? looks->items[0].words[REGISTER_SP] : self->thread->call.sp);
}

static size_t advancing_word_count(watched_thread *self, int memory)
{
    AUTO_VECTOR address_list words = {0};
    pages_advancing_words(&self->pages, &words);
    if (self->is_python && self->pages.rounds == PAGE_ROUNDS)
        python_counters_remove(&self->python, memory, &self->pages, &words);
    /* A count of tries may be on the stack, and an interpreter leaves copies of its own counters there. */
    const mapping *ignored = self->pattern == REGISTERS_COUNT_TRIES || self->python.moves > 0 ? stack_of(self) : NULL;
    size_t count = 0;
    VECTOR_FOREACH (address, &words)
        count += !ignored || maps_find(&self->process->space, *address) != ignored;
    return count;
}

static uint64_t highest_stack_pointer(const register_history *looks)
{
    uint64_t highest = 0;
    VECTOR_FOREACH (look, looks)
        highest = look->words[REGISTER_SP] > highest ? look->words[REGISTER_SP] : highest;
    return highest;
}

/* Whether it is still in the same call, only a later look can tell. */
static void callers_report(watched_thread *self, int memory)
{
    pid_t tid = self->thread->stat.id.pid;
    spin_state_add_stack(&self->lasting, memory, self->thread->library_return);
    spin_state_add_caller(&self->lasting, self->thread->caller_registers);
    if (python_loop_open(&self->python, self->process->python, &self->process->space, tid))
        python_loop_round_take(&self->python, memory, &self->lasting);
    send_thread(self->process->id.pid, tid, json_pack("{so}", "spin_state", spin_state_to_json(&self->lasting)));
    self->phase = PHASE_DONE;
}

static void round_take(watched_thread *self, int memory)
{
    pages_round_take(&self->pages, memory);
    bool registers_spin = self->pattern == REGISTERS_REPEAT || self->pattern == REGISTERS_COUNT_TRIES;
    hash state = self->is_python ? python_loop_round_take(&self->python, memory, &self->lasting)
                                 : pages_hash(&self->pages, registers_spin ? stack_of(self) : NULL);
    map_put(&self->states, state, self);
    if (registers_spin && !self->is_python)
        spin_state_add_stack(&self->lasting, memory, highest_stack_pointer(&self->registers) - RED_ZONE);
    size_t rounds = self->pages.rounds;
    if (rounds < PAGE_ROUNDS && !(registers_spin && !self->is_python && rounds >= MIN_ROUNDS))
        return;
    bool advances = advancing_word_count(self, memory) > 0;
    bool repeats = self->states.count * 2 <= rounds;
    bool interpreter_spins = self->pattern == REGISTERS_VARY && self->python.moves > 1;
    if (!advances && repeats && !self->pages.is_partial && (registers_spin || interpreter_spins))
        conclude(self, MOTION_SPINS);
    else if (rounds == PAGE_ROUNDS)
        /* Where the registers repeat, it may be another thread that changes those pages. */
        conclude(self, (advances || !repeats) && !(registers_spin && self->process->second.thread_count > 1)
                           ? MOTION_COMPUTES
                           : MOTION_UNKNOWN);
}

static void step(watched_thread *self, bool is_late)
{
    bool is_overdue = is_late && self->phase == PHASE_REGISTERS;
    if (!has_run(self) && !is_overdue)
        return;
    /* Opened each time, since there may be more processes than descriptors. */
    AUTO_CLOSE int memory = thread_access_memory(self->process->id, self->thread->stat.id.pid);
    if (memory < 0) {
        conclude(self, MOTION_UNKNOWN);
    } else if (self->phase == PHASE_CALLERS) {
        callers_report(self, memory);
    } else if (self->phase == PHASE_PAGES) {
        round_take(self, memory);
    } else if (self->phase == PHASE_DIGEST) {
        pages_add_changed(&self->pages, memory, &self->digest);
        self->phase = PHASE_PAGES;
    } else if (!looks_take(self, memory) || is_overdue) {
        registers_judge(self, memory);
    }
}

static void watch_start(watched_thread *self)
{
    const thread_sample *thread = self->thread;
    if (thread->library_return) {
        self->phase = PHASE_CALLERS;
        return;
    }
    self->yields = thread->preemptions > 0 && thread->cpu / thread->preemptions < 10 * SAMPLE_PERIOD;
    sampler_open(thread->stat.id.pid, self->yields ? YIELDER_SAMPLE_PERIOD : SAMPLE_PERIOD, SAMPLE_COUNT,
                 HISTORY_STACK_WORDS * sizeof(uint64_t), &self->samples);
}

static void watch_free(watched_thread *self)
{
    sampler_close(&self->samples);
    vector_free(&self->registers);
    vector_free(&self->digest.pages);
    pages_free(&self->pages);
    map_free(&self->states);
    python_loop_close(&self->python);
}

/* The counters of a library's polling loop would pass for computing. */
static bool may_poll_in_library(const target *process, const thread_sample *thread)
{
    return thread->native_stack ? stack_polls_in_library(thread->native_stack)
                                : maps_have_code(&process->space, "libcuda.so");
}

void motions_report(target *const *processes, size_t count, nanos deadline)
{
    AUTO_VECTOR VECTOR(watched_thread) all = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; processes[i]->has_native_stacks && j < processes[i]->second.thread_count; j++) {
            thread_sample *thread = &processes[i]->second.threads[j];
            if (thread->busy && (thread->library_return || !may_poll_in_library(processes[i], thread)) &&
                all.count < MAX_WATCHED_THREADS)
                vector_append(&all, (watched_thread){.process = processes[i], .thread = thread});
        }
    }
    VECTOR_FOREACH (each, &all)
        watch_start(each);
    nanos started = clock_now();
    for (size_t left = all.count; left > 0 && clock_now() < deadline; usleep(STEP_INTERVAL_US)) {
        VECTOR_FOREACH (each, &all) {
            if (each->phase == PHASE_DONE || clock_now() >= deadline)
                continue;
            step(each, clock_now() - started > (deadline - started) / 2);
            left -= each->phase == PHASE_DONE;
        }
    }
    VECTOR_FOREACH (each, &all)
        watch_free(each);
}
