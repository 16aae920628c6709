"""`kill -9` of the job, the recorder, the wrapper, or all of them."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from machine import SIM, Machine, is_gone, until
from recorded_job import recorder_below
from tape_reader import read_tape

CHANGING_JOB = f"""
import contextlib, ctypes, itertools, select, sys
import gputape
gpu = ctypes.CDLL("{SIM}/libgputape-simjob.so")
with gputape.record("run.tape") if sys.argv[1] == "library" else contextlib.nullcontext():
    for _ in gputape.steps(range(5)): pass
    print("began", flush=True)
    for mib in itertools.cycle([1000, 2000, 3000]):
        gpu.gputape_sim_hold(0, ctypes.c_double(mib))
        if select.select([0], [], [], 0.05)[0]: break
print("result")
sys.exit(7)
"""


def test_the_job_killed_leaves_a_whole_tape_with_its_last_step(machine, start, way):
    job = start()
    job.hold(2000)
    job.mark_steps(42)
    job.do("epoch = gputape.span('epoch').__enter__(); gputape.step_begin()")
    os.kill(job.do("os.getpid()"), signal.SIGKILL)
    assert job.process.wait() == -signal.SIGKILL
    until(lambda: all(map(is_gone, job.family)))
    summary = machine.report("run.tape", "--last", "60s")
    assert summary["complete"]
    assert summary["jobs"][0]["signal"] == (signal.SIGKILL if way == "run" else None)
    assert summary["total"]["job_memory_peak_mib"] == 2000
    assert (summary["steps"]["count"], summary["steps"]["ranks"][0]["open"]) == (42, True)
    assert "Still open at the end: epoch, a step" in job.report_text()


def test_the_recorder_killed_does_not_touch_the_job(machine, start):
    job = start()
    job.hold(2000)
    until(job.so_far)
    job.do("cut_short = gputape.span('cut short').__enter__()")
    job.recorder.kill()
    until(lambda: job.do("gputape.latest()") == [])
    job.mark_steps(100_000)
    assert job.so_far() is None
    assert job.do("cut_short.summary()") is None
    job.end()
    (warning,) = job.warnings
    assert "the recorder was killed" in warning
    summary = machine.report("run.tape")
    assert (summary["complete"], summary["total"]["job_memory_peak_mib"]) == (False, 2000)
    assert job.way == "run" or not job.own_view["summary"]["complete"]


def test_the_wrapper_tells_how_a_job_ended_that_outlived_its_recorder(machine):
    wrapper = machine.start("-o", "run.tape", "sh", "-c", "echo up; read line; exit 7")
    until(machine.recorded_s)
    wrapper.recorder.kill()
    assert "outlived its recorder, and exited with code 7" in wrapper.communicate("\n")[1]


def test_everything_killed_leaves_a_tape_that_shows_the_end(machine, start):
    job = start()
    job.hold(2000)
    held_s = until(job.so_far)["duration_s"]
    written_s = until(lambda: (length_s := machine.recorded_s()) > held_s + 0.3 and length_s)
    job.recorder.kill()
    os.killpg(job.process.pid, signal.SIGKILL)
    until(lambda: all(map(is_gone, job.family)))
    summary = machine.report("run.tape", "--last", "60s")
    assert summary["duration_s"] >= written_s
    assert not summary["complete"]
    assert summary["gpus"][0]["metrics"]["job_memory_mib"]["last"] == 2000
    assert machine.report("run.tape", "--last", "300ms")["total"]["job_memory_peak_mib"] == 2000
    assert summary["jobs"][0]["cpu_s"] is not None
    assert "cut off" in job.report_text()


@pytest.mark.parametrize("way", ["run"])
def test_the_wrapper_killed_leaves_the_job_running_and_recorded(machine, start):
    job = start()
    until(job.so_far)
    job.process.kill()
    job.process.wait()
    job.hold(2000)
    assert not until(job.so_far)["complete"]
    job.line.shutdown(socket.SHUT_WR)
    until(lambda: all(map(is_gone, job.family)))
    summary = machine.report("run.tape")
    assert (summary["complete"], summary["jobs"][0]["exit_code"]) == (True, None)
    assert summary["total"]["job_memory_peak_mib"] == 2000


class RandomKill:
    """A third come as the job starts, a third as it runs, and a third as it ends."""

    def __init__(self, folder, way, seed):
        folder.mkdir()
        self.machine, self.way = Machine(folder), way
        # With one true power, any other on the tape is damage.
        self.machine.script(gpus=[{"resting_w": 70}])
        chance = random.Random(seed)
        self.victim = chance.choice(["job", "recorder", "all"] + ["wrapper"] * (way == "run"))
        self.is_at_end = seed % 3 == 2
        self.delay_s = chance.uniform(0, [0.1, 1.3, 0.01][seed % 3])

    def __repr__(self):
        return f"{self.victim} after {self.delay_s:.3f} s, in {self.machine.folder}"

    def victims(self, top):
        if self.victim == "recorder":
            return [recorder] if (recorder := recorder_below(top)) else []
        if self.victim == "all":
            return [*top.children(recursive=True), top]
        if self.victim == "wrapper" or self.way == "library":
            return [top]
        return [each for each in top.children() if each.cmdline()[1:2] == ["-S"]]

    def perform(self):
        machine = self.machine
        wrapper = [machine.executable, "run", "-qo", "run.tape"] if self.way == "run" else []
        command = [*wrapper, machine.interpreter, "-S", "-c", CHANGING_JOB, self.way]
        options = {"stdin": subprocess.PIPE, "preexec_fn": None, "start_new_session": True}
        with machine.spawn(*command, **options) as process:
            self.stdout = process.stdout.readline() if self.is_at_end else ""
            if not self.is_at_end:
                time.sleep(self.delay_s)
            victims = until(lambda: self.victims(machine.started[0]))
            if self.is_at_end:
                process.stdin.close()
                time.sleep(self.delay_s)
            for victim in victims:
                with contextlib.suppress(psutil.NoSuchProcess):
                    victim.kill()
            process.stdin.close()
            self.stdout += process.stdout.read()
            self.stderr = process.stderr.read()
        self.code = process.returncode

    def check_job(self):
        if self.victim == "recorder":
            assert (self.code, self.stdout) == (7, "began\nresult\n"), self
            assert self.is_at_end or "crashed" in self.stderr, self
        elif self.victim == "wrapper":
            assert self.stdout in ("", "began\nresult\n"), self
        else:
            assert self.code == -signal.SIGKILL or (self.is_at_end and self.code == 7), self

    def check_tape(self):
        path = self.machine.folder / "run.tape"
        is_whole = self.victim in ("job", "wrapper") and self.stdout.startswith("began")
        if not is_whole and not (path.exists() and path.stat().st_size):
            return
        tape = read_tape(path)
        assert not tape.damaged, self
        for metric, true_values in [("job_memory_mib", {0, 1000, 2000, 3000}), ("power_w", {70})]:
            assert {value for _, value in tape.series.get((1, metric), [])} <= true_values, self
        summary = self.machine.report("run.tape")
        steps = (summary["steps"] or {"count": 0})["count"]
        assert (summary["complete"] and steps == 5) if is_whole else steps <= 5, self
        assert not list((self.machine.folder / "tmp").iterdir()), self


def runs_in(folder):
    places = (process.info["cwd"] or "" for process in psutil.process_iter(["cwd"]))
    return any(place.startswith(f"{folder}/") for place in places)


def test_100_kills_at_random_moments_harm_no_survivor_and_leave_only_true_values(tmp_path, way):
    kills = [RandomKill(tmp_path / str(seed), way, seed) for seed in range(100)]
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(RandomKill.perform, kills))
    until(lambda: not runs_in(tmp_path))
    for kill in kills:
        kill.check_job()
        kill.check_tape()
