/* How the build gets cuda.h on a machine with no toolkit. pip is kept to a folder of the test's own. */
#include "support/command.h"

#include <stdlib.h>

SANDBOXED_SUITE(stress_header);

static command_result configure(const char *choice)
{
    setenv("PIP_NO_INDEX", "1", 1);
    setenv("PIP_FIND_LINKS", ".", 1);
    const char *stress = text_format("-DHANGGUARD_STRESS=%s", choice);
    return command_finish_within(command_start(ARGV(CMAKE_COMMAND, "-S", SOURCE_DIRECTORY, "-B", "build", stress,
                                                    "-DBUILD_TESTING=OFF", "-DHANGGUARD_CUDA_TOOLKIT=OFF")),
                                 120);
}

Test(stress_header, it_is_fetched_and_else_on_fails_and_auto_warns)
{
    command_result required = configure("ON");
    assert_status(required, 1);
    assert_contains(required.err, "python3-pip");
    command_result optional = configure("AUTO");
    assert_status(optional, 0);
    assert_contains(optional.err, "python3-pip");
    assert_lacks(file_read("build/compile_commands.json"), "cuda_driver.c");

    if (shell_run("python3 -m pip --version").status != 0)
        cr_skip_test("python3 has no pip");
    command_result packed =
        shell_run("name=nvidia_cuda_runtime_cu12-12.9 && mkdir -p nvidia/cuda_runtime/include $name.dist-info &&"
                  "echo '#define CUDA_VERSION 12090' >nvidia/cuda_runtime/include/cuda.h &&"
                  "printf 'Metadata-Version: 2.1\\nName: nvidia-cuda-runtime-cu12\\nVersion: 12.9\\n' "
                  ">$name.dist-info/METADATA &&"
                  "echo 'Wheel-Version: 1.0' >$name.dist-info/WHEEL &&"
                  "python3 -m zipfile -c $name-py3-none-any.whl nvidia $name.dist-info");
    assert_status(packed, 0);
    command_result fetched = configure("ON");
    assert_status(fetched, 0);
    assert_contains(fetched.out, "fetching nvidia-cuda-runtime-cu12");
    assert_contains(file_read("build/compile_commands.json"), "build/cuda-header/nvidia/cuda_runtime/include");
}
