# The build tree has the layout of an installed prefix, so the parts find each other by the same relative paths.
if(HANGGUARD_INSTALL)
    include(GNUInstallDirs)
else()
    # GNUInstallDirs writes to the cache, and so would move a parent project's own files.
    set(CMAKE_INSTALL_BINDIR bin)
    set(CMAKE_INSTALL_LIBDIR lib)
endif()
set(HANGGUARD_HELPER_DIR ${CMAKE_INSTALL_LIBDIR}/hangguard)

if(IS_ABSOLUTE ${CMAKE_INSTALL_BINDIR} OR IS_ABSOLUTE ${CMAKE_INSTALL_LIBDIR})
    set(HANGGUARD_BUILD_BINDIR root${CMAKE_INSTALL_FULL_BINDIR})
    set(HANGGUARD_BUILD_LIBDIR root${CMAKE_INSTALL_FULL_LIBDIR})
else()
    set(HANGGUARD_BUILD_BINDIR ${CMAKE_INSTALL_BINDIR})
    set(HANGGUARD_BUILD_LIBDIR ${CMAKE_INSTALL_LIBDIR})
endif()
file(RELATIVE_PATH HANGGUARD_BIN_TO_LIB /${HANGGUARD_BUILD_BINDIR} /${HANGGUARD_BUILD_LIBDIR})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# A generator expression keeps a multi-config generator from adding a folder for each configuration.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/${HANGGUARD_BUILD_BINDIR}>)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/${HANGGUARD_BUILD_LIBDIR}>)
set(HANGGUARD_HELPER_OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hangguard)

# A parent project's choices must not take that layout apart, or fill its own folders.
set(CMAKE_BUILD_WITH_INSTALL_RPATH OFF)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "")
string(TOUPPER "${CMAKE_BUILD_TYPE};${CMAKE_CONFIGURATION_TYPES}" HANGGUARD_CONFIGURATIONS)
foreach(configuration ${HANGGUARD_CONFIGURATIONS})
    set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY_${configuration} "")
endforeach()

# These can only be removed from the targets: an empty one would still take the place of the folders above.
function(hangguard_keep_layout)
    foreach(configuration ${HANGGUARD_CONFIGURATIONS})
        set_property(TARGET ${ARGN} PROPERTY RUNTIME_OUTPUT_DIRECTORY_${configuration})
        set_property(TARGET ${ARGN} PROPERTY LIBRARY_OUTPUT_DIRECTORY_${configuration})
    endforeach()
endfunction()
