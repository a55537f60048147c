# Finds the system's libraries as hangguard::NAME, and names all the missing packages at once.
set(missing_packages "")

function(hangguard_find name header package)
    cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "ARCHIVES")
    if(HANGGUARD_STATIC_DEPS AND NOT HANGGUARD_SANITIZE)
        set(archives ${arg_ARCHIVES})
    endif()
    find_path(HANGGUARD_${name}_INCLUDE ${header})
    find_library(HANGGUARD_${name}_LIBRARY NAMES ${archives} ${name} NAMES_PER_DIR)
    if(NOT HANGGUARD_${name}_INCLUDE OR NOT HANGGUARD_${name}_LIBRARY)
        set(missing_packages "${missing_packages} ${package}" PARENT_SCOPE)
        return()
    endif()
    add_library(hangguard::${name} UNKNOWN IMPORTED)
    set_target_properties(hangguard::${name} PROPERTIES IMPORTED_LOCATION ${HANGGUARD_${name}_LIBRARY}
                                                        INTERFACE_INCLUDE_DIRECTORIES ${HANGGUARD_${name}_INCLUDE})
endfunction()

find_package(Threads REQUIRED)
hangguard_find(uv uv.h libuv1-dev ARCHIVES libuv_a.a libuv.a)
hangguard_find(bsd bsd/string.h libbsd-dev ARCHIVES libbsd.a)
hangguard_find(jansson jansson.h libjansson-dev ARCHIVES libjansson.a)
hangguard_find(dw elfutils/libdwfl.h libdw-dev)
hangguard_find(elf libelf.h libelf-dev)
if(BUILD_TESTING)
    hangguard_find(criterion criterion/criterion.h libcriterion-dev)
endif()

if(missing_packages)
    message(FATAL_ERROR "Missing packages; on Debian or Ubuntu: apt-get install${missing_packages}\n"
                        "(Only the tests need libcriterion-dev; -DBUILD_TESTING=OFF leaves them out.)")
endif()
target_link_libraries(hangguard::uv INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
