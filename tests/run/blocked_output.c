/* Deadlines hold and the wrapper returns, whatever becomes of what it writes; and reports stay readable. */
#include "run/guarded.h"

#include <fcntl.h>
#include <sys/stat.h>

SANDBOXED_SUITE(blocked_output);

/* A FIFO that is full, and whose reader, the test, never reads. */
static void make_full_fifo(const char *path)
{
    cr_assert_eq(mkfifo(path, 0666), 0);
    int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    while (write(fd, "filling", 7) > 0) {
    }
    while (write(fd, ".", 1) > 0) {
    }
}

Test(blocked_output, nobody_reads_standard_error)
{
    make_full_fifo("full");
    assert_status(shell_run("hangguard run --timeout 0.3 --report " REPORT " sh -c 'setsid sleep 99 & wait' 2>full"),
                  124);
    assert_nothing_left();
    records_summary(report(), "{'outcome': 'timed_out'}");
    assert_status(shell_run("hangguard run --timeout abc true 2>full"), 125);
}

Test(blocked_output, the_reader_of_standard_error_has_left)
{
    command_result result = shell_run("{ hangguard run --timeout 0.5 sleep 99 2>&1; echo $? >status; } | true");
    assert_status(result, 0);
    cr_assert_str_eq(file_read("status"), "124\n");
}

Test(blocked_output, a_report_that_blocks_is_lost_and_says_so)
{
    make_full_fifo("full");
    command_result result = command_run(ARGV("hangguard", "run", "--report", "full", "true"));
    assert_status(result, 125);
    assert_contains(result.err, "cannot write full: it takes no more data");
    assert_status(command_run(ARGV("hangguard", "run", "--report", "full", "--timeout", "0.2", "sleep", "99")), 124);
    assert_nothing_left();
}

Test(blocked_output, a_full_disk_fails_a_pass_but_hides_no_failure)
{
    command_result result = command_run(ARGV("hangguard", "run", "--report", "/dev/full", "true"));
    assert_status(result, 125);
    cr_assert_str_eq(result.err, "hangguard: cannot write /dev/full: No space left on device\n");
    assert_status(command_run(ARGV("hangguard", "run", "--report", "/dev/full", "sh", "-c", "exit 3")), 3);
    assert_status(command_run(ARGV("hangguard", "run", "--report", "/dev/full", "--timeout", "0.2", "sleep", "9")),
                  124);
}

Test(blocked_output, a_record_that_only_partly_fits_is_taken_back)
{
    assert_status(shell_run("ulimit -f 1; hangguard run --report " REPORT " true"), 125);
    records_only(report(), "{'event': 'start'}");
}

Test(blocked_output, a_line_that_a_killed_writer_cut_does_not_swallow_the_next)
{
    file_write("cut", "{\"schema\":1,\"ev");
    assert_status(shell_run("hangguard run --report cut true && tail -n +2 cut >" REPORT), 0);
    cr_assert_eq(json_array_size(report()), 3);
}

Test(blocked_output, several_writers_share_a_report_in_a_folder_that_is_made)
{
    assert_status(shell_run("for i in $(seq 20); do hangguard run --report a/b/r true \"$(seq 2000)\" & done; wait"),
                  0);
    cr_assert_eq(records_count(records_read("a/b/r"), "{'event': 'summary', 'seq': 3}"), 20);
    cr_assert_eq(json_array_size(records_read("a/b/r")), 60);
}

Test(blocked_output, a_record_past_the_limit_is_cut_and_marked)
{
    assert_status(shell_run("word=$(head -c 100000 /dev/zero | tr '\\0' '\\1'); "
                            "hangguard run --report " REPORT " true $word $word $word"),
                  0);
    cr_assert_leq(strcspn(file_read(REPORT), "\n"), 1 << 20);
    records_only(report(), "{'event': 'start', 'truncated': true, 'name': 'true', 'timeout_s': 30}");
}

Test(blocked_output, a_report_that_the_job_deletes_is_lost_and_says_so)
{
    command_result result = command_run(ARGV("hangguard", "run", "--report", "out/r", "rm", "-r", "out"));
    assert_status(result, 125);
    assert_contains(result.err, "cannot write out/r: it was deleted");
}

Test(blocked_output, a_report_on_standard_output_and_the_command_do_not_overwrite_each_other)
{
    assert_status(shell_run("hangguard run --report /dev/stdout sh -c 'sleep 0.2; echo hello' >both; "
                            "grep -qx hello both && grep -vx hello both >" REPORT),
                  0);
    cr_assert_eq(json_array_size(report()), 3);
}
