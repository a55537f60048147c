# A project with opinions, which takes hangguard from the repository at HANGGUARD_URL.
cmake_minimum_required(VERSION 3.22)
project(parent C)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_UNITY_BUILD ON)
add_compile_options(-Werror -Wpedantic -Wconversion)
foreach(kind RUNTIME LIBRARY ARCHIVE)
    set(CMAKE_${kind}_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/out)
    set(CMAKE_${kind}_OUTPUT_DIRECTORY_DEBUG ${PROJECT_BINARY_DIR}/out CACHE PATH "")
endforeach()

include(FetchContent)
FetchContent_Declare(hangguard GIT_REPOSITORY ${HANGGUARD_URL} GIT_TAG main)
FetchContent_MakeAvailable(hangguard)

include(CTest)
hangguard_guard_tests()
add_executable(consumer ../consumer/main.c)
target_compile_options(consumer PRIVATE -Wno-error)
target_link_libraries(consumer PRIVATE hangguard::hangguard)
install(TARGETS consumer)

add_test(NAME hangs COMMAND sleep 60)
set_tests_properties(hangs PROPERTIES TIMEOUT 0.5)
