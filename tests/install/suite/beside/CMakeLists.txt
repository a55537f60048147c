shell_test(hang.in_a_subdirectory "sleep 60" TIMEOUT 0.5)
shell_test(beside.not_excluded [[test -n "$HANGGUARD_SCOPE"]])
