# hangguard_part(NAME SOURCES... LINK ...): a folder's code, as a static library for the programs and the tests.
function(hangguard_part name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK")
    add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/watchdog ${PROJECT_SOURCE_DIR}/watchdog/include)
    target_link_libraries(${name} PUBLIC ${arg_LINK})
endfunction()

# hangguard_helper(TARGET): a program that only hangguard starts, and so is not on PATH.
function(hangguard_helper target)
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${HANGGUARD_HELPER_OUTPUT})
    set_property(GLOBAL APPEND PROPERTY HANGGUARD_HELPERS ${target})
endfunction()

hangguard_part(hangguard_base base/descriptors.c base/duration.c base/locate.c base/names.c base/thread.c
               LINK Threads::Threads)
target_compile_definitions(hangguard_base PRIVATE HANGGUARD_BIN_TO_LIB="${HANGGUARD_BIN_TO_LIB}")
hangguard_part(hangguard_proc proc/formats.c proc/signal.c proc/stat.c proc/timeboxed.c proc/tree.c LINK hangguard_base)
hangguard_part(hangguard_protocol protocol/protocol.c)
hangguard_part(hangguard_text text/byte_count.c text/escape.c text/gnu_timeout.c text/secrets.c text/signals.c
               LINK hangguard_base hangguard::bsd)
hangguard_part(hangguard_record record/journal.c record/json.c record/origin.c record/outlet.c record/output_path.c
               record/recorder.c record/report_file.c
               LINK hangguard_base hangguard_text hangguard::jansson)
hangguard_part(hangguard_report
    report/cases.c
    report/census.c
    report/chart.c
    report/culprit.c
    report/digest.c
    report/document.c
    report/findings.c
    report/github.c
    report/groups.c
    report/html.c
    report/junit.c
    report/margins.c
    report/outline.c
    report/ranks.c
    report/reader.c
    report/run.c
    report/sources.c
    report/story.c
    report/text.c
    report/timeline.c
    LINK hangguard_inspect hangguard_record)
hangguard_part(hangguard_supervisor
    supervisor/backstop.c
    supervisor/conclusion.c
    supervisor/engine.c
    supervisor/escalation.c
    supervisor/hang.c
    supervisor/junit_file.c
    supervisor/launch.c
    supervisor/leak.c
    supervisor/ledger.c
    supervisor/quarry.c
    supervisor/recognize.c
    supervisor/remnant.c
    supervisor/roster.c
    supervisor/scope.c
    supervisor/takedown.c
    supervisor/tally.c
    supervisor/time_limit.c
    supervisor/watch.c
    LINK hangguard_inspect hangguard_proc hangguard_record hangguard_report hangguard::uv)
hangguard_part(hangguard_wrapper wrapper/command.c wrapper/heartbeat.c wrapper/lock.c wrapper/notice.c wrapper/relay.c
               wrapper/run.c wrapper/timeout.c wrapper/wrapper.c LINK hangguard_supervisor)

hangguard_part(hangguard_server server/followed.c server/outer_guard.c server/process_requests.c server/requests.c
               server/server.c server/sweep_requests.c server/wards.c LINK hangguard_protocol hangguard_supervisor)
add_executable(hangguard-supervisor server/main.c)
target_link_libraries(hangguard-supervisor PRIVATE hangguard_server)
hangguard_helper(hangguard-supervisor)

# The files of base/ are named here because they define public functions, which a static library would not offer, and
# those of text/ because the rest of that folder needs libbsd.
add_library(hangguard SHARED client/baseline.c client/connection.c client/following.c client/process.c client/scope.c
            client/supervisor_program.c base/duration.c base/names.c text/escape.c text/secrets.c)
add_library(hangguard::hangguard ALIAS hangguard)
set_target_properties(hangguard PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(hangguard PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(hangguard PRIVATE hangguard_proc hangguard_protocol ${CMAKE_DL_LIBS})
target_link_options(hangguard PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/client/exports.map)
add_dependencies(hangguard hangguard-supervisor hangguard-inspector)

add_library(hangguard_commands OBJECT
    cli/ctest.c
    cli/doctor.c
    cli/gpu.c
    cli/inspect.c
    cli/main.c
    cli/options.c
    cli/report.c
    cli/run.c
    cli/stress.c
    cli/timeout.c
)
target_link_libraries(hangguard_commands PUBLIC hangguard_wrapper hangguard_inspect hangguard_report)
add_executable(hangguard_cli)
set_target_properties(hangguard_cli PROPERTIES OUTPUT_NAME hangguard)
target_link_libraries(hangguard_cli PRIVATE hangguard_commands)
include(static_command.cmake)

add_subdirectory(inspect)

if(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(python)
endif()
