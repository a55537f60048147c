#include "cli/ctest.h"

#include "base/duration.h"
#include "wrapper/job.h"

#include <signal.h>
#include <stdlib.h>

#define TIMEOUT_VARIABLE "HANGGUARD_CTEST_TIMEOUT"

int ctest_take_timeout(nanos *timeout, hangguard_error *ret_error)
{
    const char *text = getenv(TIMEOUT_VARIABLE);
    int result = text ? duration_parse(TIMEOUT_VARIABLE, text, timeout, ret_error) : 0;
    unsetenv(TIMEOUT_VARIABLE);
    return result;
}

/* 0 if the status is the command's own. */
static int signal_choose(const ledger *ledger, int status)
{
    if (!ledger || ledger->stage != STAGE_CONCLUDED)
        return SIGABRT;
    hangguard_summary summary = tally_summarize(&ledger->tally);
    if (summary.reason == HANGGUARD_REASON_COMMAND && summary.exit_status == status)
        return ledger->tally.command_signal;
    if (summary.reason == HANGGUARD_REASON_CANCELLED)
        return ledger->tally.cancel_signal;
    return summary.layer != HANGGUARD_LAYER_NONE ? SIGALRM : SIGABRT;
}

int ctest_finish(const ledger *ledger, int status)
{
    int signal = signal_choose(ledger, status);
    if (signal)
        wrapper_die_of(signal);
    return status;
}
