#include "support/shortage.h"

#include <stdio.h>
#include <unistd.h>

#define COUNTER "counter"

command_result shortage_run(const char *what, long first, long last, const char *const *argv)
{
    file_write(COUNTER, "");
    cr_assert_eq(truncate(COUNTER, sizeof(long)), 0);
    setenv("SHORTAGE_COUNTER", sandbox_own(realpath(COUNTER, NULL)), 1);
    setenv("SHORTAGE_OF", what, 1);
    setenv("SHORTAGE_FIRST", text_format("%ld", first), 1);
    setenv("SHORTAGE_LAST", text_format("%ld", last), 1);
    sandbox_preload("shortage");
    setenv("ASAN_OPTIONS", "detect_leaks=0:verify_asan_link_order=0", 1);
    command_result result = command_run(argv);
    assert_lacks(result.err, "Sanitizer");
    assert_lacks(result.err, "runtime error");
    return result;
}

long shortage_calls(void)
{
    long calls = 0;
    FILE *counter = fopen(COUNTER, "re");
    cr_assert(counter && fread(&calls, sizeof calls, 1, counter) == 1 && fclose(counter) == 0);
    return calls;
}
