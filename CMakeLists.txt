cmake_minimum_required(VERSION 3.22)
project(hangguard VERSION 0.1.0 LANGUAGES C DESCRIPTION "A watchdog for tests that start processes and share GPU memory")

option(BUILD_TESTING "Build the tests, which need Criterion" ${PROJECT_IS_TOP_LEVEL})
option(HANGGUARD_WERROR "Treat compiler warnings as errors" OFF)
option(HANGGUARD_STATIC_DEPS "Link libuv, libbsd and Jansson statically where possible, for a faster start" ON)
set(HANGGUARD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE HANGGUARD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wformat=2 -Wundef -Wvla "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes>"
                    "$<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>")
# GCC's plain -Wshadow also objects to a variable that is named after its type.
add_compile_options($<IF:$<C_COMPILER_ID:GNU>,-Wshadow=local,-Wshadow>)
if(HANGGUARD_WERROR)
    add_compile_options(-Werror)
endif()
if(HANGGUARD_SANITIZE)
    add_compile_options(-fsanitize=${HANGGUARD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${HANGGUARD_SANITIZE})
endif()

# The build tree has the layout of an installed prefix, so the parts find each other by the same relative paths.
include(GNUInstallDirs)
set(HANGGUARD_HELPER_DIR ${CMAKE_INSTALL_LIBDIR}/hangguard)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
file(RELATIVE_PATH HANGGUARD_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

include(watchdog/dependencies.cmake)

add_subdirectory(watchdog)
add_subdirectory(ipc)
if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
