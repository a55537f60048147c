/* A user of the library, whose child hangs. It ends with the scope's status. */
#include <hangguard.h>
#include <stdio.h>

int main(void)
{
    hangguard_options options = HANGGUARD_INIT(hangguard_options);
    options.timeout_s = 0.5;
    hangguard_scope *scope;
    hangguard_error error;
    if (hangguard_open(&options, &scope, &error) < 0) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    hangguard_spawn_options child = HANGGUARD_INIT(hangguard_spawn_options);
    child.argv = (const char *[]){"sleep", "60", NULL};
    hangguard_process process;
    hangguard_exit end = HANGGUARD_INIT(hangguard_exit);
    if (hangguard_spawn(scope, &child, &process, NULL) == 0)
        hangguard_wait(scope, process, -1, &end);
    hangguard_summary summary = HANGGUARD_INIT(hangguard_summary);
    hangguard_close(scope, NULL, &summary);
    return summary.exit_status;
}
