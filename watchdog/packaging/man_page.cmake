# Fills hangguard.1.in from the --help of each subcommand, and so from the option tables.
# Usage: cmake -DPROGRAM=FILE -DVERSION=TEXT -DOUTPUT=FILE -P man_page.cmake
cmake_minimum_required(VERSION 3.22)

function(roff_escape variable)
    string(REPLACE "\\" "\\e" text "${${variable}}")
    string(REPLACE "-" "\\-" text "${text}")
    string(REGEX REPLACE "\n([.'])" "\n\\\\&\\1" text "${text}")
    set(${variable} "${text}" PARENT_SCOPE)
endfunction()

# Takes what follows the usage line: a summary, a line for each option, and paragraphs whose tables are indented.
function(roff_from_help variable)
    set(text "${${variable}}")
    string(REGEX REPLACE "\n  ((\\\\-[A-Za-z], )?\\\\-\\\\-[^ \n]+)( ?[^ \n]*) +" "\n.TP\n\\\\fB\\1\\\\fI\\3\\\\fR\n"
           text "${text}")
    string(REGEX REPLACE "((\n  [^\n]*)+)" "\n.nf\\1\n.fi" text "${text}")
    string(REPLACE "\n\n.TP" "\n.TP" text "${text}")
    string(REPLACE "\n\n" "\n.PP\n" text "${text}")
    set(${variable} "${text}" PARENT_SCOPE)
endfunction()

execute_process(COMMAND ${PROGRAM} --help OUTPUT_VARIABLE overview COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n  [a-z]+" names "${overview}")
list(TRANSFORM names STRIP)

set(synopsis "")
set(subcommands "")
foreach(name IN LISTS names)
    execute_process(COMMAND ${PROGRAM} ${name} --help OUTPUT_VARIABLE help ERROR_VARIABLE complaint)
    roff_escape(help)
    if(help MATCHES "^usage: hangguard ${name} ([^\n]*[^\n ]) *(\n.*)$")
        string(APPEND synopsis ".B hangguard ${name}\n${CMAKE_MATCH_1}\n.br\n")
        set(body "${CMAKE_MATCH_2}")
        roff_from_help(body)
        string(APPEND subcommands ".SS hangguard ${name}${body}")
    elseif(NOT name STREQUAL "stress") # a build without cuda.h lacks that one
        message(FATAL_ERROR "`hangguard ${name} --help` does not begin with its usage: ${help}${complaint}")
    endif()
endforeach()
string(REGEX REPLACE "\n.br\n$" "" synopsis "${synopsis}")
string(STRIP "${subcommands}" subcommands)
configure_file(${CMAKE_CURRENT_LIST_DIR}/hangguard.1.in ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})
