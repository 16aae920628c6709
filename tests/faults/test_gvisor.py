"""The main paths under the real gVisor: apt-get install runsc, and set GPUTAPE_TEST_RUNSC=1."""

import json
import os
import sys

import pytest
from machine import GPUTAPE, JOB, REPO, python

pytestmark = pytest.mark.skipif(
    not os.environ.get("GPUTAPE_TEST_RUNSC"), reason="needs runsc, root and GPUTAPE_TEST_RUNSC=1"
)

# Thirty threads and 200 MiB, and 3,000 MiB on the GPU for ten steps.
TRAIN = f"""
import json, os, signal, subprocess, threading, time
import gputape

# A sandbox outlives a runsc that is killed.
signal.signal(signal.SIGALRM, lambda *_: os._exit(1))
signal.alarm(50)

def train():
    done = threading.Event()
    for _ in range(30): threading.Thread(target=done.wait).start()
    held = b"x" * (200 << 20)
    worker = subprocess.Popen({[*JOB, "hold=3000", "busy=1", "sleep=100"]})
    while [gpu["utilization_pct"] for gpu in gputape.latest()] != [100]: time.sleep(0.05)
    for _ in gputape.steps(range(10)): time.sleep(0.15)
    worker.kill()
    worker.wait()
    done.set()
"""


@pytest.fixture
def sandboxed(machine):
    """Runs a command in a sandbox, which keeps what it writes to itself, and gives its output."""
    machine.env["GPUTAPE_SIM_SCENARIO"] = str(REPO / "sim/scenarios/gvisor.json")
    # runsc sets itself up there as another user, who may not enter the test's folder.
    del machine.env["TMPDIR"]

    def call(*command):
        runsc = ["runsc", f"--root={machine.folder}/runsc", "--network=none", "--ignore-cgroups"]
        result = machine.call(*runsc, "do", "--quiet", f"--cwd={machine.folder}", *command)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return call


def assert_is_of_the_training(summary):
    (gpu,), (job,) = summary["gpus"], summary["jobs"]
    assert (gpu["job_memory_peak_mib"], gpu["job_memory_method"]) == (3000, "device_delta")
    assert gpu["job_energy_j"] > 500
    # gVisor counts up to 2 MiB for each stack, but the 200 MiB must be there only once.
    assert 200 <= job["rss_peak_mib"] < 400
    assert (summary["complete"], summary["steps"]["count"]) == (True, 10)


def test_run_and_report(sandboxed):
    script = '"$0" run -q -o run.tape "$1" -c "$2" && "$0" report --json - run.tape'
    output = sandboxed("sh", "-c", script, GPUTAPE, sys.executable, TRAIN + "train()")
    assert_is_of_the_training(json.loads(output))


def test_a_process_that_is_pid_1_records_itself(sandboxed):
    program = "with gputape.record() as recording: train()\nprint(json.dumps(recording.summary()))"
    assert_is_of_the_training(json.loads(sandboxed(*python(TRAIN + program))))


def test_processes_that_mark_are_told_apart(sandboxed):
    program = """
import os, gputape
for count in (3, 5):
    if (pid := os.fork()) == 0:
        for _ in gputape.steps(range(count)): pass
        os._exit(0)
    os.wait()
    print(pid, flush=True)
"""
    *pids, summary = sandboxed(GPUTAPE, "run", "--json", "-", *python(program)).split("\n", 2)
    counts = {rank["pid"]: rank["count"] for rank in json.loads(summary)["steps"]["ranks"]}
    assert counts == dict(zip(map(int, pids), (3, 5), strict=True))


def test_status(sandboxed):
    program = f"""
import subprocess
worker = subprocess.Popen({[*JOB, "hold=3000", "print=ready", "sleep=100"]}, stdout=subprocess.PIPE)
worker.stdout.readline()
subprocess.run({[GPUTAPE, "status", "--json"]}, check=True)
worker.kill()
"""
    (gpu,) = json.loads(sandboxed(*python(program)))
    assert gpu["memory_used_mib"] == 3000
    # The sandbox's first process is not the one that holds it.
    assert gpu["processes"] == [
        {"pid": 1, "name": None, "user": None, "command": None, "memory_mib": 3000}
    ]


def test_a_killed_job_leaves_the_simulated_gpu(sandboxed):
    program = f"""
import subprocess
worker = subprocess.Popen({[*JOB, "hold=3000", "print=ready", "sleep=100"]}, stdout=subprocess.PIPE)
worker.stdout.readline()
worker.kill()
worker.wait()
subprocess.run({[GPUTAPE, "status", "--json"]}, check=True)
"""
    (gpu,) = json.loads(sandboxed(*python(program)))
    assert (gpu["memory_used_mib"], gpu["processes"]) == (0, [])


def test_writes_are_counted_and_the_use_of_storage_is_unknown(sandboxed):
    program = "import time; open('file', 'wb').write(bytes(50 << 20)); time.sleep(3)"
    (job,) = json.loads(sandboxed(GPUTAPE, "run", "--json", "-", *python(program)))["jobs"]
    assert job["write_mib"] == pytest.approx(50, abs=1) and job["read_mib"] > 0
    assert job["disk_read_mib"] is job["disk_write_mib"] is None
