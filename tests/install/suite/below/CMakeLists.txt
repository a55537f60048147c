hangguard_guard_tests(TIMEOUT 0.7 EXCLUDE excluded)
shell_test(hang.with_nearer_settings "sleep 60")
shell_test(below.excluded [[test -z "$HANGGUARD_SCOPE"]])
