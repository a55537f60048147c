"""`pip install` of a wheel built here, and of a git URL. tests/python/test_wheel.py tries its plugin."""

import sys

import pytest
from user import assert_carries_its_libraries, assert_main_job_works, run


@pytest.fixture(scope="module", params=["wheel", "git URL"])
def programs(request, repository, new_environment, tmp_path_factory):
    if request.param == "git URL":
        without_toolkit = "--config-settings=cmake.define.HANGGUARD_CUDA_TOOLKIT=OFF"
        return new_environment(without_toolkit, f"git+{repository.as_uri()}")
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--wheel-dir", folder, repository)
    return new_environment(*folder.glob("*.whl"))


@pytest.fixture
def package(programs):
    (folder,) = programs.parent.glob("lib/*/site-packages/hangguard")
    return folder


def test_the_main_job_works(programs):
    assert_main_job_works(programs / "hangguard")


def test_it_carries_its_libraries_and_their_licences(package):
    assert_carries_its_libraries(package)
    licenses = package / "share/doc/hangguard/licenses"
    for library in (package / "lib/hangguard/bundled").iterdir():
        assert (licenses / f"{library.name.split('.')[0]}.copyright").read_text()
    assert "LESSER GENERAL PUBLIC LICENSE" in (licenses / "LGPL-3").read_text()
