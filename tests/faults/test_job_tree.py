"""Workers that share the job's memory, and workers that outlast its command."""

import os
import signal

import pytest
from machine import JOB, event_kinds, until
from recorded_job import RecordedJob

FORK_WORKERS = """
def fork_workers(count, code="pass"):
    for _ in range(count):
        ready, told = os.pipe()
        if os.fork() == 0:
            exec(code)
            os.close(stay)
            os.close(told)
            os.read(leave, 1)
            os._exit(0)
        os.close(told)
        os.read(ready, 1)
leave, stay = os.pipe()
held = bytearray(b"x") * (100 << 20)
"""


def test_pages_count_once_until_a_worker_writes_to_them(machine):
    job = RecordedJob(machine, "run").await_first_sample()

    def so_far():
        return until(job.so_far)

    job.do(FORK_WORKERS)
    job.do("fork_workers(8)")
    forked_s = so_far()["duration_s"]
    until(lambda: so_far()["duration_s"] > forked_s + 2.2)
    assert 100 <= so_far()["jobs"][0]["rss_peak_mib"] < 160
    # Its resident size stays as it is, so only its page tables show the copy.
    job.do("fork_workers(1, 'held[::4096] = bytes(len(held) // 4096)')")
    until(lambda: so_far()["jobs"][0]["rss_peak_mib"] > 200)
    job.do("os.close(stay)")
    job.do("for _ in range(9): os.wait()")
    assert job.finish()["jobs"][0]["rss_peak_mib"] < 270


@pytest.mark.parametrize("pids", ["local", "host"])
def test_a_process_that_outlasts_the_command_leaves_the_peak_unknown(machine, pids):
    machine.script(pids=pids)
    job = RecordedJob(machine, "run").await_first_sample()
    worker = [*JOB, "hold=1000", "sleep=100"]
    job.do("from subprocess import DEVNULL, Popen")
    pid = job.do(f"Popen({worker}, stdout=DEVNULL, stderr=DEVNULL).pid")
    try:
        job.await_reading("memory_used_mib", 1000)
        summary = job.finish()
    finally:
        os.kill(pid, signal.SIGKILL)
    assert "left_running" in event_kinds(summary)
    assert job.was_warned("processes of the job were still on GPU 0 when its command ended")
    assert "still on GPU 0" in job.report_text()
    gate = machine.gputape("check", "run.tape", "--max", "job_memory_peak_mib=2000")
    assert gate.returncode == 3, gate.stdout
    assert "still on the GPU" in " ".join(gate.stdout.split())


@pytest.mark.parametrize(("before", "verdict"), [(0, 3), (1000, 0)])
def test_one_that_is_on_no_gpu_does_so_only_if_none_was_used_yet(machine, before, verdict):
    job = RecordedJob(machine, "run").await_first_sample()
    if before:
        job.hold(before)
    job.do("from subprocess import DEVNULL, Popen")
    pid = job.do("Popen(['sleep', '100'], stdout=DEVNULL, stderr=DEVNULL).pid")
    try:
        job.finish()
    finally:
        os.kill(pid, signal.SIGKILL)
    gate = machine.gputape("check", "run.tape", "--max", "job_memory_peak_mib=2000")
    assert gate.returncode == verdict, gate.stdout
