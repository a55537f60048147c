/* One screen: the cause, the threads that matter with the user's own lines, who died, and what to try. */
#include "diagnosis/render.h"

#include "diagnosis/diagnose.h"
#include "diagnosis/gpu_text.h"
#include "diagnosis/known_frames.h"
#include "diagnosis/shown_threads.h"
#include "diagnosis/thread_text.h"
#include "record/json_fields.h"
#include "text/memstream.h"

enum {
    MAX_ROWS = 13,
    MAX_TASK_ROWS = 5,
    MAX_DEATHS = 3,
    MAX_CALLERS = 3,
    /* A longer cell pushes the rest of its own row along, and no other. */
    MAX_COLUMN_WIDTH = 80,
    COLUMN_COUNT = 3,
};

typedef struct row {
    short_text cells[COLUMN_COUNT]; /* who, what it does, and where */
    const char *source;
} row;

typedef struct screen {
    const json_t *fields, *cause;
    snapshot seen;
    row rows[MAX_ROWS];
    size_t row_count;
    size_t lines_spare; /* for further frames, once each thread has its row */
} screen;

static void row_add(screen *view, const char *who, const char *doing, const frame *place)
{
    row *added = &view->rows[view->row_count++];
    *added = (row){.cells[2] = frame_place_text(place), .source = frame_source_line(view->fields, place)};
    short_text_add(&added->cells[0], "%s", who);
    short_text_add(&added->cells[1], "%s", doing);
}

static void frame_row_add(screen *view, const char *how, const frame *place, const frame *shown)
{
    if (place && place != shown && view->lines_spare > 0) {
        view->lines_spare--;
        row_add(view, "", how, place);
    }
}

static const frame *interrupted_frame(const call_stack *stack)
{
    FRAME_FOREACH (each, stack)
        if (each->is_interrupted && each > stack->frames)
            return stack_user_frame(stack, each - 1);
    return NULL;
}

/* A thread that is inside its asyncio loop only waits for the tasks. */
static void task_rows_add(screen *view, const seen_thread *thread)
{
    const size_t most = view->row_count + MAX_TASK_ROWS;
    const frame *last = NULL;
    VECTOR_FOREACH (task, &thread->tasks) {
        const seen_task *end = thread->tasks.items + thread->tasks.count;
        const frame *place = stack_user_frame(task->stack, NULL);
        size_t alike = 0;
        for (const seen_task *next = task + 1; next < end && stack_user_frame(next->stack, NULL) == place; next++)
            alike++;
        short_text how = {""};
        short_text_add(&how, "  task %.32s", task->name);
        if (alike > 0)
            short_text_add(&how, " +%zu", alike);
        short_text_add(&how, " awaits");
        if (view->row_count < most)
            frame_row_add(view, how.text, place, last);
        last = place;
    }
}

/* The other lines of the user's that belong to the story. */
static void further_frames_add(screen *view, const seen_thread *thread, const frame *place)
{
    const call_stack *python = thread->python_stack, *native = thread->native_stack;
    frame earlier;
    const frame *holding = thread_holding_frame(&view->seen, thread, &earlier),
                *interrupted = interrupted_frame(native);
    const frame *test = stack_test_frame(python), *last = place;
    bool is_subject = thread->tid == integer_at(view->cause, "subject");
    /* A wait in that module already goes by its Python name. */
    if (is_subject && python && python->count > 0 && !strstr(python->frames->file, "/threading.py"))
        frame_row_add(view, "  inside", python->frames, place);
    if (python)
        frame_row_add(view, "  in native code at", stack_user_frame(native, NULL), place);
    frame_row_add(view, "  in a signal handler that interrupted", interrupted, place);
    frame_row_add(view, "  holds a lock that it took at", holding, place);

    const resource *awaited = thread_resource(&view->seen, thread);
    const party *holder = awaited ? resource_party(awaited, PARTY_HOLDER) : NULL;
    bool waits_for_itself = holder && (holder->tid ? holder->tid == thread->tid : holder->pid == thread->process->pid);
    bool wants_callers =
        waits_for_itself ? !holding && !interrupted : is_subject && text_at_is(view->cause, "mechanism", "unknown");
    const call_stack *own = stack_user_frame(python, NULL) ? python : native;
    for (int i = 0;
         wants_callers && i < MAX_CALLERS && stack_user_frame(own, NULL) && (last = stack_user_frame(own, last)); i++)
        frame_row_add(view, "  called from", last, test);
    frame_row_add(view, "  in the test", test, place);
    if (thread->wait)
        task_rows_add(view, thread);
}

/* Returns how many threads are left out. */
static size_t thread_rows_add(screen *view, const shown_threads *threads)
{
    size_t wanted = 0, shown = 0;
    VECTOR_FOREACH (each, threads)
        wanted += each->shown_as == each;
    view->lines_spare = wanted < MAX_ROWS - 3 ? MAX_ROWS - wanted : 3;
    size_t rows_left = MAX_ROWS - view->lines_spare;
    VECTOR_FOREACH (each, threads) {
        const seen_thread *thread = each->thread;
        if (each->shown_as != each || rows_left == 0)
            continue;
        short_text doing = thread_doing_text(&view->seen, thread);
        if (thread->process->is_odd && text_at_is(view->cause, "mechanism", "unknown"))
            short_text_add(&doing, ", unlike its peers");
        row_add(view, thread_who_text(thread, each->alike).text, doing.text, thread_place(thread));
        further_frames_add(view, thread, thread_place(thread));
        shown += each->alike;
        rows_left--;
    }
    return threads->count - shown;
}

static void rows_print(FILE *out, const screen *view)
{
    int widths[COLUMN_COUNT] = {0};
    for (const row *each = view->rows; each < view->rows + view->row_count; each++)
        for (int column = 0; column < COLUMN_COUNT; column++) {
            int length = (int)strlen(each->cells[column].text);
            widths[column] = length > widths[column] && length <= MAX_COLUMN_WIDTH ? length : widths[column];
        }
    for (const row *each = view->rows; each < view->rows + view->row_count; each++) {
        const char *place = each->cells[2].text;
        line_print(out, "    %-*.100s  %-*.200s%s%-*.100s%s%.100s", widths[0], each->cells[0].text,
                   *place ? widths[1] : 0, each->cells[1].text, *place ? "  " : "", *each->source ? widths[2] : 0,
                   place, *each->source ? "  " : "", each->source);
    }
}

static void threads_print(FILE *out, screen *view)
{
    AUTO_VECTOR shown_threads threads = shown_threads_of(&view->seen, view->cause);
    size_t left_out = thread_rows_add(view, &threads);
    rows_print(out, view);
    if (left_out > 0)
        line_print(out, "    and %zu more", left_out);
}

static bool was_like_a_live_process(const snapshot *seen, const seen_death *death)
{
    VECTOR_FOREACH (process, &seen->processes)
        if (hash_name(HASH_START, process->name) == hash_name(HASH_START, death->name))
            return true;
    return seen->processes.count == 0;
}

/* Culprits first, then failures. Every job runs small programs that end, and some of those fail harmlessly, so they
 * are of interest only where no mechanism is known. */
static int death_interest(const screen *view, const seen_death *death)
{
    if (integers_include(json_object_get(view->cause, "culprits"), death->pid))
        return 3;
    const char *mechanism = text_at(view->cause, "mechanism");
    bool is_unexplained = !*mechanism || strcmp(mechanism, "unknown") == 0;
    bool was_peer = was_like_a_live_process(&view->seen, death);
    if (death->was_ended_by_us)
        return 0;
    if (death_is_failure(death))
        return *death->signal || was_peer || is_unexplained ? 2 : 0;
    return was_peer && is_unexplained;
}

static void deaths_print(FILE *out, const screen *view)
{
    size_t count = 0, shown = 0;
    VECTOR_FOREACH (death, &view->seen.deaths)
        count += death_interest(view, death) > 0;
    for (int interest = 3; interest > 0; interest--) {
        for (size_t i = view->seen.deaths.count; i-- > 0 && shown < MAX_DEATHS;) {
            const seen_death *death = &view->seen.deaths.items[i];
            if (death_interest(view, death) != interest)
                continue;
            short_text words = death_text(death);
            if (death->ended_ago_s >= 0)
                short_text_add(&words, ", %.1fs ago", death->ended_ago_s);
            if (++shown == MAX_DEATHS && shown < count)
                short_text_add(&words, "; and %zu more", count - shown);
            line_print(out, "  earlier: %s", words.text);
        }
    }
}

static void gaps_print(FILE *out, const screen *view)
{
    const snapshot *seen = &view->seen;
    if (*seen->evidence_error && !strstr(text_at(view->cause, "text"), seen->evidence_error))
        line_print(out, "  evidence is incomplete: %s", seen->evidence_error);
    if (*seen->ptrace_hint)
        line_print(out, "  stacks are missing: %s", seen->ptrace_hint);
    VECTOR_FOREACH (process, &seen->processes) {
        if (*process->python_error) {
            line_print(out, "  no Python stack of %d: %s", process->pid, process->python_error);
            return;
        }
    }
}

static void body_write(FILE *out, const void *fields)
{
    screen view = {.fields = fields, .cause = json_object_get(fields, "cause")};
    line_print(out, "  likely cause: %s", text_at(view.cause, "text"));
    if (snapshot_read(fields, &view.seen)) {
        threads_print(out, &view);
        deaths_print(out, &view);
        gpu_lines_print(out, &view.seen);
        gaps_print(out, &view);
    }
    bool is_deadlock = text_starts_with(text_at(view.cause, "text"), DEADLOCK_PREFIX);
    if (*text_at(view.cause, "doubt"))
        line_print(out, "  not proven%s: %s", is_deadlock ? " for the whole job" : "", text_at(view.cause, "doubt"));
    if (*text_at(view.cause, "advice"))
        line_print(out, "  try: %s", text_at(view.cause, "advice"));
    snapshot_free(&view.seen);
}

char *hang_render_body(const json_t *fields)
{
    return memstream_build(body_write, fields);
}
