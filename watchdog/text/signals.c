#include "text/signals.h"

#include "base/array.h"

#include <bsd/stdlib.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>

#define NAMED(name)                                                                                                    \
    {                                                                                                                  \
        SIG##name, #name                                                                                               \
    }

/* glibc has sigabbrev_np only since 2.32. Aliases come last, so that they are read but not written. */
static const struct {
    int number;
    const char *name;
} signals[] = {
    {0, "EXIT"}, NAMED(HUP),  NAMED(INT),  NAMED(QUIT),   NAMED(ILL),  NAMED(TRAP), NAMED(ABRT),
    NAMED(BUS),  NAMED(FPE),  NAMED(KILL), NAMED(USR1),   NAMED(SEGV), NAMED(USR2), NAMED(PIPE),
    NAMED(ALRM), NAMED(TERM), NAMED(CHLD), NAMED(STKFLT), NAMED(CONT), NAMED(STOP), NAMED(TSTP),
    NAMED(TTIN), NAMED(TTOU), NAMED(URG),  NAMED(XCPU),   NAMED(XFSZ), NAMED(PROF), NAMED(VTALRM),
    NAMED(IO),   NAMED(PWR),  NAMED(SYS),  NAMED(WINCH),  NAMED(POLL), NAMED(IOT),  NAMED(CLD),
};

signal_text signal_name(int signal)
{
    signal_text name;
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++) {
        if (signals[i].number == signal) {
            snprintf(name.text, sizeof name.text, "SIG%s", signals[i].name);
            return name;
        }
    }
    if (signal >= SIGRTMIN)
        snprintf(name.text, sizeof name.text, "SIGRTMIN+%d", signal - SIGRTMIN);
    else
        snprintf(name.text, sizeof name.text, "SIG%d", signal);
    return name;
}

static int offset_from(int base, const char *text, int lowest, int highest)
{
    const char *problem = NULL;
    int offset = *text ? (int)strtonum(text, lowest, highest, &problem) : 0;
    return problem ? -1 : base + offset;
}

int signal_parse(const char *text)
{
    if (strncasecmp(text, "SIG", 3) == 0)
        text += 3;
    if (*text >= '0' && *text <= '9')
        return offset_from(0, text, 0, SIGRTMAX);
    if (strncasecmp(text, "RTMIN", 5) == 0)
        return offset_from(SIGRTMIN, text + 5, 0, SIGRTMAX - SIGRTMIN);
    if (strncasecmp(text, "RTMAX", 5) == 0)
        return offset_from(SIGRTMAX, text + 5, SIGRTMIN - SIGRTMAX, 0);
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++)
        if (strcasecmp(text, signals[i].name) == 0)
            return signals[i].number;
    return -1;
}
