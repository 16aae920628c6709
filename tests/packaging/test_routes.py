"""How the build gets a library that is not installed, from repositories that the test makes."""

import hashlib
import os
import shutil
import subprocess

import pytest
from checkout import commit_all
from machine import REPO

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")

PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(user NONE)
set(GPUTAPE_PRIVATE_DIR lib)
include({REPO}/cmake/Libraries.cmake)
foreach(name one two)
  gputape_library(${{name}} HEADER made-up/${{name}}.h VERSION 2
    DEBIAN lib${{name}}-dev ${{name}} GIT made-up/${{name}} v2)
  if(TARGET ${{name}})
    get_target_property(sources ${{name}} INTERFACE_INCLUDE_DIRECTORIES)
  endif()
  if(sources)
    file(READ ${{sources}}/made-up/${{name}}.h text)
    message(STATUS "${{name}} is ${{text}}")
  endif()
endforeach()
gputape_stop_if_missing()
"""


class World:
    """An apt repository and a GitHub, both empty at first. Its path has a space."""

    def __init__(self, folder):
        self.folder = folder / "a world"
        self.mirror, self.github = folder / "mirror", self.folder / "github"
        self.github.mkdir(parents=True)
        self.mirror.mkdir()
        (self.mirror / "Packages").touch()
        (folder / "sources.list").write_text(f"deb [trusted=yes] copy:{self.mirror} ./\n")
        (folder / "apt.conf").write_text(
            f'Dir::Etc::SourceList "{folder}/sources.list"; Dir::Etc::SourceParts "{folder}/none";'
            'APT::Sandbox::User "root";'
        )
        (self.folder / "CMakeLists.txt").write_text(PROJECT)
        self.env = {**os.environ, "APT_CONFIG": str(folder / "apt.conf")}

    def package(self, name, version, has_file=True):
        tree, file = self.folder / f"{name}-{version}", self.mirror / f"{name}_{version}.deb"
        control = f"Package: lib{name}-dev\nVersion: {version}\nArchitecture: all\n"
        for path, text in {
            f"usr/include/made-up/{name}.h": f"package {version}",
            "DEBIAN/control": f"{control}Maintainer: none\nDescription: none\n",
        }.items():
            (tree / path).parent.mkdir(parents=True, mode=0o755)
            (tree / path).write_text(text)
        subprocess.run(["dpkg-deb", "--build", tree, file], check=True, capture_output=True)
        data = file.read_bytes()
        with (self.mirror / "Packages").open("a") as index:
            index.write(f"{control}Filename: {file.name}\nSize: {len(data)}\n")
            index.write(f"SHA256: {hashlib.sha256(data).hexdigest()}\n\n")
        if not has_file:
            file.unlink()

    def repository(self, name):
        header = self.github / f"made-up/{name}.git/made-up/{name}.h"
        header.parent.mkdir(parents=True)
        header.write_text("the tag")
        commit_all(header.parents[1], "v2")
        header.write_text("a later commit")
        commit_all(header.parents[1])

    def configure(self, *options):
        folders = ["-S", self.folder, "-B", self.folder / "build"]
        command = [shutil.which("cmake"), *folders, f"-DGPUTAPE_GIT_BASE={self.github}", *options]
        result = subprocess.run(command, env=self.env, capture_output=True, text=True)
        return result.returncode, result.stdout + result.stderr


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


def test_the_newest_package_that_can_be_had_comes_first_and_then_the_pinned_tag(world):
    for version, has_file in (("2.1", True), ("2.9", True), ("2.10", False)):
        world.package("one", version, has_file)
    world.package("two", "1.9")
    for name in ("one", "two"):
        world.repository(name)
    code, said = world.configure()
    assert code == 0 and "one is package 2.9\n" in said and "two is the tag\n" in said, said

    shutil.rmtree(world.mirror)
    shutil.rmtree(world.github)
    assert world.configure()[0] == 0, "what was fetched is kept"


def test_a_build_for_other_machines_takes_no_binary_package(world):
    for name in ("one", "two"):
        world.package(name, "2.1")
        world.repository(name)
    code, said = world.configure("-DGPUTAPE_FROM_SOURCE=ON")
    assert code == 0 and "one is the tag" in said, said


def test_with_no_route_one_command_names_all_that_is_missing(world):
    world.package("two", "1.9")
    code, said = world.configure()
    assert code != 0 and said.count("CMake Error") == 1
    assert "sudo apt-get install libone-dev libtwo-dev\n" in said
    assert "it is version 1.9, and 2 is needed" in said
    assert said.count("-- Fetching") == 1, "a host that does not answer is asked once"

    world.package("one", "2")
    world.package("two", "2")
    assert world.configure()[0] == 0, "the failure is not remembered"


def test_without_apt_the_command_is_another(world):
    (tools := world.folder / "tools").mkdir()
    (tools / "sh").symlink_to(shutil.which("sh"))
    world.env["PATH"] = str(tools)
    code, said = world.configure("-GNinja", f"-DCMAKE_MAKE_PROGRAM={shutil.which('ninja')}")
    assert code != 0 and "pip install gputape-*.whl" in said and "sudo" not in said, said


def test_with_no_compiler_the_command_is_named(tmp_path):
    hidden = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=ONLY"]
    command = [shutil.which("cmake"), "-S", REPO, "-B", tmp_path, *hidden]
    result = subprocess.run(command, env={}, capture_output=True, text=True)
    assert result.returncode != 0 and "sudo apt-get install g++" in result.stderr
