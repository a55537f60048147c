/* Masks values that look like secrets: --token=X, --password X, API_KEY=X, "Authorization: X", user:X@host. */
#ifndef HANGGUARD_TEXT_SECRETS_H
#define HANGGUARD_TEXT_SECRETS_H

/* Free text, such as a shell script or a test's name. The result is malloc'd, or NULL without memory. */
char *secrets_mask(const char *text);

/* One argument of a command. `previous` is the argument before it, or NULL. */
char *secrets_mask_argument(const char *previous, const char *argument);

#endif
