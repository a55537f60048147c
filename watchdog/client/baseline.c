/* The leak check: this process's descriptors and descendants, compared with what they were. */
#include "hangguard.h"

#include "base/cleanup.h"
#include "proc/tree.h"
#include "text/escape.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

/* A descriptor or a process. Its number alone would not do, because numbers are reused. */
typedef struct holding {
    bool is_process;
    int number;
    dev_t device;
    uint64_t serial; /* the inode, or the start time */
    shown_text what;
} holding;

typedef struct inventory {
    holding *items;
    size_t count;
    int error;
} inventory;

struct hangguard_baseline {
    inventory then;
    char *text;
};

static void inventory_add(inventory *self, const holding *item)
{
    holding *items = reallocarray(self->items, self->count + 1, sizeof *items);
    if (!items) {
        self->error = -ENOMEM;
        return;
    }
    self->items = items;
    items[self->count++] = *item;
}

static void descriptors_list(inventory *self)
{
    DIR *folder = opendir("/proc/thread-self/fd");
    if (!folder) {
        self->error = -errno;
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[PATH_MAX] = "";
        struct stat file;
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd == dirfd(folder) || readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0)
            continue;
        if (fstat(fd, &file) < 0) /* as for a file whose server has lost it */
            file = (struct stat){0};
        inventory_add(
            self, &(holding){.number = fd, .device = file.st_dev, .serial = file.st_ino, .what = text_show(target)});
    }
    closedir(folder);
}

static bool process_visit(const proc_stat *process, void *self)
{
    char what[sizeof process->name + 32];
    snprintf(what, sizeof what, "%s, %s", process->name, proc_state_name(process->state));
    inventory_add(self, &(holding){.is_process = true,
                                   .number = process->id.pid,
                                   .serial = process->id.start_ticks,
                                   .what = text_show(what)});
    return true;
}

/* The caller frees the items, whatever the result. */
static int inventory_take(inventory *ret_inventory)
{
    *ret_inventory = (inventory){0};
    if (!proc_is_usable())
        return -ENOENT;
    descriptors_list(ret_inventory);
    int result = proc_tree_walk(getpid(), process_visit, ret_inventory);
    return result < 0 ? result : ret_inventory->error;
}

static bool inventory_has(const inventory *self, const holding *wanted)
{
    for (const holding *item = self->items; item < self->items + self->count; item++)
        if (item->is_process == wanted->is_process && item->number == wanted->number &&
            item->device == wanted->device && item->serial == wanted->serial)
            return true;
    return false;
}

int hangguard_baseline_take(hangguard_baseline **ret_baseline)
{
    if (!ret_baseline)
        return -EINVAL;
    hangguard_baseline *baseline = calloc(1, sizeof *baseline);
    int result = baseline ? inventory_take(&baseline->then) : -ENOMEM;
    if (result < 0)
        hangguard_baseline_free(baseline);
    *ret_baseline = result < 0 ? NULL : baseline;
    return result;
}

static int differences_describe(hangguard_baseline *baseline, const inventory *now)
{
    size_t length;
    FILE *text = open_memstream(&baseline->text, &length);
    if (!text)
        return -ENOMEM;
    int count = 0;
    for (const holding *item = now->items; item < now->items + now->count; item++) {
        if (inventory_has(&baseline->then, item))
            continue;
        fprintf(text, "%s %d (%s)\n", item->is_process ? "process" : "descriptor", item->number, item->what.text);
        count++;
    }
    return fclose(text) == 0 ? count : -ENOMEM;
}

int hangguard_baseline_check(hangguard_baseline *baseline, const char **ret_text)
{
    if (ret_text)
        *ret_text = "";
    if (!baseline)
        return -EINVAL;
    free(baseline->text);
    baseline->text = NULL;
    inventory now;
    int result = inventory_take(&now);
    if (result == 0)
        result = differences_describe(baseline, &now);
    free(now.items);
    if (result > 0 && ret_text)
        *ret_text = baseline->text;
    return result;
}

void hangguard_baseline_free(hangguard_baseline *baseline)
{
    if (!baseline)
        return;
    free(baseline->then.items);
    free(baseline->text);
    free(baseline);
}
