#include "text/secrets.h"

#include "base/array.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define MASK "***"

/* A name is secret if one of its words ends in one of these, so "accessToken" is, and "tokenizer" is not. */
static const char *const secret_endings[] = {
    "token",     "secret",    "secrets",    "password",      "passwd", "passphrase",  "credential", "apikey",
    "accesskey", "secretkey", "privatekey", "authorization", "cookie", "credentials", "passwords",
};
/* These are too short to be taken for endings: think of "monkey" and "bypass". */
static const char *const secret_words[] = {"key", "pass", "pwd", "auth", "pat", "bearer"};

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

static bool word_is_secret(const char *word, size_t length)
{
    for (size_t i = 0; i < ARRAY_LENGTH(secret_endings); i++) {
        size_t ending = strlen(secret_endings[i]);
        if (length >= ending && strncasecmp(word + length - ending, secret_endings[i], ending) == 0)
            return true;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(secret_words); i++)
        if (length == strlen(secret_words[i]) && strncasecmp(word, secret_words[i], length) == 0)
            return true;
    return false;
}

static bool name_is_secret(const char *name, size_t length)
{
    for (size_t start = 0, end = 0; start < length; start = end += end == start) {
        while (end < length && isalpha((unsigned char)name[end]) &&
               !(end > start && islower((unsigned char)name[end - 1]) && isupper((unsigned char)name[end])))
            end++;
        if (word_is_secret(name + start, end - start))
            return true;
    }
    return false;
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (is_name_character(text[length]))
        length++;
    return length;
}

/* One shell word, with its quoted parts. A quote that never closes is the end of the text around the word. */
static size_t word_length(const char *text)
{
    const char *at = text;
    while (*at && !strchr(" \t\r\n;&|", *at)) {
        if (*at == '\'' || *at == '"') {
            const char *closing = strchr(at + 1, *at);
            if (!closing && at > text)
                break;
            at = closing ? closing : at;
        } else if (*at == '\\' && at[1] == '"' && strstr(at + 2, "\\\"")) { /* quoted inside a quoted script */
            at = strstr(at + 2, "\\\"") + 1;
        } else if (*at == '\\' && at[1]) {
            at++;
        }
        at++;
    }
    return (size_t)(at - text);
}

/* Where the value of a secret name starts in the text after it, and its length: 0 if it has none. */
static size_t find_value(const char *name, const char *after, const char **ret_value)
{
    /* The name may be quoted, as in JSON, Python or a shell, and that quote escaped inside a quoted script. */
    size_t escapes = strspn(after, "\\");
    if (after[escapes] == '"' || after[escapes] == '\'')
        after += escapes + 1;
    const char *separator = after + strspn(after, " \t");
    bool takes_next_word = *name == '-' || strncmp(name, "Bearer ", strlen("Bearer ")) == 0;
    if (*separator == '=' || (*after == ',' && takes_next_word)) {
        bool is_spaced = separator > after || *after == ',';
        *ret_value = separator + 1 + (is_spaced ? strspn(separator + 1, " \t") : 0);
        return word_length(*ret_value);
    }
    if (*after == ':' && after[1] != ':') { /* "::" joins the parts of a test's name */
        *ret_value = after + 1 + strspn(after + 1, " \t");
        char first = (*ret_value)[strspn(*ret_value, "\\")];
        bool quoted = first == '"' || first == '\'';
        return quoted ? word_length(*ret_value) : strcspn(*ret_value, "'\"\n");
    }
    *ret_value = separator;
    return separator > after && takes_next_word && strncmp(separator, "--", 2) != 0 ? word_length(separator) : 0;
}

/* The password of "://user:password@host", or all before the @, since a lone token often stands there. */
static size_t find_url_secret(const char *after, const char **ret_value)
{
    const char *user = after + strlen("://");
    const char *at_sign = memrchr(user, '@', strcspn(user, "/ \t\n"));
    if (!at_sign)
        return 0;
    const char *colon = memchr(user, ':', (size_t)(at_sign - user));
    *ret_value = colon ? colon + 1 : user;
    return (size_t)(at_sign - *ret_value);
}

/* The secret that the name at `text` introduces, and its length: 0 if there is none. */
static size_t find_secret(const char *text, size_t length, const char **ret_value)
{
    if (length && strncmp(text + length, "://", 3) == 0)
        return find_url_secret(text + length, ret_value);
    return text[length] && name_is_secret(text, length) ? find_value(text, text + length, ret_value) : 0;
}

/* A value may end in the name of the next one, as in `--auth Bearer X` or `key: a; run --token="X"`. Returns where
 * that name starts, or `end`. */
static const char *last_name_in(const char *value, const char *end)
{
    const char *start = end;
    while (start > value && !is_name_character(start[-1]))
        start--;
    if (start == value)
        return end;
    while (start > value && is_name_character(start[-1]))
        start--;
    return start;
}

char *secrets_mask(const char *text)
{
    /* A masked value is at least one byte, and follows a separator that is kept. */
    char *result = malloc(strlen(text) * 2 + 1);
    if (!result)
        return NULL;
    char *out = result;
    const char *done = text; /* all before it is copied or masked */
    while (*text) {
        size_t length = name_length(text);
        const char *value = NULL;
        size_t secret_length = find_secret(text, length, &value);
        if (!secret_length || value + secret_length <= done) {
            text += length ? length : 1;
            continue;
        }
        if (value > done)
            out = stpcpy(mempcpy(out, done, (size_t)(value - done)), MASK);
        done = value + secret_length;
        text = last_name_in(value, done);
    }
    stpcpy(out, done);
    return result;
}

char *secrets_mask_argument(const char *previous, const char *argument)
{
    bool follows_secret_flag = previous && previous[0] == '-' && !previous[name_length(previous)] &&
                               name_is_secret(previous, strlen(previous));
    if (follows_secret_flag && strncmp(argument, "--", 2) != 0)
        return strdup(MASK);

    /* Here no shell splits the value, so all of the rest belongs to it: also in --env=TOKEN=X. */
    for (const char *name = argument; name[name_length(name)] == '='; name += name_length(name) + 1) {
        if (!name_is_secret(name, name_length(name)))
            continue;
        size_t kept = (size_t)(name - argument) + name_length(name);
        char *result = malloc(kept + sizeof "=" MASK);
        if (result)
            stpcpy(mempcpy(result, argument, kept), "=" MASK);
        return result;
    }
    return secrets_mask(argument);
}
