#include "record/report_file.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"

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

int report_file_open(const char *path, const record_origin *origin, report_file *ret_report, hangguard_error *ret_error)
{
    ret_report->fd = -1;
    const char *folder = getenv("HANGGUARD_REPORT_DIR");
    if (path ? !*path : !folder || !*folder)
        return 0;
    int length = path ? snprintf(ret_report->path, PATH_MAX, "%s", path)
                      : snprintf(ret_report->path, PATH_MAX, "%s/%s.jsonl", folder, origin->scope);
    int fd = length < PATH_MAX ? open_for_appending(ret_report->path) : -ENAMETOOLONG;
    if (fd < 0)
        return FAILURE(ret_error, fd, "cannot write %.400s: %s", ret_report->path,
                       fd == -ENXIO ? "it is a socket, or a FIFO that nobody reads" : strerror(-fd));
    struct stat file;
    ret_report->fd = fd;
    ret_report->is_regular = fstat(fd, &file) == 0 && S_ISREG(file.st_mode);
    return 0;
}

bool report_file_ends_in_cut_line(const report_file *report)
{
    if (!report->is_regular)
        return false;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", report->fd);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    /* A file grows page by page while another writer's record goes in, so a cut line must stay cut to count. */
    off_t end = lseek(fd, 0, SEEK_END);
    char last;
    if (end <= 0 || pread(fd, &last, 1, end - 1) != 1 || last == '\n')
        return false;
    nanosleep(&(struct timespec){.tv_nsec = 50 * MILLISECOND}, NULL);
    return lseek(fd, 0, SEEK_END) == end;
}
