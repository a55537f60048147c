/* Leaves its working directory, and then prints the path of the supervisor that the library starts. */
#include <hangguard.h>

#include <stdio.h>
#include <unistd.h>

int main(void)
{
    hangguard_scope *scope;
    hangguard_error error = {"cannot change the directory"};
    if (chdir("/") < 0 || hangguard_open(NULL, &scope, &error) < 0) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    const char *argv[] = {"sh", "-c", "readlink /proc/$PPID/exe", NULL};
    hangguard_spawn(scope, &(hangguard_spawn_options){.size = sizeof(hangguard_spawn_options), .argv = argv}, NULL,
                    NULL);
    hangguard_wait(scope, HANGGUARD_ANY, -1, NULL);
    return hangguard_close(scope, NULL, NULL) < 0;
}
