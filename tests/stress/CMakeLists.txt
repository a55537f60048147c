if(NOT TARGET hangguard-stress)
    return()
endif()
add_subdirectory(../doubles/cuda ../doubles/cuda)

hangguard_suite(stress driver.c faults.c header.c parts.c protocol.c runs.c scenarios.c shortage.c support.c
                usage.c LINK hangguard_stress_parts)
target_compile_definitions(test_stress PRIVATE CMAKE_COMMAND="${CMAKE_COMMAND}" SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")
add_dependencies(test_stress cuda_double hangguard-stress)

add_executable(bare_loop ../bench/stress/bare_loop.c)
target_link_libraries(bare_loop PRIVATE hangguard_stress_parts)
set_target_properties(bare_loop PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bench)
