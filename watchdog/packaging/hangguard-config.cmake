# Gives the targets hangguard::hangguard (the library) and hangguard::cli (the command), and hangguard_guard_tests().
include("${CMAKE_CURRENT_LIST_DIR}/hangguard-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/guard_tests.cmake")
