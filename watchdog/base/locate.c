#include "base/locate.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int locate_beside(const char *file, const char *relative, char ret_path[PATH_MAX])
{
    snprintf(ret_path, PATH_MAX, "%s", relative);
    char real[PATH_MAX];
    if (!realpath(file, real))
        return -errno;
    int folder_length = (int)(strrchr(real, '/') - real);
    if (snprintf(ret_path, PATH_MAX, "%.*s/%s", folder_length, real, relative) >= PATH_MAX)
        return -ENAMETOOLONG;
    return access(ret_path, X_OK) < 0 ? -errno : 0;
}

int locate_helper(const char *name, char ret_path[PATH_MAX])
{
    if (locate_beside("/proc/self/exe", name, ret_path) == 0)
        return 0;
    char relative[PATH_MAX];
    snprintf(relative, sizeof relative, "%s/hangguard/%s", HANGGUARD_BIN_TO_LIB, name);
    return locate_beside("/proc/self/exe", relative, ret_path);
}
