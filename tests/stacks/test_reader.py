"""The reader of Python's stacks, on real interpreters of every version."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from machine import REPO, is_gone, until
from pythons import BUILDS, JOBS, PROBE, VERSIONS, Job, interpreter

PY_SPY = Path(sys.executable).with_name("py-spy")
WAITING = "import os\ndef wait(): print('ready', flush=True); os.read(0, 1)\n"


def asleep_in(job, call):
    """Its threads, once each is in that call."""

    def threads_in_call():
        threads = job.read()["threads"]
        return all(of["stack"] and of["stack"][0][3] == call for of in threads) and threads

    return until(threads_in_call)


def functions(stack):
    return [frame[1] for frame in stack]


def blocks_in_read(pid):
    """On its standard input, by the kernel's word."""
    return Path(f"/proc/{pid}/syscall").read_text().split()[:2] in (["0", "0x0"], ["63", "0x0"])


@pytest.mark.parametrize("build", BUILDS)
def test_frames_equal_py_spys(machine, build):
    job = Job(machine, interpreter(build), JOBS / "varied.py", "400")
    ours = [[frame[:3] for frame in of["stack"]] for of in asleep_in(job, "sleep")]
    dump = machine.call(PY_SPY, "dump", "--nonblocking", "--json", "--pid", str(job.pid))
    assert dump.returncode == 0, dump.stderr
    # From 3.11 it puts the class before a name. gputape's are a traceback's on every version.
    theirs = [
        [[of["filename"], of["name"].split(".")[-1], of["line"]] for of in thread["frames"]]
        for thread in json.loads(dump.stdout)
    ]
    # From 3.13 it also shows the interpreter's own frame around a hot __init__, which has no file.
    theirs = [[frame for frame in stack if frame[0] != "__init__"] for stack in theirs]
    assert sorted(ours) == sorted(theirs)
    assert functions(ours[0]) == ["recurse"] * 401 + ["<module>"]
    assert {"café", "学習", "𠮷田", "batches", "inner", "__init__"} < {of[0][1] for of in ours}


@pytest.mark.parametrize("build", BUILDS)
def test_offsets_are_those_of_the_interpreters_own_headers(machine, build):
    program = "import sysconfig; print(sysconfig.get_path('include'), flush=True); input()"
    job = Job(machine, interpreter(build), "-c", program)
    folders = [f"-I{job.said}{below}" for below in ("", "/internal", "/internal/mimalloc")]
    compiled = machine.call("cc", "-w", *folders, REPO / "tests/stacks/offsets.c", "-o", "offsets")
    assert compiled.returncode == 0, compiled.stderr
    ours = machine.call(PROBE, "layout", str(job.pid)).stdout
    assert set(ours.splitlines()) == set(machine.call("./offsets").stdout.splitlines()) != set()


def test_the_table_of_opcodes_is_that_of_the_interpreters():
    command = [sys.executable, REPO / "scripts/python_opcodes.py", *map(interpreter, VERSIONS)]
    made = subprocess.check_output(command, text=True)
    assert made == (REPO / "src/sources/python/opcodes.hpp").read_text()


@pytest.mark.parametrize("version", VERSIONS)
def test_lines_and_called_names_of_library_code_are_the_compilers(machine, version):
    modules = ["asyncio/tasks.py", "dataclasses.py", "contextlib.py", "statistics.py"]
    result = machine.call(interpreter(version), JOBS / "compiled.py", PROBE, *modules)
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)
    assert found["mistakes"] == []
    assert found["counts"]["named"] > 500
    assert "unnamed" not in found["counts"]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_innermost_frame_names_its_call_in_cold_and_in_hot_code(machine, version):
    job = Job(machine, interpreter(version), JOBS / "calling.py")
    wanted, found = [], []
    while job.said != "done":
        until(lambda: blocks_in_read(job.pid))
        innermost, *outer = job.main_stack()
        wanted.append(job.said)
        found.append(f"{innermost[1]}:{innermost[3]}")
        assert [frame[3] for frame in outer] == ["", ""]
        job.go_on()
    assert found == wanted
    assert len(found) == 30


@pytest.mark.parametrize("version", VERSIONS)
def test_odd_paths_and_deep_recursion_are_bounded_text(machine, version):
    job = Job(machine, interpreter(version), JOBS / "varied.py", "3000", "odd-paths")
    main, *others = (of["stack"] for of in asleep_in(job, "sleep"))
    assert functions(main) == ["recurse"] * 512
    assert [stack[0][:2] for stack in others] == [
        ["caf\ufffd\x1b.py", "undecodable"],
        ["é.py", "subclass"],
        ["x" * 1024, "endless"],
    ]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_main_thread_of_a_fork_is_the_one_that_forked(machine, version):
    program = """
import threading, time
def forking():
    if os.fork(): return
    threading.Thread(target=time.sleep, args=[60], daemon=True).start()
    wait()
    os._exit(0)
threading.Thread(target=forking).start()
time.sleep(60)
"""
    job = Job(machine, interpreter(version), "-Wignore", "-c", WAITING + program)
    (child,) = psutil.Process(job.pid).children()
    machine.started.append(child)
    job.pid = child.pid
    until(lambda: blocks_in_read(job.pid))
    main, other = job.read()["threads"]
    assert (main["is_main"], other["is_main"]) == (True, False)
    assert functions(main["stack"])[:2] == ["wait", "forking"]


@pytest.mark.parametrize("version", VERSIONS)
def test_code_at_the_address_of_freed_code_is_not_taken_for_it(machine, version):
    program = """
for number in range(100, 130):
    space = {"os": os}
    source = "\\n" * number + f"def f{number}(g): print(id(g.__code__), flush=True); wait()"
    space["wait"] = lambda: os.read(0, 1)
    exec(compile(source, f"<{number}>" if number < 115 else f"{number}.py", "exec"), space)
    space[f"f{number}"](space[f"f{number}"])
    space.clear()
"""
    job = Job(machine, interpreter(version), "-c", WAITING + program)
    addresses = []
    for number in range(100, 130):
        until(lambda: blocks_in_read(job.pid))
        addresses.append(job.said)
        file = f"<{number}>" if number < 115 else f"{number}.py"
        assert job.main_stack()[1] == [file, f"f{number}", number + 1, ""]
        job.go_on()
    assert len(set(addresses)) < len(addresses)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_busy_process_with_passing_threads_gives_stacks_of_its_own_code(machine, version):
    program = """
import threading
def leaf(): return 1
def items(): yield leaf()
def work():
    for _ in range(2000): sum(items())
print("ready", flush=True)
while True:
    thread = threading.Thread(target=work); thread.start(); work(); thread.join()
"""
    job = Job(machine, interpreter(version), "-c", program)
    stacks = [of["stack"] for _ in range(500) for of in job.read()["threads"] if of["stack"]]
    lines = {"leaf": {3}, "items": {4}, "work": {5, 6}, "<module>": {7, 8, 9}}
    own = [frame for stack in stacks for frame in stack if frame[0] == "<string>"]
    assert len(own) > 100
    # An instruction that the compiler added has no line.
    assert [frame for frame in own if frame[2] not in {0, *lines[frame[1]]}] == []


def test_an_exec_and_an_end_are_noticed(machine):
    program = WAITING + "wait(); os.execv('/bin/sh', ['sh', '-c', 'echo shell; read line'])"
    job = Job(machine, sys.executable, "-c", program)
    version = f"3.{sys.version_info.minor}"
    before = job.read()
    assert (before["version"], before["is_gone"], before["maps_python"]) == (version, False, True)
    job.go_on()
    after = job.read()
    assert (after["threads"], after["is_gone"], after["maps_python"]) == ([], True, False)

    job = Job(machine, sys.executable, "-c", WAITING + "wait()")
    job.read()
    job.go_on()
    until(lambda: is_gone(psutil.Process(job.pid)))
    assert job.read()["is_gone"]


@pytest.mark.parametrize("name", ["python3", "trainer"])
def test_an_executable_that_was_replaced_is_still_read(machine, name):
    original = Path(interpreter("conda-3.12")).resolve()
    copy = shutil.copy(original, machine.folder / name)
    machine.env["PYTHONHOME"] = str(original.parents[1])
    job = Job(machine, copy, "-c", WAITING + "wait()")
    os.replace(shutil.copy("/bin/sh", machine.folder / "new"), copy)
    assert functions(job.main_stack()) == ["wait", "<module>"]
    assert job.read()["maps_python"]


def test_an_interpreter_in_another_mount_namespace_is_read(machine, namespaces):
    home = Path(interpreter("3.12")).resolve().parents[1]
    (machine.folder / "inside").mkdir()
    script = 'mount --bind "$0" inside && LD_LIBRARY_PATH=inside/lib exec inside/bin/python "$@"'
    job = Job(machine, "unshare", "-Urm", "sh", "-c", script, home, "-c", WAITING + "wait()")
    assert "/inside/" in Path(f"/proc/{job.pid}/maps").read_text()
    assert functions(job.main_stack()) == ["wait", "<module>"]
