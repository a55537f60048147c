/* Waits for a child's exit, and for a signal, which is how some shells wait for their children. */
#include "inspector/waits/descriptor_waits.h"

#include "base/array.h"
#include "proc/tasks.h"
#include "record/json_fields.h"

#include <sys/syscall.h>
#include <sys/wait.h>

typedef VECTOR(pid_t) child_list;

/* Among all processes: a child that is newer than the list of the tree, or is spared, is outside it. NULL if the scan
 * ran out of time. */
static const child_list *children_of(const wait_search *search, pid_t parent)
{
    static map by_parent;
    static enum {
        NOT_SCANNED,
        WHOLE,
        CUT_SHORT
    } scan;
    if (scan == NOT_SCANNED) {
        AUTO_FREE pid_t *pids = NULL;
        int count = folder_numbers("/proc", &pids), scanned = 0;
        for (proc_stat process; scanned < count && clock_now() < search->deadline; scanned++) {
            if (proc_stat_read(pids[scanned], &process) != 0 || proc_stat_is_dead(&process))
                continue;
            child_list *children = lasting_entry(&by_parent, (uint64_t)process.ppid, sizeof *children);
            if (!vector_append(children, process.id.pid))
                abort();
        }
        scan = scanned == count ? WHOLE : CUT_SHORT;
    }
    return scan == WHOLE ? lasting_entry(&by_parent, (uint64_t)parent, sizeof(child_list)) : NULL;
}

void process_exit_wait_add(waiter *self, pid_t pid)
{
    const target *other = search_process(self->search, pid);
    bool is_child = other && other->second.stat.ppid == self->wait.pid;
    resource *awaited = wait_add(self, resource_key("exit", (uint64_t)pid, 0), RESOURCE_PROCESS_EXIT, "%s %d to exit",
                                 is_child ? "child" : "process", pid);
    if (awaited)
        party_add(awaited, PARTY_HOLDER, pid, 0, true);
}

static void any_child_wait_add(waiter *self)
{
    const child_list *children = children_of(self->search, self->wait.pid);
    if (children && children->count == 1) {
        process_exit_wait_add(self, children->items[0]);
        return;
    }
    resource *awaited =
        wait_add(self, resource_key("children", (uint64_t)self->wait.pid, 0), RESOURCE_PROCESS_EXIT, "a child to exit");
    if (!awaited)
        return;
    for (size_t i = 0; children && i < children->count; i++)
        party_add(awaited, PARTY_HOLDER, children->items[i], 0, true);
    if (awaited->parties.count == 0)
        awaited->way_out = "the children of a process could not be listed";
}

/* `inner_pid` is as the waiter numbers it. One that is no child's may be a tracee's, which is not followed. */
static void one_child_wait_add(waiter *self, pid_t inner_pid)
{
    const child_list *children = children_of(self->search, self->wait.pid);
    bool is_nested = target_is_in_other_namespace(self->process);
    for (size_t i = 0; children && i < children->count; i++) {
        const target *child = search_process(self->search, children->items[i]);
        if (is_nested ? child && child->second.threads[0].inner_tid == inner_pid : children->items[i] == inner_pid) {
            process_exit_wait_add(self, children->items[i]);
            return;
        }
    }
}

bool child_wait_read(waiter *self)
{
    const int waitid_pidfd = 3; /* P_PIDFD, which older headers lack */
    if (self->call != SYS_wait4 && self->call != SYS_waitid)
        return false;
    int type = self->call == SYS_waitid ? (int)self->arguments[0] : (pid_t)self->arguments[0] > 0 ? P_PID : P_ALL;
    int id = (int)self->arguments[self->call == SYS_waitid];
    if (type == waitid_pidfd)
        descriptor_wait_add(self, id, READING, true);
    else if (type == P_PID)
        one_child_wait_add(self, id);
    else
        any_child_wait_add(self);
    return true;
}

/* vfork and posix_spawn keep the parent in state D until the child has called exec. */
bool vfork_wait_read(waiter *self)
{
    const char *place = self->thread->wchan;
    if (self->thread->stat.state != 'D' ||
        !(strstr(place, "kernel_clone") || strstr(place, "do_fork") || strstr(place, "vfork")))
        return false;
    const child_list *children = children_of(self->search, self->wait.pid);
    const target *newest = NULL;
    for (size_t i = 0; children && i < children->count; i++) {
        const target *child = search_process(self->search, children->items[i]);
        if (child && child->second.stat.forked && (!newest || child->id.start_ticks >= newest->id.start_ticks))
            newest = child;
    }
    if (!newest)
        return false;
    resource *awaited = wait_add(self, resource_key("exec", (uint64_t)newest->id.pid, 0), RESOURCE_PROCESS_EXIT,
                                 "child %d to call exec", newest->id.pid);
    if (awaited) {
        party_add(awaited, PARTY_HOLDER, newest->id.pid, 0, false);
        awaited->way_out = "the child of a vfork may be another one";
    }
    return true;
}

void signal_wait_add(waiter *self)
{
    resource *awaited = wait_add(self, resource_key("signal", 0, 0), RESOURCE_SIGNAL, "a signal");
    if (awaited)
        awaited->way_out = "any process can send a signal";
}

/* A script's process has the script's name, so its program is what tells. */
bool process_runs_a_shell(pid_t pid)
{
    static const char *const shells[] = {"sh", "bash", "dash", "ash", "zsh", "busybox"};
    char program[256] = "";
    bool is_known = readlink(task_path(pid, pid, "exe").text, program, sizeof program - 1) > 0;
    for (size_t i = 0; is_known && i < ARRAY_LENGTH(shells); i++)
        if (strcmp(path_last_part(program), shells[i]) == 0)
            return true;
    return false;
}

bool signal_wait_read(waiter *self)
{
    if (self->call < 0 || self->thread->wait.kind != WAIT_SIGNAL)
        return false;
    self->wait.is_timed = self->call == SYS_rt_sigtimedwait && self->arguments[2] != 0;
    const child_list *children = self->call == SYS_rt_sigsuspend ? children_of(self->search, self->wait.pid) : NULL;
    bool has_children = children && children->count > 0;
    if (has_children)
        any_child_wait_add(self);
    if (!has_children || !process_runs_a_shell(self->wait.pid))
        signal_wait_add(self);
    return true;
}
