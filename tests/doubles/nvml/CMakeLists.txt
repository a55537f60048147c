add_library(nvml_double SHARED nvml.c)
set_target_properties(nvml_double PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/doubles/nvml)
target_compile_options(nvml_double PRIVATE -Wno-missing-prototypes)
