#include "record/output_path.h"

#include "base/cleanup.h"

#include <bsd/string.h>
#include <ctype.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct path_part {
    char text[sizeof((record_origin *)0)->name];
} path_part;

/* A name must not lead into another folder, nor make a hidden file that a glob would miss. */
static path_part part_from_name(const char *name)
{
    path_part part;
    strlcpy(part.text, *name ? name : "_", sizeof part.text);
    for (char *at = part.text; *at; at++)
        if (isascii((unsigned char)*at) && !isalnum((unsigned char)*at) && (at == part.text || !strchr(".-+", *at)))
            *at = '_';
    return part;
}

static path_part part_from_number(int number)
{
    path_part part;
    snprintf(part.text, sizeof part.text, "%d", number);
    return part;
}

static bool placeholder_fill(char letter, const record_origin *origin, path_part *ret_part)
{
    if (letter == 'r' || letter == 'p')
        *ret_part = part_from_number(letter == 'p' ? origin->pid : origin->rank < 0 ? 0 : origin->rank);
    else if (letter == 'h' || letter == 'n')
        *ret_part = part_from_name(letter == 'h' ? origin->host : origin->name);
    return letter && strchr("rphn%", letter);
}

int output_path_expand(const char *pattern, const record_origin *origin, char ret_path[PATH_MAX])
{
    *ret_path = '\0';
    for (const char *at = pattern; *at; at++) {
        path_part part = {{*at}};
        if (*at == '%' && placeholder_fill(at[1], origin, &part))
            at++;
        if (strlcat(ret_path, part.text, PATH_MAX) >= PATH_MAX)
            return -ENAMETOOLONG;
    }
    return 0;
}

/* Returns 0, or the errno that explains why the last folder is missing. */
static int folders_make(const char *file)
{
    char path[PATH_MAX];
    strlcpy(path, file, sizeof path);
    int error = 0;
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0777) == 0 || errno == EEXIST)
            error = 0;
        else if (!error)
            error = errno;
        *slash = '/';
    }
    return error;
}

int output_path_open(const char *path)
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

int output_standard_stream(const struct stat *file)
{
    struct stat stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &stream) == 0 && stream.st_dev == file->st_dev && stream.st_ino == file->st_ino)
            return fd;
    return -1;
}

const char *output_problem(int result)
{
    if (result == -ENXIO)
        return "it is a socket, or a FIFO that nobody reads";
    if (result == -EEXIST)
        return "it holds records, which would be lost";
    return result == -ETIMEDOUT ? "its file system does not answer" : strerror(-result);
}
