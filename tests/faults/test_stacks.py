"""Stacks are read however the job starts, and whatever keeps them from being read costs only them.

The switch `ptrace-scope` stands in for Yama, which the tests' kernel may lack.
"""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from machine import JOB, is_gone, python, until
from pythons import interpreter
from recorded_job import troubles
from taped_stacks import await_reasons, await_stacks, reasons, samples_in, tape_so_far

# Waits in a function of the given name, until the file "end" is there.
WAITER = """
import os, sys, time
def wait_in(name):
    exec(f"def {name}():\\n while not os.path.exists('end'): time.sleep(0.02)\\n{name}()")
if __name__ == "__main__":
    wait_in(sys.argv[1])
"""

FAMILY = """
import os, sys, threading, time
from waiter import wait_in
if os.fork() == 0:
    wait_in("worker"), os._exit(0)
if os.fork() == 0:
    os.fork() or wait_in("orphan"), os._exit(0)
threading.Thread(target=wait_in, args=["thread"]).start()
wait_in("rank")
"""

START_WAITERS = """
import subprocess
waiters = [subprocess.Popen([sys.executable, "-S", "waiter.py", name]) for name in {}]
"""


@pytest.fixture(autouse=True)
def waiter(machine):
    (machine.folder / "waiter.py").write_text(WAITER)
    yield
    (machine.folder / "end").touch()


def end_waiters(machine, wrapper):
    (machine.folder / "end").touch()
    _, said = wrapper.communicate(timeout=60)
    assert wrapper.returncode == 0, said
    return said


def refusals(machine):
    log = machine.folder / "refusals"
    return log.read_text().splitlines() if log.exists() else []


def test_the_wrapper_opens_all_of_a_job_for_the_recorder(machine, host_switch):
    host_switch("ptrace-scope").on(1)
    script = 'echo; read go; RANK=3 WORLD_SIZE=4 "$@"; true'
    wrapper = machine.start("-o", "run.tape", "sh", "-c", script, "sh", *python(FAMILY))
    print(file=wrapper.stdin, flush=True)
    names = ["rank", "thread", "worker", "orphan"]
    tape = await_stacks(machine, *names, count=3)
    rank, thread, worker, orphan = (samples_in(tape, name)[-1]["thread"] for name in names)
    assert (rank["parent_pid"], rank["is_main"], rank["rank"]) == (wrapper.job.pid, True, 3)
    assert (thread["pid"], thread["is_main"]) == (rank["pid"], False)
    assert (worker["parent_pid"], worker["is_main"], worker["rank"]) == (rank["pid"], True, 3)
    assert orphan["pid"] not in (rank["pid"], worker["pid"])
    end_waiters(machine, wrapper)
    assert (refusals(machine), reasons(tape_so_far(machine))) == ([], [])


def test_a_job_that_records_itself_passes_its_own_memory(machine, host_switch, way, start):
    """Only a wrapper can open its children too."""
    host_switch("ptrace-scope").on(1)
    job = start()
    job.do(START_WAITERS.format(["child"]))
    await_stacks(machine, "readinto")
    if way == "run":
        await_stacks(machine, "child")
    else:
        await_reasons(machine)
    job.do("open('end', 'w').close(); waiters[0].wait()")
    assert troubles(job.finish()) == ["no_stacks"] * (way == "library")
    assert len(refusals(machine)) == (way == "library")


def test_a_refusal_is_met_once_for_a_process_and_told_once(machine, host_switch):
    host_switch("ptrace-scope").on(2)
    script = 'echo; "$@" one & "$@" two & wait'
    wrapper = machine.start("-o", "run.tape", "sh", "-c", script, "sh", sys.executable, "waiter.py")
    until(lambda: len(refusals(machine)) >= 2 and machine.recorded_s() > 1.5)
    said = " ".join(end_waiters(machine, wrapper).split())
    assert len(refusals(machine)) == len(set(refusals(machine)))
    tape = tape_so_far(machine)
    (reason,) = reasons(tape)
    assert "permission" in reason
    assert (tape.stacks, said.count(reason)) == ([], 1)
    assert tape.series[1, "power_w"]


@pytest.mark.parametrize("has_yama", [False, True])
def test_without_its_wrapper_the_recorder_reads_what_it_can(machine, host_switch, has_yama):
    """With Yama, this shows that the stand-in does refuse the recorder."""
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if has_yama:
        host_switch("ptrace-scope").on(1)
    elif os.geteuid() != 0 and scope.exists() and scope.read_text().strip() != "0":
        pytest.skip("this kernel has Yama")
    script = 'echo; "$@" early & until [ -e go ]; do sleep 0.02; done; "$@" late'
    wrapper = machine.start("-o", "run.tape", "sh", "-c", script, "sh", sys.executable, "waiter.py")
    await_stacks(machine, "early")
    wrapper.kill()
    wrapper.wait()
    (machine.folder / "go").touch()
    if has_yama:
        await_reasons(machine)
    else:
        await_stacks(machine, "late")
    so_far = len(samples_in(tape_so_far(machine), "early"))
    tape = await_stacks(machine, "early", count=so_far + 1)
    assert bool(samples_in(tape, "late")) != has_yama
    assert len(refusals(machine)) == len(reasons(tape)) == has_yama


def test_a_process_is_followed_through_exec_and_past_an_unknown_version(machine):
    steps = 'def before(): input()\nprint("ready", flush=True); before()\n'
    then = "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"
    old = [interpreter("3.8"), "-c", steps + then]
    last = [sys.executable, "waiter.py", "after"]
    wrapper = machine.start("-o", "run.tape", *python(steps + then), *old, *last)
    await_stacks(machine, "before")
    print(file=wrapper.stdin, flush=True)
    (reason,) = await_reasons(machine)
    assert "older than 3.9" in reason
    print(file=wrapper.stdin, flush=True)
    tape = await_stacks(machine, "after")
    assert {each["thread"]["pid"] for each in tape.stacks} == {wrapper.job.pid}
    end_waiters(machine, wrapper)


# Its child stays between vfork and exec until the pipe has a writer.
SPAWNER = """
import os
os.mkfifo("pipe")
def spawn():
    opens = [(os.POSIX_SPAWN_OPEN, 0, "pipe", os.O_RDONLY, 0)]
    os.waitpid(os.posix_spawn("/bin/sleep", ["sleep", "0.3"], {}, file_actions=opens), 0)
print(flush=True)
spawn()
"""


def test_a_child_that_still_has_its_parents_memory_is_not_read(machine):
    wrapper = machine.start("-o", "run.tape", *python(SPAWNER))
    await_stacks(machine, "spawn", count=15)
    (machine.folder / "pipe").write_text("")
    end_waiters(machine, wrapper)
    assert {each["thread"]["pid"] for each in tape_so_far(machine).stacks} == {wrapper.job.pid}


EMBEDDER = r"""
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char** words) {
  puts("ready"), fflush(stdout), getchar();
  void* python = dlopen(words[1], RTLD_NOW | RTLD_GLOBAL);
  return ((int (*)(int, char**))dlsym(python, "Py_BytesMain"))(count - 1, words + 1);
}
"""


def test_a_program_that_loads_python_late_is_found(machine):
    home = Path(interpreter("conda-3.12")).parents[1]
    compiler = ["cc", "-x", "c", "-", "-o", machine.folder / "embedder", "-ldl"]
    subprocess.run(compiler, input=EMBEDDER, text=True, check=True)
    machine.env["PYTHONHOME"] = str(home)
    library = home / "lib/libpython3.12.so.1.0"
    wrapper = machine.start("-o", "run.tape", "./embedder", library, "waiter.py", "embedded")
    until(lambda: machine.recorded_s() > 0.5)
    print(file=wrapper.stdin, flush=True)
    await_stacks(machine, "embedded")
    end_waiters(machine, wrapper)


CROWD = """
import os, time
from waiter import wait_in
over, _ = pipe = os.pipe()
def idle(): os.close(pipe[1]), os.read(over, 1)
def busy():
    while not os.path.exists("end"): sum(range(100_000)), time.sleep(0.02)
for _ in range(12):
    os.fork() or (idle(), os._exit(0))
print(flush=True), input()
os.fork() or (busy(), os._exit(0))
wait_in("parent")
"""


def test_idle_processes_give_way_to_one_that_works(machine):
    """With so few descriptors the recorder reads 8 processes at a time."""
    options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))}
    wrapper = machine.start("-o", "run.tape", *python(CROWD), **options)
    tape = await_stacks(machine, "idle", count=30)
    assert len({each["thread"]["pid"] for each in tape.stacks}) == 8
    print(file=wrapper.stdin, flush=True)
    await_stacks(machine, "busy")
    end_waiters(machine, wrapper)


UNTOUCHED = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
def asleep(): print("ready", flush=True); input()
asleep()
print(len(signal.sigpending()))
"""


def test_the_job_is_never_woken_stopped_or_signalled(machine):
    wrapper = machine.start("-q", "-o", "run.tape", *python(UNTOUCHED))
    so_far = len(samples_in(await_stacks(machine, "asleep", count=3), "asleep"))
    until(lambda: wrapper.job.status() == "sleeping")
    switches = wrapper.job.num_ctx_switches()
    await_stacks(machine, "asleep", count=so_far + 10)
    assert wrapper.job.num_ctx_switches() == switches
    assert "TracerPid:\t0\n" in Path(f"/proc/{wrapper.job.pid}/status").read_text()
    assert wrapper.communicate("\n")[0] == "0\n"


@pytest.mark.parametrize("stall", ["memory-open-stalled", "memory-read-stalled"])
def test_memory_that_does_not_answer_holds_up_nothing_else(machine, host_switch, stall):
    host_switch(stall).on("/proc")
    wrapper = machine.start("-o", "run.tape", *python("print(flush=True); input()"))
    until(lambda: machine.recorded_s() > 1.5)
    assert thread_count(wrapper) == 1 + (stall == "memory-open-stalled")
    wrapper.terminate()
    assert wrapper.wait(30) == -signal.SIGTERM
    until(lambda: is_gone(wrapper.recorder))
    summary = machine.report("run.tape")
    assert (summary["complete"], troubles(summary), tape_so_far(machine).stacks) == (True, [], [])


def thread_count(wrapper):
    return len(os.listdir(f"/proc/{wrapper.pid}/task"))


def test_a_kill_of_everything_leaves_the_last_stacks(machine):
    moves_on = "import waiter\ndef first(): print(flush=True); input()\nfirst()\n"
    wrapper = machine.start("-o", "run.tape", *python(moves_on + "waiter.wait_in('last')"))
    await_stacks(machine, "first")
    print(file=wrapper.stdin, flush=True)
    await_stacks(machine, "last")
    for process in (wrapper.recorder, wrapper, wrapper.job):
        process.kill()
    until(lambda: is_gone(wrapper.recorder))
    assert not machine.report("run.tape")["complete"]
    (group,) = machine.report("run.tape")["post_mortem"]["stacks"]
    assert group["frames"][0]["function"] == "last"


def test_a_suspended_job_has_no_samples_that_could_pass_for_a_hang(machine):
    wrapper = machine.start(
        "-o", "run.tape", *python("def here(): print(flush=True); input()\nhere()")
    )
    await_stacks(machine, "here")
    wrapper.job.suspend()
    until(lambda: machine.recorded_s() * 1000 > tape_so_far(machine).stacks[-1]["time_ms"] + 1000)
    so_far = len(tape_so_far(machine).stacks)
    wrapper.job.resume()
    await_stacks(machine, "here", count=so_far + 1)


def test_a_job_with_no_driver_has_stacks(machine):
    machine.script(init="no_driver")
    wrapper = machine.start(
        "-o", "run.tape", *python("import waiter; print(flush=True); waiter.wait_in('alone')")
    )
    await_stacks(machine, "alone")
    end_waiters(machine, wrapper)


def test_no_stacks_and_a_job_that_is_not_python_are_no_trouble(machine, host_switch):
    host_switch("ptrace-scope").on(2)
    machine.record("-o", "other.tape", *JOB, "hold=100", "sleep=0.5")
    assert troubles(machine.report("other.tape")) == []
    machine.record("-o", "run.tape", "--no-stacks", *python("import time; time.sleep(0.5)"))
    tape = tape_so_far(machine)
    assert "stacks_off" in [event["kind"] for event in tape.events]
    assert (tape.stacks, refusals(machine), "stacks" in machine.stderr) == ([], [], False)
