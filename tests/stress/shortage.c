/* A machine that refuses the stress tool each descriptor, process or thread in turn. */
#include "support/shortage.h"
#include "stress/support.h"

#include <stdio.h>

SANDBOXED_SUITE(stress_shortage);

enum {
    MAX_CALLS = 300
};

static void assert_only_a_whole_run_passes(const char *what)
{
    const char *const *argv =
        STRESS_ARGV("--backend", "host", "--scenario", "concurrent-import", "--workers", "1", "--rounds", "1");
    int failures = 0;
    long refused = 0;
    command_result result;
    do {
        cr_assert_lt(++refused, MAX_CALLS);
        remove(REPORT);
        result = shortage_run(what, refused, refused, argv);
        EVENTUALLY(descendants_alive() == 0);
        if (result.status == 0) {
            records_only(records_read(REPORT), "{'event': 'scenario', 'result': 'passed'}");
            records_summary(records_read(REPORT), "{'outcome': 'passed'}");
            continue;
        }
        cr_assert(result.status == 1 || result.status == 125, "status %d at call %ld\n%s", result.status, refused,
                  result.err);
        assert_contains(result.err, "hangguard: ");
        failures++;
    } while (shortage_calls() >= refused);
    assert_status(result, 0);
    cr_assert_gt(failures, 0);
}

Test(stress_shortage, a_refused_descriptor_is_borne_or_named)
{
    assert_only_a_whole_run_passes("descriptors");
}

Test(stress_shortage, so_is_a_refused_process_or_thread)
{
    assert_only_a_whole_run_passes("processes");
}
