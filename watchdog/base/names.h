/* The words that records use for the public enums. */
#ifndef HANGGUARD_BASE_NAMES_H
#define HANGGUARD_BASE_NAMES_H

#include "hangguard.h"

const char *role_name(hangguard_role role);
const char *reason_name(hangguard_reason reason);
/* NULL for HANGGUARD_LAYER_NONE. */
const char *layer_name(hangguard_layer layer);

#endif
