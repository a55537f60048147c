/* Signals' names and numbers, ours and GNU timeout's. */
#include "text/signals.h"
#include "fuzz/fuzz.h"
#include "text/gnu_timeout.h"

#include <signal.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = text_from(data, size);
    int ours = signal_parse(text);
    int gnu = gnu_signal_parse(text);
    CHECK(gnu >= -1 && gnu <= SIGRTMAX);
    CHECK(ours == -1 || ours == gnu);
    if (gnu >= 0)
        CHECK(signal_parse(signal_name(gnu).text) == gnu);
    return 0;
}
