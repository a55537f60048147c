#include "base/names.h"

#include "base/array.h"

#define NAME_IN(names, value) ((size_t)(value) < ARRAY_LENGTH(names) ? (names)[value] : "unknown")

const char *hangguard_outcome_name(hangguard_outcome outcome)
{
    static const char *const names[] = {
        [HANGGUARD_EXITED] = "exited",
        [HANGGUARD_SIGNALED] = "signaled",
        [HANGGUARD_TIMED_OUT] = "timed_out",
        [HANGGUARD_LEAKED] = "leaked",
        [HANGGUARD_CANCELLED] = "cancelled",
        [HANGGUARD_UNKILLABLE] = "unkillable",
        [HANGGUARD_SPAWN_FAILED] = "spawn_failed",
    };
    return NAME_IN(names, outcome);
}

const char *role_name(hangguard_role role)
{
    static const char *const names[] = {
        [HANGGUARD_ROLE_CHILD] = "child",
        [HANGGUARD_ROLE_DESCENDANT] = "descendant",
        [HANGGUARD_ROLE_ADOPTED] = "adopted",
        [HANGGUARD_ROLE_HOST] = "host",
    };
    return NAME_IN(names, role);
}

const char *reason_name(hangguard_reason reason)
{
    static const char *const names[] = {
        [HANGGUARD_REASON_COMMAND] = "command",   [HANGGUARD_REASON_UNCLEAN] = "unclean",
        [HANGGUARD_REASON_TIMEOUT] = "timeout",   [HANGGUARD_REASON_CANCELLED] = "cancelled",
        [HANGGUARD_REASON_WATCHDOG] = "watchdog", [HANGGUARD_REASON_LEAK] = "leak",
    };
    return NAME_IN(names, reason);
}

const char *layer_name(hangguard_layer layer)
{
    static const char *const names[] = {
        [HANGGUARD_LAYER_CHILD] = "child",
        [HANGGUARD_LAYER_IDLE] = "idle",
        [HANGGUARD_LAYER_OUTER] = "outer",
    };
    return NAME_IN(names, layer);
}
