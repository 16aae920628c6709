"""`gputape stacks`."""

import os
import re
import sys

import psutil
import pytest
from machine import python, until
from pythons import Job, interpreter

RANKS = """
import os, subprocess, sys, threading, time
def watch(): time.sleep(600)
def all_reduce(): time.sleep(600)
def stray(): time.sleep(600)
if "RANK" in os.environ:
    for _ in range(2): threading.Thread(target=watch, daemon=True).start()
    stray() if os.environ["RANK"] == "1" else all_reduce()
ranks = [{**os.environ, "RANK": str(rank), "WORLD_SIZE": "3"} for rank in range(3)]
ranks = [subprocess.Popen([sys.executable, __file__], env=env) for env in ranks]
print("ready", flush=True)
time.sleep(600)
"""

WAITING = "print('ready', flush=True); input()"

# Exports what a CPython of some version or build would, and waits.
IMPOSTOR = """
#include <stdio.h>
const unsigned long Py_Version = VERSION;
char PyCode_Type[8], PyUnicode_Type[8], _PyRuntime[4096], EXTRA[8];
int main(void) { puts("ready"); fflush(stdout); return getchar(); }
"""


def shown_when(machine, operand, is_complete):
    def result_if_complete():
        result = machine.gputape("stacks", str(operand))
        return is_complete(result.stdout) and result

    return until(result_if_complete)


def failure(machine, *arguments, code=1, **options):
    result = machine.gputape("stacks", *map(str, arguments), **options)
    assert (result.returncode, result.stdout) == (code, "")
    return result.stderr


def test_a_launchers_pid_shows_its_ranks_with_the_odd_one_first(machine):
    (machine.folder / "train.py").write_text(RANKS)
    shell = Job(machine, "sh", "-c", '"$0" train.py; true', sys.executable)
    launcher, *ranks = psutil.Process(shell.pid).children(recursive=True)
    machine.started += [launcher, *ranks]

    def all_sleep(text):
        return "6 other threads" in text and text.count("in sleep") == len(text.split("\n\n")) == 4

    result = shown_when(machine, shell.pid, all_sleep)
    assert (result.returncode, result.stderr) == (0, "")
    odd, rest, parent, threads = (part.splitlines() for part in result.stdout.split("\n\n"))
    assert re.fullmatch(r"rank 1 \(pid \d+\)", odd[0])
    assert re.fullmatch(r"  stray \(.*train.py:5\), in sleep", odd[1])
    assert re.fullmatch(r"  <module> \(.*train.py:8\)", odd[2])
    assert rest[0].startswith("ranks 0, 2 (pids ") and rest[1].startswith("  all_reduce (")
    assert parent[0] == f"pid {launcher.pid}"
    assert threads[0] == "6 other threads of ranks 0-2" and threads[1].startswith("  watch (")


def test_a_threads_id_stands_for_its_process_and_names_cannot_command_the_terminal(machine):
    program = r"""
import threading
code = compile("print(threading.get_native_id(), flush=True); input()", "\x1b[2J.py", "exec")
threading.Thread(target=exec, args=[code, globals()]).start()
"""
    job = Job(machine, *python(program))
    text = machine.gputape("stacks", job.said).stdout
    assert f"1 other thread of pid {job.pid}\n  <module> (\\x1b[2J.py:1)" in text


def test_what_is_no_python_process_is_an_error(machine):
    shell = Job(machine, "sh", "-c", "echo ready; read line")
    assert f"neither process {shell.pid} nor any below it runs CPython" in failure(
        machine, shell.pid
    )
    for absent in ("0", "4194305", "9" * 30):
        assert f"there is no process {absent}\n" in failure(machine, absent)
    (machine.folder / "4194305").mkdir()
    assert "give ./4194305" in failure(machine, "4194305")
    assert "give one PID" in failure(machine, shell.pid, "run.tape", code=2)
    assert "cannot read absent.tape" in failure(machine, "absent.tape")


@pytest.mark.parametrize(
    ("build", "reason"),
    [("3.8", "older than 3.9"), ("3.14t", "free-threaded Python 3.14")],
)
def test_an_unsupported_interpreter_is_refused_with_the_cure(machine, build, reason):
    job = Job(machine, interpreter(build), "-c", WAITING)
    assert re.search(f"cannot read pid {job.pid}: .*{reason}.*; use ", failure(machine, job.pid))


@pytest.mark.parametrize(
    ("version", "extra", "reason"),
    [
        ("0x030f00f0", "other", "Python 3.15, whose stacks gputape cannot read"),
        ("0x040c00f0", "other", "Python 4.12, whose stacks gputape cannot read"),
        ("0x030e00b2", "other", "a pre-release of Python 3.14"),
        ("0x030c01f0", "PyModule_Create2TraceRefs", "--with-trace-refs"),
        ("0x030c01f0", "other", "has not started"),
        ("0x030d01f0", "other", "has not started"),
    ],
)
@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_what_no_layout_is_known_for_is_refused(machine, version, extra, reason, hash_style):
    options = [f"-DVERSION={version}", f"-DEXTRA={extra}", f"-Wl,--hash-style={hash_style}"]
    machine.call("cc", "-rdynamic", *options, "-xc", "-", input=IMPOSTOR, check=True)
    assert reason in failure(machine, Job(machine, "./a.out").pid)


def test_a_refusal_points_to_the_tape(machine):
    # Such a process is closed to all but root, and without its capabilities root is like others.
    job = Job(machine, *python("import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); " + WAITING))
    launcher = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    result = machine.call(*launcher, machine.executable, "stacks", str(job.pid))
    assert (result.returncode, result.stdout) == (1, "")
    assert f"cannot read pid {job.pid}: permission to read its memory was denied" in result.stderr
    assert "for a job under `gputape run`, give its tape" in result.stderr


@pytest.mark.parametrize("scope", ["1", "2"])
def test_a_refusal_by_yama_names_its_setting(machine, namespaces, scope):
    (machine.folder / "ptrace-scope").symlink_to(scope)
    machine.env["GPUTAPE_SIM_SWITCHES"] = str(machine.folder)
    script = f"""
        mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama || exit 9
        echo {scope} >/proc/sys/kernel/yama/ptrace_scope
        "$0" -c 'import os, time; print(os.getpid(), flush=True); time.sleep(60)' | {{
            read pid; LD_PRELOAD=$2 "$1" stacks $pid; code=$?; kill $pid; exit $code
        }}"""
    files = [sys.executable, machine.executable, machine.sim / "libgputape-hostfaults.so"]
    result = machine.call("unshare", "-Urm", "sh", "-c", script, *files)
    assert result.returncode == 1
    assert f"kernel.yama.ptrace_scope is {scope}, so only root" in result.stderr
    assert "give its tape" in result.stderr
    assert len((machine.folder / "refusals").read_text().splitlines()) == 1


def test_a_tape_shows_the_last_stack_while_the_job_runs_and_after_a_kill(machine):
    program = "def stuck(): input()\nprint('ready', flush=True)\nstuck()"
    wrapper = machine.start("-o", "runs/run.tape", *python(program))
    running = shown_when(machine, "runs/run.tape", lambda text: "in input" in text).stdout
    frames = "  stuck (<string>:1), in input\n  <module> (<string>:3)\n"
    assert running == f"pid {wrapper.job.pid}\n{frames}"
    machine.clean_up()
    assert machine.gputape("stacks", "runs").stdout == running


def test_a_tape_shows_both_sides_of_a_deadlock(machine):
    (machine.folder / "job.py").write_text(
        "import threading\n"
        "lock = threading.Lock()\n"
        "def feed(): lock.acquire()\n"
        "lock.acquire()\n"
        "feeder = threading.Thread(target=feed)\n"
        "feeder.start()\n"
        "print('ready', flush=True)\n"
        "feeder.join()\n"
    )
    machine.start("-o", "run.tape", sys.executable, "job.py")
    both = ["<module> (job.py:8)", "1 other thread of pid", "feed (job.py:3), in acquire"]
    shown = shown_when(machine, "run.tape", lambda text: all(part in text for part in both))
    assert shown.returncode == 0


def test_a_tape_without_stacks_says_why(machine):
    machine.record("-o", "off.tape", "--no-stacks", *python("pass"))
    assert "recorded with --no-stacks" in failure(machine, "off.tape")
