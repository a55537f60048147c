#include "record/report_file.h"

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "base/error.h"
#include "base/thread.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* Returns 0, or the errno that explains why the last folder is missing. */
static int folders_make(char *path)
{
    int error = 0;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0777) == 0 || errno == EEXIST)
            error = 0;
        else if (!error)
            error = errno;
        *slash = '/';
    }
    return error;
}

static int open_for_appending(char *path)
{
    /* O_NONBLOCK makes a FIFO with no reader an error instead of a wait. */
    const int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    int fd = open(path, flags, 0666);
    if (fd < 0 && errno == ENOENT) {
        int error = folders_make(path);
        if (error)
            return -error;
        fd = open(path, flags, 0666);
    }
    if (fd < 0)
        return -errno;
    fcntl(fd, F_SETFL, O_APPEND);
    return fd;
}

bool report_file_mend(const report_file *report)
{
    AUTO_CLOSE int fd = report->kind == OUTLET_RECORD_FILE ? descriptor_reopen(report->fd, O_RDWR | O_APPEND) : -1;
    /* A file grows page by page while another writer's record goes in, so a cut line must stay cut to count. */
    off_t end = lseek(fd, 0, SEEK_END);
    char last;
    if (end <= 0 || pread(fd, &last, 1, end - 1) != 1 || last == '\n')
        return false;
    nanosleep(&(struct timespec){.tv_nsec = 50 * MILLISECOND}, NULL);
    return lseek(fd, 0, SEEK_END) == end && write(fd, "\n", 1) == 1;
}

/* Standard output or error, if it is this file. We must then share its offset, or each would overwrite the other. */
static int standard_stream_for(const struct stat *file)
{
    struct stat stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &stream) == 0 && stream.st_dev == file->st_dev && stream.st_ino == file->st_ino)
            return fd;
    return -1;
}

/* Leaves a negative errno in `fd` if it fails. */
static void *open_and_mend(void *argument)
{
    report_file *report = argument;
    report->kind = OUTLET_RECORDS;
    report->fd = open_for_appending(report->path);
    struct stat file;
    report->is_regular = report->fd >= 0 && fstat(report->fd, &file) == 0 && S_ISREG(file.st_mode);
    int stream = report->is_regular ? standard_stream_for(&file) : -1;
    if (!report->is_regular || (stream < 0 && file.st_nlink == 0))
        return NULL;
    AUTO_CLOSE int opened = report->fd;
    report->fd = stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0) : descriptor_reopen(opened, O_PATH);
    if (report->fd < 0)
        report->fd = -errno;
    else if (stream < 0)
        report->kind = OUTLET_RECORD_FILE;
    report_file_mend(report);
    return NULL;
}

static const char *problem_of(int result)
{
    if (result == -ENXIO)
        return "it is a socket, or a FIFO that nobody reads";
    return result == -ETIMEDOUT ? "its file system does not answer" : strerror(-result);
}

int report_file_open(const char *path, const record_origin *origin, nanos patience, report_file *ret_report,
                     hangguard_error *ret_error)
{
    ret_report->fd = -1;
    const char *folder = getenv("HANGGUARD_REPORT_DIR");
    if (path ? !*path : !folder || !*folder)
        return 0;
    int length = path ? snprintf(ret_report->path, PATH_MAX, "%s", path)
                      : snprintf(ret_report->path, PATH_MAX, "%s/%s.jsonl", folder, origin->scope);
    report_file *opened = malloc(sizeof *opened);
    int result = length >= PATH_MAX ? -ENAMETOOLONG : opened ? 0 : -ENOMEM;
    if (result == 0) {
        *opened = *ret_report;
        result = thread_run_until(open_and_mend, opened, nanos_add(clock_now(), patience));
    }
    if (result == 0)
        *ret_report = *opened;
    if (result != -ETIMEDOUT) /* else the thread still has it */
        free(opened);
    if (result == 0 && ret_report->fd < 0)
        result = ret_report->fd;
    return result < 0 ? FAILURE(ret_error, result, "cannot write %.400s: %s", ret_report->path, problem_of(result)) : 0;
}
