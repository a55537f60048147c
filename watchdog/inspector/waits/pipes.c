/* Pipes and FIFOs. Whoever has the other end open could end the wait. */
#include "inspector/waits/descriptor_waits.h"

#include "inspector/waits/open_files.h"
#include "proc/tree.h"
#include "record/json_fields.h"

#include <fcntl.h>
#include <sys/stat.h>

/* File times and start times each go by ticks of up to 10 ms. */
#define TICK_SLACK (20 * MILLISECOND)

/* A pipe's time is that of its making only on kernels that do not update it for each write. */
static bool pipes_keep_their_time(void)
{
    static enum {
        NOT_TRIED,
        YES,
        NO
    } answer;
    int ends[2];
    if (answer == NOT_TRIED && pipe2(ends, O_CLOEXEC) == 0) {
        struct stat status;
        bool kept = futimens(ends[1], (struct timespec[]){{1, 0}, {1, 0}}) == 0 && write(ends[1], "", 1) == 1 &&
                    fstat(ends[1], &status) == 0 && status.st_mtim.tv_sec == 1;
        answer = kept ? YES : NO;
        close(ends[0]);
        close(ends[1]);
    }
    return answer == YES;
}

/* How long ago it was made, at least. */
static nanos pipe_age(open_file file)
{
    struct stat status;
    if (stat(open_file_path(&file, "fd").text, &status) < 0)
        return 0;
    return clock_read(CLOCK_REALTIME) -
           nanos_min(nanos_from_timespec(status.st_atim), nanos_from_timespec(status.st_mtim));
}

/* A program that captures its own output, as pytest does, moves the pipe to another descriptor. It has not inherited
 * one that an exec would have closed. And a shell starts a pipeline from left to right. */
static bool has_moved_its_output(const proc_stat *process, const open_file *writer, const proc_stat *reader)
{
    bool is_earlier = process->id.start_ticks != reader->id.start_ticks
                          ? process->id.start_ticks < reader->id.start_ticks
                          : process->id.pid < reader->id.pid;
    return (!process->forked && open_file_closes_on_exec(writer)) || (is_earlier && process_runs_a_shell(reader->ppid));
}

/* A writer that was never meant to be one: a sibling that was started while the pipe to the reader's standard input was
 * open, or a daemon that has left the reader's tree and kept its output. */
bool writer_is_bystander(const waiter *self, int fd, const open_file *writer, bool is_own)
{
    const proc_stat *reader = &self->process->second.stat;
    proc_stat other;
    if (proc_stat_read(writer->pid, &other) != 0 || text_starts_with(other.name, "hg-"))
        return false;
    bool is_sibling = other.ppid == reader->ppid;
    bool is_orphan = search_process(self->search, writer->pid) && search_process(self->search, reader->ppid) &&
                     !proc_descends_from(writer->pid, self->search->targets.items[0]->id.pid);
    if (fd <= STDERR_FILENO)
        return is_orphan || (writer->fd > STDERR_FILENO && is_sibling && !has_moved_its_output(&other, writer, reader));
    bool is_relative = proc_descends_from(writer->pid, reader->id.pid) ||
                       proc_descends_from(reader->id.pid, writer->pid) ||
                       (search_process(self->search, reader->ppid) && other.session == reader->session &&
                        proc_descends_from(writer->pid, reader->ppid));
    bool was_spawned_beside = !is_own && is_sibling && !other.forked && writer->fd > STDERR_FILENO;
    return other.id.start_ticks >= reader->id.start_ticks && !is_relative && !was_spawned_beside;
}

void pipe_wait_add(waiter *self, int fd, const char *object, transfer way)
{
    bool is_named = *object == '/';
    const char *pipe = is_named         ? lasting_text("the FIFO %.60s", path_last_part(object))
                       : way == READING ? "a pipe"
                                        : "a full pipe";
    resource *awaited = wait_add(self, resource_key(object, way, 0), way == READING ? RESOURCE_DATA : RESOURCE_ROOM,
                                 way == READING ? "data on %s" : "room in %s", pipe);
    if (!awaited)
        return;
    bool awaits_its_end = way == READING && !is_named;
    nanos age = is_named ? 0 : pipe_age(waiter_file(self, fd));
    bool is_own = age > 0 && age + TICK_SLACK < proc_age(self->process->id) && pipes_keep_their_time();
    VECTOR_FOREACH (file, open_files_of(self->search, object)) {
        if (!(way == READING ? open_file_can_write(file) : open_file_can_read(file)))
            continue;
        party_role role = file->pid == self->wait.pid                                     ? PARTY_ABLE
                          : awaits_its_end && writer_is_bystander(self, fd, file, is_own) ? PARTY_INHERITOR
                                                                                          : PARTY_EXPECTED;
        party_add(awaited, role, file->pid, 0, role != PARTY_INHERITOR);
    }

    /* A forked child that did not close the end that it does not use. */
    if (awaits_its_end && awaited->parties.count == 1 && awaited->parties.items[0].role == PARTY_ABLE &&
        self->process->second.stat.forked && age + TICK_SLACK >= proc_age(self->process->id))
        awaited->parties.items[0] = (party){.role = PARTY_INHERITOR, .pid = self->wait.pid};
    if (awaits_its_end && awaited->parties.count == 1 && awaited->parties.items[0].pid == self->wait.pid)
        awaited->advice = "only the reader's own process has the writing end open, so the pipe never ends; close that "
                          "end once the writer has it";
    awaited->is_shared = true;
    awaited->age_s = age > 0 && pipes_keep_their_time() ? nanos_to_seconds(age) : 0;
    open_files_vouch(self->search, awaited);
    if (is_named && !strstr(object, " (deleted)"))
        awaited->way_out = lasting_text("any process can open %s by name", pipe);
}
