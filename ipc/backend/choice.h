/* Which backend a run uses. */
#ifndef STRESS_BACKEND_CHOICE_H
#define STRESS_BACKEND_CHOICE_H

#include "backend/backend.h"

/* By backend_id. BACKEND_AUTO has a name only. */
extern const char *const backend_names[BACKEND_COUNT];
extern const backend *const backends[BACKEND_COUNT];

/* Opens the wanted backend, and says what it is and why. Auto takes the host only where there is no GPU: one whose
 * driver fails is an error. After a failure, nothing is open. */
int backend_choose(backend_id wanted, unsigned device, backend_id *ret_chosen, char *ret_text, size_t size);

#endif
