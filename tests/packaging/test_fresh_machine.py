"""Each install, as a user without root on a system without the libraries. It takes 20 minutes."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from checkout import commit_all, copy_checkout
from fresh_debian import Sandbox, bootstrapped, make_stand_ins
from machine import REPO

pytestmark = [
    pytest.mark.packaging,
    pytest.mark.timeout(2400),
    pytest.mark.skipif(
        not os.environ.get("GPUTAPE_TEST_INSTALLS"),
        reason="needs root, debootstrap, micromamba and GPUTAPE_TEST_INSTALLS=1",
    ),
]

DEMO = "demo --quiet --json /home/user/demo.json --output /home/user/demo.tape"
MARKS = """
import sys, threading, time, gputape
with gputape.record("/home/user/marks.tape") as recording:
    for _ in gputape.steps(range(5)): pass
assert recording.summary()["steps"]["count"] == 5
try: gputape.load("/home/user/marks.py")
except gputape.Error: print("refused")
# Python ends this thread as it comes back from the extension, by unwinding its C++ frames.
def read():
    while True: gputape.load("/home/user/demo.tape").summary()
threading.Thread(target=read, daemon=True).start()
time.sleep(0.2)
"""
# What is tested is how the libraries are got, and optimising would take most of the time.
QUICKLY = "--config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"


def succeeded(result):
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-5000:]
    return result.stdout + result.stderr


def check_demo(sandbox):
    total = json.loads((sandbox.home / "demo.json").read_text())["total"]
    assert total["job_memory_peak_mib"] > 30_000 and total["energy_j"] > 0


def check_installed(sandbox):
    shutil.rmtree(sandbox.home / "gputape", ignore_errors=True)
    succeeded(sandbox.call(f"/home/user/env/bin/gputape {DEMO}"))
    check_demo(sandbox)
    (sandbox.home / "marks.py").write_text(MARKS)
    assert "refused" in succeeded(sandbox.call("/home/user/env/bin/python /home/user/marks.py"))


def conda_env(name, *packages):
    return subprocess.check_output([REPO / "scripts/conda-env", name, *packages], text=True).strip()


def conda_python(version):
    return conda_env(f"pythons/{version}", f"python={version}")


@pytest.fixture
def debian(tmp_path):
    sandbox = Sandbox(bootstrapped(), tmp_path)
    commit_all(copy_checkout(sandbox.home / "gputape"))
    packages = succeeded(sandbox.call("dpkg-query --show"))
    assert not re.search(r"(cli11|fmt|json3|event|zlib1g|utf8proc|absl|python3\S*)-dev", packages)
    assert not re.search(r"^(cmake|make|npm|sudo)\s", packages, re.M)
    return sandbox


def test_pip_installs_the_checkout(debian):
    succeeded(debian.shell("python3 -m venv env; . env/bin/activate; cd gputape; pip install ."))
    check_installed(debian)
    succeeded(debian.shell("env/bin/gputape report demo.tape --plot a.png --html a.html"))
    assert (debian.home / "a.png").exists() and (debian.home / "a.html").exists()


def test_pip_installs_from_git(debian):
    install = f"env/bin/pip install git+file:///home/user/gputape {QUICKLY}"
    succeeded(debian.shell(f"python3 -m venv env; {install}"))
    check_installed(debian)


def test_pip_builds_the_pinned_sources_where_apt_has_nothing(debian, tmp_path):
    libraries = make_stand_ins(debian.home / "github", tmp_path / "sources")
    debian.cut_off_apt()
    debian.mounts["/opt/python"] = conda_python("3.13")
    install = f"env/bin/pip install --verbose ./gputape {QUICKLY}"
    said = succeeded(debian.shell(f"/opt/python/bin/python -m venv env; {install}"))
    assert said.count("-- Fetching https://github.com/") == libraries
    check_installed(debian)


def test_with_no_route_the_one_command_that_is_named_helps(debian):
    debian.cut_off_apt()
    failed = debian.shell("python3 -m venv env; env/bin/pip install ./gputape")
    assert failed.returncode != 0
    (command,) = re.findall(r"sudo (apt-get install .*)", failed.stderr)
    succeeded(debian.shell(f"unset APT_CONFIG; apt-get update; {command} --yes", user=0))
    succeeded(debian.shell(f"env/bin/pip install ./gputape {QUICKLY}"))
    check_installed(debian)


def test_dev_runs_a_job_with_no_pip_and_shows_its_progress(debian):
    succeeded(debian.shell("apt-get remove --yes python3-venv python3.11-venv python3-pip-whl", 0))
    result = debian.shell("echo typed | gputape/dev run cat")
    succeeded(result)
    assert result.stdout == "typed\n"
    assert len(re.findall(r"building build/release, \d+:\d\d", result.stderr)) > 1
    succeeded(debian.shell(f"gputape/dev {DEMO}"))
    check_demo(debian)


def test_dev_builds_the_hardware_check_with_no_micromamba(debian):
    result = debian.shell("gputape/dev gpu-check --simulate --short --only calls")
    assert result.returncode == 3, result.stderr
    assert "The driver loads in" in result.stdout and "No module named 'torch'" in result.stdout


@pytest.fixture(scope="module")
def made():
    return subprocess.check_output([REPO / "dev", "wheel"], text=True).split()


@pytest.fixture
def old_system(made, tmp_path):
    """Nothing but glibc 2.28, which RHEL 8 has, and a libgcc."""
    toolchain = conda_env("manylinux")
    (system,) = Path(toolchain).glob("*/sysroot")
    sandbox = Sandbox(system, tmp_path)
    (sandbox.home / "lib").mkdir()
    shutil.copy(f"{toolchain}/lib/libgcc_s.so.1", sandbox.home / "lib")
    sandbox.env["LD_LIBRARY_PATH"] = "/home/user/lib"
    assert "version 2.28" in succeeded(sandbox.call("/lib64/libc.so.6"))
    for path in made:
        shutil.copy(path, sandbox.home)
    return sandbox


def test_auditwheel_accepts_each_wheel_and_no_file_names_the_toolchain(made):
    wheels = [path for path in made if path.endswith(".whl")]
    tags = [re.search(r"-(cp\d+-\w+)-manylinux_2_28_", wheel)[1] for wheel in wheels]
    assert tags == ["cp39-cp39", "cp310-cp310", "cp311-cp311", "cp312-abi3"]
    for wheel in wheels:
        said = subprocess.check_output([REPO / ".venv/bin/auditwheel", "show", wheel], text=True)
        assert int(re.search(r'tag:\s+"manylinux_2_(\d+)_', said)[1]) <= 28
    files = [of for of in (REPO / "build/portable").rglob("*") if of.is_file()]
    programs = [of for of in files if of.read_bytes().startswith(b"\x7fELF")]
    dynamic = subprocess.check_output(["readelf", "--dynamic", *programs], text=True)
    assert len(programs) == 9 and not re.search(r"RPATH|RUNPATH|libstdc", dynamic)


@pytest.mark.parametrize("version", ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"])
def test_a_wheel_works_on_glibc_2_28(old_system, version):
    old_system.mounts["/opt/python"] = conda_python(version)
    succeeded(old_system.call("/opt/python/bin/python -m venv /home/user/env"))
    install = "-m pip install --no-index --no-deps --find-links /home/user gputape"
    succeeded(old_system.call(f"/home/user/env/bin/python {install}"))
    check_installed(old_system)


def test_a_wheel_works_in_another_python_than_built_it(made, debian):
    for path in made:
        shutil.copy(path, debian.home)
    succeeded(debian.shell("python3 -m venv env; env/bin/pip install gputape-*-cp311-*.whl"))
    check_installed(debian)


def test_the_tarball_works_with_no_python(old_system):
    (tarball,) = old_system.home.glob("*.tar.gz")
    subprocess.run(["tar", "-xf", tarball, "-C", old_system.home], check=True)
    (executable,) = old_system.home.glob("*/bin/*")
    succeeded(old_system.call(f"/home/user/{executable.relative_to(old_system.home)} {DEMO}"))
    check_demo(old_system)
