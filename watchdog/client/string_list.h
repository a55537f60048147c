/* Gathers borrowed strings for one message. */
#ifndef HANGGUARD_CLIENT_STRING_LIST_H
#define HANGGUARD_CLIENT_STRING_LIST_H

#include <stdbool.h>
#include <stdlib.h>

typedef struct string_list {
    const char **items;
    size_t count;
    size_t capacity;
    bool failed; /* for want of memory */
} string_list;

static inline void string_list_add(string_list *list, const char *text)
{
    if (list->count == list->capacity) {
        size_t capacity = list->capacity * 2 + 16;
        const char **items = reallocarray((void *)list->items, capacity, sizeof *items);
        if (!items) {
            list->failed = true;
            return;
        }
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = text;
}

/* A NULL-terminated list, or NULL for an empty one. Its NULL is added too. */
static inline void string_list_add_all(string_list *list, const char *const *texts)
{
    for (; texts && *texts; texts++)
        string_list_add(list, *texts);
    string_list_add(list, NULL);
}

static inline void string_list_free(string_list *list)
{
    free((void *)list->items);
}

#define AUTO_STRING_LIST __attribute__((cleanup(string_list_free)))

#endif
