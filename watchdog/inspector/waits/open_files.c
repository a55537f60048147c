#include "inspector/waits/open_files.h"

#include "record/json_fields.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define IN_FLIGHT_PATIENCE (500 * MILLISECOND)
#define IN_FLIGHT_POLL_INTERVAL (2 * MILLISECOND)

static struct {
    bool is_made;
    bool is_whole;
    map by_object;
    open_file_list sockets;
    bool has_one_in_flight;
} scan;

static void descriptor_note(pid_t pid, pid_t tid, int fd, const char *object, void *unused)
{
    (void)unused;
    open_file_list *files = lasting_entry(&scan.by_object, hash_text(HASH_START, object), sizeof *files);
    if (!vector_append(files, (open_file){pid, tid, fd}) ||
        (text_starts_with(object, "socket:") && !vector_append(&scan.sockets, (open_file){pid, tid, fd})))
        abort();
}

static void processes_scan(const wait_search *search)
{
    AUTO_FREE pid_t *pids = NULL;
    int count = folder_numbers("/proc", &pids), scanned = 0;
    scan.is_made = scan.is_whole = true;
    for (; scanned < count && clock_now() < search->deadline; scanned++) {
        proc_stat process;
        if (pids[scanned] == getpid() || proc_stat_read(pids[scanned], &process) != 0 || proc_stat_is_dead(&process))
            continue;
        /* Other users' processes seldom hold the job's pipes and locks, but its own do. */
        int result = descriptors_visit(&process, descriptor_note, NULL);
        scan.is_whole &= result == 0 || result == -ESRCH || !search_process(search, process.id.pid);
    }
    scan.is_whole &= scanned == count;
}

static void scan_forget(void)
{
    for (size_t i = 0; i < scan.by_object.capacity; i++) {
        AUTO_FREE open_file_list *files = scan.by_object.slots[i].value;
        if (files)
            vector_free(files);
    }
    map_free(&scan.by_object);
    vector_free(&scan.sockets);
}

/* One that was sent over a unix socket and not yet received is in no process's list, and nothing says which it is. */
static bool has_descriptor_in_flight(const open_file *socket)
{
    char info[512] = "";
    open_file_info(socket, info, sizeof info);
    return proc_labelled_number(info, "scm_fds:") > 0;
}

/* An outsider's socket with a descriptor in flight, or NULL. */
static const open_file *receiver_find(const wait_search *search)
{
    VECTOR_FOREACH (socket, &scan.sockets)
        if (!search_process(search, socket->pid) && has_descriptor_in_flight(socket))
            return socket;
    return NULL;
}

static bool arrival_await(const open_file *socket, nanos deadline)
{
    while (clock_now() < deadline) {
        if (!has_descriptor_in_flight(socket))
            return true;
        nanosleep(&(struct timespec){.tv_nsec = IN_FLIGHT_POLL_INTERVAL}, NULL);
    }
    return false;
}

/* A descriptor that arrives between a scan and the check of its socket shows in neither. So only a scan that follows
 * a check with none in flight counts. Most arrive at once; if the receiver has already used one to end a wait, that
 * thread has moved, which is checked last. */
static void scan_make(const wait_search *search)
{
    nanos patience_ends = clock_now() + nanos_min(IN_FLIGHT_PATIENCE, (search->deadline - clock_now()) / 4);
    for (bool was_clear = false;;) {
        nanos began = clock_now();
        scan_forget();
        processes_scan(search);
        const open_file *receiver = receiver_find(search);
        scan.has_one_in_flight = receiver != NULL;
        if (receiver ? !arrival_await(receiver, patience_ends) : was_clear)
            return;
        was_clear = !receiver;
        /* Another scan would be cut short, and this one still names the parties. */
        if (was_clear && clock_now() - began > search->deadline - clock_now()) {
            scan.is_whole = false;
            return;
        }
    }
}

const open_file_list *open_files_of(const wait_search *search, const char *object)
{
    if (!scan.is_made)
        scan_make(search);
    return lasting_entry(&scan.by_object, hash_text(HASH_START, object), sizeof(open_file_list));
}

void open_files_vouch(const wait_search *search, resource *awaited)
{
    if (!scan.is_made)
        scan_make(search);
    if (!scan.is_whole)
        awaited->way_out = "the descriptors of some processes could not be read";
    else if (awaited->parties.count == 0) /* with nobody at the other end, the wait would have ended */
        awaited->way_out = lasting_text("whoever could end the wait for %s is out of sight", awaited->name);
    else if (!*awaited->way_out && scan.has_one_in_flight)
        awaited->way_out = "a descriptor is on its way to a process outside the tree";
}

task_path_text open_file_path(const open_file *file, const char *folder)
{
    char name[32];
    snprintf(name, sizeof name, "%s/%d", folder, file->fd);
    return task_path(file->pid, file->tid, name);
}

/* The link's mode mirrors how the file was opened. If it is gone, the process moved, and may have either. */
static bool was_opened_for(const open_file *file, mode_t access)
{
    struct stat link;
    return lstat(open_file_path(file, "fd").text, &link) < 0 || link.st_mode & access;
}

bool open_file_can_read(const open_file *file)
{
    return was_opened_for(file, S_IRUSR);
}

bool open_file_can_write(const open_file *file)
{
    return was_opened_for(file, S_IWUSR);
}

bool open_file_closes_on_exec(const open_file *file)
{
    char info[256];
    open_file_info(file, info, sizeof info);
    return strtoul(proc_labelled_text(info, "flags:"), NULL, 8) & O_CLOEXEC;
}

void open_file_info(const open_file *file, char *ret_text, size_t size)
{
    char name[32];
    snprintf(name, sizeof name, "fdinfo/%d", file->fd);
    task_file_read(file->pid, file->tid, name, ret_text, size);
}
