/* Which frame is the user's, and how a thread is described. */
#include "snapshot_builder.h"

#include "base/array.h"
#include "diagnosis/known_frames.h"
#include "diagnosis/thread_text.h"

TestSuite(wording, .init = snapshot_restart, .fini = snapshot_restart);

#define STANDARD "/usr/lib/python3.12/"
#define INSTALLED "/env/lib/python3.12/site-packages/"

static const char *place_of(const call_stack *stack)
{
    return thread_place(&(seen_thread){.python_stack = stack})->function;
}

Test(wording, the_place_is_the_users_line_then_a_librarys_then_any)
{
    cr_assert_str_eq(place_of(PYTHON(STANDARD "queue.py|get", INSTALLED "loky/a.py|run", "/src/job.py|mine")), "mine");
    cr_assert_str_eq(place_of(PYTHON(STANDARD "queue.py|get", INSTALLED "loky/a.py|run")), "run");
    cr_assert_str_eq(place_of(PYTHON(STANDARD "queue.py|get", STANDARD "threading.py|run")), "get");
}

Test(wording, the_line_that_forked_a_worker_is_not_where_the_worker_is)
{
    cr_assert_str_eq(
        place_of(PYTHON(STANDARD "queue.py|get", STANDARD "multiprocessing/process.py|_bootstrap", "/src/job.py|main")),
        "get");
}

Test(wording, the_script_that_an_installer_wrote_is_not_the_users)
{
    cr_assert_str_eq(place_of(PYTHON(INSTALLED "tool/a.py|run", "/env/bin/tool|<module>")), "run");
    cr_assert_str_eq(place_of(PYTHON(INSTALLED "tool/a.py|run", "/src/bin/mine|<module>")), "<module>");
    cr_assert_str_eq(place_of(PYTHON(INSTALLED "tool/a.py|run", "bin/mine|<module>")), "<module>");
    cr_assert_str_eq(place_of(PYTHON(STANDARD "queue.py|get", "/usr/bin/mine|<module>")), "<module>");
}

Test(wording, an_init_file_goes_with_its_package)
{
    const char *const files[][2] = {{INSTALLED "torch/cuda/__init__.py", "cuda/__init__.py:7"},
                                    {"mine/__init__.py", "mine/__init__.py:7"},
                                    {"/__init__.py", "/__init__.py:7"},
                                    {"__init__.py", "__init__.py:7"},
                                    {"/src/job.py", "job.py:7"}};
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++)
        cr_assert_str_eq(frame_place_text(&(frame){.file = files[i][0], .line = 7, .function = ""}).text, files[i][1]);
}

Test(wording, a_line_that_cython_wrote_is_not_the_users)
{
    frame frames[] = {{.module = "runtime.so", .file = "build/runtime.cpp", .function = "__pyx_f_memcpy"},
                      {.module = "mine.so", .file = "mine.pyx", .function = "__pyx_pf_mine"}};
    call_stack stack = {.frames = frames, .count = 2};
    stack_meanings_set(&stack);
    cr_assert_eq(stack_user_frame(&stack, NULL), &frames[1]);
}

Test(wording, nor_is_one_of_rusts_library_or_of_a_shared_value)
{
    frame frames[] = {
        {.module = "job", .file = "/rustc/5980/library/std/src/sys/sync/mutex/futex.rs", .function = "lock"},
        {.module = "", .file = "<string>", .function = "getvalue"},
        {.module = "", .file = "<string>", .function = "<module>"}};
    call_stack stack = {.frames = frames, .count = 3};
    stack_meanings_set(&stack);
    cr_assert_eq(stack_user_frame(&stack, NULL), &frames[2]);
}

Test(wording, the_agent_of_torchrun_is_not_shown_beside_its_ranks)
{
    process_add(1, 0);
    thread_of(1)->python_stack = PYTHON(INSTALLED "torch/distributed/elastic/agent/server/api.py|_invoke_run");
    process_add(2, 1);
    wait_add(2, RESOURCE(RESOURCE_LOCK, HOLDER(2, 2)));
    const cause *found = cause_now();
    cr_assert(found->threads.count == 1 && found->threads.items[0]->tid == 2);
}

Test(wording, the_test_is_the_outermost_of_the_users_frames_inside_pytest)
{
    const call_stack *stack = PYTHON("/src/lib.py|helper", "/src/test_a.py|test_it",
                                     INSTALLED "_pytest/python.py|pytest_pyfunc_call", "/env/bin/pytest|<module>");
    cr_assert_str_eq(stack_test_frame(stack)->function, "test_it");
    cr_assert_null(stack_test_frame(PYTHON("/src/lib.py|helper")));
}

Test(wording, a_wait_names_the_other_parties_or_else_itself)
{
    process_add(1, 0);
    thread_add(5)->python_name = "Feeder";
    wait_add(1, RESOURCE(RESOURCE_DATA, ABLE(1), EXPECTED(2), EXPECTED(3), EXPECTED(4), EXPECTED(6), EXPECTED(7)));
    wait_add(5, RESOURCE(RESOURCE_LOCK, HOLDER(1, 5)));
    cause_now();
    const snapshot *seen = inquiry_now()->seen;
    cr_assert_str_eq(thread_sentence(seen, thread_of(1)).text, "1 waits for it from 2, 3, 4 and 2 more");
    cr_assert_str_eq(thread_sentence(seen, thread_of(5)).text, "thread Feeder of 1 waits for it held by itself");
}
