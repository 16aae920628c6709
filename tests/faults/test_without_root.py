"""The main paths for an ordinary user, and a folder in which that user may not write."""

import json
import os
import resource

import pytest
from taped_stacks import await_reasons, await_stacks


@pytest.fixture
def machine(ordinary):
    return ordinary


def test_a_job_is_recorded_in_full_beside_a_process_of_root(machine, start):
    machine.script(gpus=[{"neighbours": [{"pid": 1, "timeline": [{"memory_mib": 8000}]}]}])
    job = start()
    assert job.do("os.geteuid()") != 0
    job.hold(700)
    job.mark_steps(3)
    job.do("with open('data', 'wb') as data: data.write(bytes(8 << 20))")
    assert job.do("gputape.status()[0]['memory_used_mib']") == 8700
    summary = job.finish()
    job.assert_true_peak(summary)
    job.assert_true_energy(summary["gpus"][0])
    assert (summary["steps"]["count"], job.warnings) == (3, [])
    assert summary["jobs"][0]["write_mib"] >= 8
    assert summary["jobs"][0]["rss_peak_mib"] > 0


def test_stacks_are_read_where_only_ancestors_may(machine, host_switch, start):
    host_switch("ptrace-scope").on(1)
    job = start()
    await_stacks(machine, "readinto")
    job.finish()
    assert not (machine.folder / "refusals").exists()


# The child is so from its start, and there is no moment at which it could be opened.
UNDUMPABLE = """
import ctypes, os
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
os.wait() if os.fork() else (print(flush=True), input())
"""


def test_a_process_that_the_kernel_guards_costs_only_its_stacks(machine):
    wrapper = machine.start("-o", "run.tape", machine.interpreter, "-S", "-c", UNDUMPABLE)
    (reason,) = await_reasons(machine)
    assert "undumpable" in reason
    wrapper.communicate("\n")
    assert wrapper.returncode == 0


def test_the_machine_is_recorded_looked_at_and_read_back(machine):
    machine.script(gpus=[{"neighbours": [{"pid": 1, "timeline": [{"memory_mib": 8000}]}]}])
    (gpu,) = machine.json("status", "--json")
    assert [(each["pid"], each["memory_mib"]) for each in gpu["processes"]] == [(1, 8000)]
    recording = machine.spawn(machine.executable, "record")
    assert "recording to gputape-runs/" in recording.stderr.readline()
    recording.terminate()
    assert recording.wait() == 0
    summary = machine.report()
    assert summary["gpus"][0]["metrics"]["memory_used_mib"]["max"] == 8000
    load = "import gputape, json; print(json.dumps(gputape.load().summary()))"
    assert json.loads(machine.call(machine.interpreter, "-S", "-c", load).stdout) == summary


def test_from_a_read_only_working_directory_the_tape_goes_elsewhere(machine, start):
    (machine.folder / "read-only").mkdir(0o555)
    job = start(tape="gputape-runs/", cwd=machine.folder / "read-only")
    job.hold(700)
    job.end()
    (warning,) = job.warnings
    assert "Permission denied" in warning
    job.assert_true_peak(job.summary(warning.split()[-2]))


def test_with_no_job_a_read_only_working_directory_is_an_error(machine):
    (machine.folder / "read-only").mkdir(0o555)
    result = machine.gputape("record", cwd=machine.folder / "read-only")
    assert result.returncode == 1
    assert "Permission denied; give -o another place" in result.stderr


def limited(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be a user who has no other process")
def test_the_job_starts_however_few_processes_are_allowed(machine):
    stranger = 1_000_000 + os.getpid()
    for path in (machine.folder, machine.folder / "tmp"):
        path.chmod(0o777)
    for most in (*range(1, 10), 32):
        child = "/bin/true;" if most > 1 else ""
        job = ["sh", "-ec", child + "echo ${GPUTAPE_RECORDER:+recorded}; exit 7"]
        options = {"user": stranger, "preexec_fn": limited(resource.RLIMIT_NPROC, most)}
        result = machine.gputape("run", "-q", "-o", f"{most}.tape", *job, **options)
        assert result.returncode == 7, result.stderr
        if "unrecorded" in result.stderr:
            assert (result.stdout, (machine.folder / f"{most}.tape").exists()) == ("\n", False)
        assert most > 1 or "unrecorded; raise the limit on processes" in result.stderr
    assert result.stdout == "recorded\n"


CROWD = """
import gputape, os, socket, time
print("ready", flush=True)
input()
for worker in range(300):
    if os.fork() == 0:
        gputape.step_begin()
        os._exit(0)
    os.wait()
ends = socket.socketpair()
socket.send_fds(ends[0], [b"x"], [0])
gputape.step_begin()
print("sent", flush=True)
input()
while not gputape.latest():
    time.sleep(0.02)
time.sleep(0.02)
with gputape.span("late"):
    pass
"""


def test_a_stopped_recorder_leaves_the_job_room_to_send_descriptors(machine):
    few_files = limited(resource.RLIMIT_NOFILE, 256)
    wrapper = machine.start("-q", machine.interpreter, "-S", "-c", CROWD, preexec_fn=few_files)
    wrapper.recorder.suspend()
    print(file=wrapper.stdin, flush=True)
    assert wrapper.stdout.readline() == "sent\n", wrapper.stderr.read()
    wrapper.recorder.resume()
    _, said = wrapper.communicate("\n")
    assert (wrapper.returncode, "some may be missing" in said) == (0, True), said
    summary = machine.report()
    assert [span["name"] for span in summary["spans"]] == ["late"]
    assert summary["steps"]["dropped"] == 1
