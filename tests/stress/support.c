#include "stress/support.h"

#include <stdio.h>
#include <stdlib.h>

/* Some runs start hundreds of processes. */
#define RUN_LIMIT_S 120

command stress_start(const char *const *argv)
{
    remove(REPORT);
    return command_start(argv);
}

stress_result stress_finish(command running)
{
    command_result ended = command_finish_within(running, RUN_LIMIT_S);
    assert_nothing_left();
    assert_lacks(ended.err, "cuda double:");
    assert_lacks(ended.err, "Sanitizer");
    assert_lacks(ended.err, "runtime error");
    stress_result result = {ended.status, ended.out, ended.err, records_read(REPORT)};
    records_summary(result.records, text_format("{'exit_status': %d, 'survivors': 0}", ended.status));
    return result;
}

void double_use(const char *quirks)
{
    setenv("LD_LIBRARY_PATH", text_format("%s/tests/doubles/cuda", getenv("BUILD")), 1);
    setenv("CUDA_DOUBLE_QUIRKS", quirks, 1);
    unsetenv("CUDA_LAUNCH_BLOCKING");
}
