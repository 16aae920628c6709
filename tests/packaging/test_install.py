"""Each way of installing gives a working `gputape` outside the checkout."""

import json
import os
import re
import subprocess
import sys
import sysconfig

import pytest
from checkout import copy_checkout
from machine import BUILD, REPO

pytestmark = pytest.mark.timeout(1500)


def check_works(machine, prefix):
    machine.env = {"PATH": "/usr/bin:/bin", "HOME": str(machine.folder)}
    machine.script(job=["hold=700", "sleep=0.6"])
    result = machine.call(prefix / "bin/gputape", "demo", "scenario.json", "--json", "-")
    assert json.loads(result.stdout)["total"]["job_memory_peak_mib"] == 700, result.stderr
    hooked = [prefix / "bin/gputape", "run", "--instrument", "--json", "-", sys.executable, "-c"]
    result = machine.call(*hooked, "import gputape_instrument.notes; 1 / 0")
    assert json.loads(result.stdout)["post_mortem"]["error"].startswith("ZeroDivisionError")


def check_exports_parquet(machine, prefix):
    result = machine.call(prefix / "bin/gputape", "export", "-o", "a.parquet")
    assert result.returncode == 0, result.stderr
    assert (machine.folder / "a.parquet").read_bytes().startswith(b"PAR1")


def check_pip_install(machine, source):
    venv = machine.folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    # It borrows matplotlib from the tests' own environment, to save downloading it.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run([venv / "bin/pip", "install", source], env=build_environment(), check=True)
    check_works(machine, venv)
    result = machine.call(venv / "bin/gputape", "report", "--plot", "a.png")
    assert (machine.folder / "a.png").exists(), result.stderr
    check_exports_parquet(machine, venv)
    program = "import gputape\nwith gputape.record('a.tape'), gputape.span('a'): pass"
    machine.call(venv / "bin/python", "-c", program)
    assert machine.report("a.tape")["spans"][0]["name"] == "a"
    assert (packages / "gputape/py.typed").exists() and (packages / "gputape/_core.pyi").exists()


def build_environment():
    environment = {**os.environ, "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count())}
    # What is tested is the packaging, and optimising would take most of the time.
    environment["SKBUILD_CMAKE_DEFINE"] = "CMAKE_CXX_FLAGS_RELEASE=-O0"
    return environment


def libraries_needed(path):
    dynamic = subprocess.check_output(["readelf", "-d", path], text=True)
    return re.findall(r"Shared library: \[(\w+)", dynamic)


def build_example(machine, language):
    """Gives the prefix that gputape was installed in, and the example's program."""
    prefix, build = machine.folder / "prefix", machine.folder / "example"
    source = REPO / "examples" / language
    for step in (
        ["--install", BUILD, "--prefix", prefix],
        ["-S", source, "-B", build, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["--build", build],
    ):
        subprocess.run(["cmake", *step], check=True)
    return prefix, build / "train"


def test_cmake_install_needs_only_the_system_runtime(machine):
    prefix = machine.folder / "prefix"
    subprocess.run(["cmake", "--install", BUILD, "--prefix", prefix], check=True)
    check_works(machine, prefix)
    machine.env["PATH"] = os.path.dirname(sys.executable)
    check_exports_parquet(machine, prefix)
    needed = libraries_needed(prefix / "bin/gputape")
    assert "libc" in needed
    assert set(needed) <= {"libc", "libm", "libdl", "libpthread", "libgcc_s", "ld"}


def test_the_c_example_marks_with_nothing_but_the_c_library(machine):
    prefix, train = build_example(machine, "c")
    library = prefix / "lib/libgputape-marks.so"
    assert set(libraries_needed(library)) <= {"libc", "libpthread", "ld"}
    exported = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True).split()
    header = (prefix / "include/gputape/marks.h").read_text()
    assert set(exported) == set(re.findall(r"(gputape_\w+)\(", header))
    alone = machine.call(train)
    assert (alone.returncode, alone.stdout, alone.stderr) == (0, "", "")
    machine.gputape("run", "-o", "a.tape", train)
    summary = machine.report("a.tape")
    assert (summary["steps"]["count"], summary["counts"]["samples"]["total"]) == (20, 640)
    assert [(span["name"], span["count"]) for span in summary["spans"]] == [("epoch", 2)]


def test_the_cpp_example_builds_against_the_installed_package(machine):
    prefix, train = build_example(machine, "cpp")
    result = machine.call(train)
    summary = json.loads(result.stdout)
    assert (summary["steps"]["count"], summary["spans"][0]["count"]) == (40, 2)
    assert summary["spans"][0]["counts"]["samples"]["total"] == 1280
    assert "H100 80GB HBM3 draws" in result.stderr
    exported = subprocess.check_output(
        ["nm", "-DC", "--defined-only", prefix / "lib/libgputape.so"]
    )
    assert b"gputape::Span::end()" in exported and b"gputape_step_begin" in exported
    assert b"fmt::" not in exported and b"TapeReader::" not in exported


@pytest.mark.packaging
def test_a_wheel_built_from_the_source_archive(machine):
    checkout = copy_checkout(machine.folder / "checkout")
    subprocess.run([sys.executable, "-m", "build", checkout], env=build_environment(), check=True)
    (wheel,) = checkout.glob("dist/*.whl")
    check_pip_install(machine, wheel)
