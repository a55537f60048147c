# The tests build these against an installed hangguard. This target only tells clang-tidy how they are compiled.
add_library(install_test_sources OBJECT EXCLUDE_FROM_ALL consumer/main.c)
target_link_libraries(install_test_sources PRIVATE hangguard)
if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
    target_sources(install_test_sources PRIVATE suite/cases.cpp)
endif()
