# hangguard_part(NAME SOURCES... LINK ...): a folder's code, as a static library for the programs and the tests.
function(hangguard_part name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK")
    add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/watchdog ${PROJECT_SOURCE_DIR}/watchdog/include)
    target_link_libraries(${name} PUBLIC ${arg_LINK})
endfunction()

# hangguard_helper(TARGET): a program that only hangguard starts, and so is not on PATH.
function(hangguard_helper target)
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HANGGUARD_HELPER_DIR})
    install(TARGETS ${target} DESTINATION ${HANGGUARD_HELPER_DIR})
endfunction()

hangguard_part(hangguard_base base/duration.c base/locate.c)
target_compile_definitions(hangguard_base PRIVATE HANGGUARD_BIN_TO_LIB="${HANGGUARD_BIN_TO_LIB}")
hangguard_part(hangguard_proc proc/signal.c proc/stat.c proc/tree.c LINK hangguard_base)
hangguard_part(hangguard_text text/escape.c text/secrets.c text/signals.c LINK hangguard::bsd)
hangguard_part(hangguard_record record/json.c LINK hangguard_text hangguard::jansson)

add_executable(hangguard_cli cli/main.c cli/options.c cli/stress.c)
set_target_properties(hangguard_cli PROPERTIES OUTPUT_NAME hangguard)
target_link_libraries(hangguard_cli PRIVATE hangguard_base hangguard_text)
install(TARGETS hangguard_cli)
