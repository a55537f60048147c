"""CPack's packages. The .deb is unpacked into a folder, so this machine stays as it is."""

import re

import pytest
from user import VERSION, assert_cmake_package_works, assert_main_job_works, dynamic_entries, elf_files, run


@pytest.fixture
def deb(installed):
    (package,) = installed.packages.glob(f"hangguard_{VERSION}_*.deb")
    return package


def test_the_deb_works(deb, tmp_path):
    run("dpkg-deb", "--extract", deb, tmp_path)
    assert_main_job_works(tmp_path / "usr/bin/hangguard")
    assert_cmake_package_works(tmp_path / "usr", tmp_path)


def test_the_deb_depends_on_exactly_the_libraries_that_it_loads(deb, tmp_path):
    run("dpkg-deb", "--extract", deb, tmp_path)
    needed = {name for path in elf_files(tmp_path) for name in dynamic_entries(path, "NEEDED")} - {"libhangguard.so.0"}
    multiarch = run("cc", "-print-multiarch").strip()
    owners = {run("dpkg-query", "--search", f"*/lib/{multiarch}/{name}").split(":")[0] for name in needed}
    depends = run("dpkg-deb", "--field", deb, "Depends")
    assert {entry.split()[0] for entry in depends.split(",")} == owners
    assert re.search(r"^Inst hangguard ", run("apt-get", "install", "--simulate", "--reinstall", deb), re.MULTILINE)


def test_the_deb_gives_everything_to_root_and_refreshes_the_loaders_cache(deb, tmp_path):
    assert {line.split()[1] for line in run("dpkg-deb", "--contents", deb).splitlines()} == {"root/root"}
    run("dpkg-deb", "--control", deb, tmp_path)
    # Newer versions of CPack use a trigger.
    assert any("ldconfig" in file.read_text() for file in tmp_path.iterdir() if file.name in ("postinst", "triggers"))


def test_the_tarball_works_wherever_it_is_unpacked(installed, tmp_path):
    (tarball,) = installed.packages.glob("*.tar.gz")
    prefix = tmp_path / "some where"
    prefix.mkdir()
    run("tar", "--extract", "--strip-components=1", "--file", tarball, cwd=prefix)
    assert_main_job_works(prefix / "bin/hangguard")
    assert_cmake_package_works(prefix, tmp_path)
