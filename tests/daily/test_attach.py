"""`gputape attach`."""

import json
import signal
import subprocess
import sys

import psutil
import pytest
from machine import GPUTAPE, JOB, OWN_PIDS, SIM, is_gone, python, until
from tape_reader import read_tape

STEERED = f"""
import ctypes, signal, sys
gpu = ctypes.CDLL("{SIM}/libgputape-simjob.so")
for number in signal.valid_signals() - {{signal.SIGKILL, signal.SIGSTOP, signal.SIGSEGV}}:
    signal.signal(number, lambda number, frame: print("got signal", number, flush=True))
def wait_for_orders():
    for line in sys.stdin:
        gpu.gputape_sim_hold(0, ctypes.c_double(float(line)))
        print("held", flush=True)
wait_for_orders()
sys.exit(7)
"""


@pytest.fixture
def job(machine):
    (machine.folder / "steered.py").write_text(STEERED)
    command = [sys.executable, "steered.py", "--api-key", "hunter2hunter2"]
    started = machine.spawn(*command, stdin=subprocess.PIPE)

    def hold(mib):
        print(mib, file=started.stdin, flush=True)
        assert started.stdout.readline() == "held\n"

    started.hold = hold
    hold(30_000)
    hold(2000)
    return started


def attach(machine, *arguments, **options):
    outputs = ["-o", "run.tape", "--json", "summary.json"]
    process = machine.spawn(GPUTAPE, "attach", *outputs, *map(str, arguments), **options)
    until(lambda: machine.recorded_s() and machine.report("run.tape")["jobs"])
    return process


def summary_of(machine, process):
    assert process.wait(30) == 0, process.stderr.read()
    return json.loads((machine.folder / "summary.json").read_text())


def test_it_records_until_the_job_ends_and_claims_nothing_from_before(machine, job):
    process = attach(machine, job.pid, "--name", "late", "--tag", "why=slow")
    job.hold(5000)
    until(lambda: machine.report("run.tape")["total"]["job_memory_peak_mib"] == 5000)
    until(lambda: "wait_for_orders (steered.py" in machine.gputape("stacks", "run.tape").stdout)
    job.stdin.close()
    summary = summary_of(machine, process)
    assert (job.wait(), job.stdout.read()) == (7, "")
    (recorded,) = summary["jobs"]
    assert (recorded["exit_code"], summary["post_mortem"]) == (None, None)
    assert recorded["command"][1:] == ["steered.py", "--api-key", "***"]
    assert recorded["directory"] == str(machine.folder)
    assert recorded["attached_after_s"] > 0
    assert (summary["name"], summary["tags"]) == ("late", {"why": "slow"})
    assert summary["total"]["job_memory_peak_mib"] == 5000
    assert summary["breakdown"]["startup"]["time_s"] == 0
    limits = ["job_memory_peak_mib=20GiB", "energy_j=1kWh", "utilization_pct.mean=100"]
    assert [machine.gputape("check", "--max", of, "run.tape").returncode for of in limits] == [
        3,
        3,
        0,
    ]
    text = " ".join(process.stderr.read().split())
    assert "exit code unknown" in text
    assert "are unknown; start it with `gputape run`" in text


@pytest.mark.parametrize("ending", ["duration", signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_job_goes_on_and_gets_no_signal(machine, job, ending):
    process = attach(machine, job.pid, *(["--duration", "1s"] if ending == "duration" else []))
    if ending != "duration":
        process.send_signal(ending)
    assert process.wait(30) == (-ending if ending == signal.SIGKILL else 0)
    until(lambda: machine.report("run.tape")["complete"])
    job.hold(100)
    assert (
        "Still running when the recording stopped" in machine.gputape("report", "run.tape").stdout
    )
    assert machine.json("runs", "run.tape", "--json", "-")[0]["outcome"] == "detached"


def test_a_job_that_hung_before_attaching_is_warned_of(machine, job):
    process = attach(machine, job.pid, "--hang-after", "3s", "--on-warning", "touch warned")
    until((machine.folder / "warned").exists, 60)
    until(lambda: machine.recorded_s() > 10)
    process.send_signal(signal.SIGINT)
    summary = summary_of(machine, process)
    assert [finding["kind"] for finding in summary["findings"]] == ["hang"]
    assert summary["findings"][0]["location"]["function"] == "wait_for_orders"
    assert summary["unchecked"]["memory_headroom"] == "the job's start was not recorded"


def test_stacks_that_the_kernel_refuses_are_unknown_with_the_cure(machine, job):
    switches = machine.folder / "switches"
    switches.mkdir()
    (switches / "ptrace-scope").symlink_to("2")
    preload = str(SIM / "libgputape-hostfaults.so")
    env = {**machine.env, "LD_PRELOAD": preload, "GPUTAPE_SIM_SWITCHES": str(switches)}
    process = attach(machine, job.pid, env=env)
    until(lambda: any(of["kind"] == "no_stacks" for of in machine.report("run.tape")["events"]))
    process.send_signal(signal.SIGINT)
    summary = summary_of(machine, process)
    assert (summary["code"], summary["total"]["job_memory_peak_mib"]) == (None, 2000)
    assert "and its stacks are unknown; start it with" in " ".join(process.stderr.read().split())


def test_a_pid_that_is_reused_is_not_followed(machine, namespaces):
    """gputape is held still while the job ends and another gets its PID."""
    script = f"""
import os, signal, subprocess, psutil, time
def start(mib):
    job = subprocess.Popen({JOB} + [f"hold={{mib}}", "print=x", "sleep=60"], stdout=subprocess.PIPE)
    job.stdout.readline()
    return job
first = start(1000)
attach = subprocess.Popen(["{GPUTAPE}", "attach", "-o", "run.tape", str(first.pid)])
while not os.path.exists("run.tape"): time.sleep(0.01)
family = [psutil.Process(attach.pid), *psutil.Process(attach.pid).children()]
for each in family: each.suspend()
first.kill(); first.wait()
time.sleep(0.05)
open("/proc/sys/kernel/ns_last_pid", "w").write(str(first.pid - 1))
assert start(50000).pid == first.pid
for each in family: each.resume()
assert attach.wait(20) == 0
"""
    result = machine.call(*OWN_PIDS, *python(script))
    assert result.returncode == 0, result.stderr
    assert machine.report("run.tape")["total"]["job_memory_peak_mib"] == 1000
    assert "exit code unknown" in result.stderr


def test_with_no_pid_it_takes_the_only_job_and_lists_several(machine, holder):
    machine.script(gpus=[{"count": 2}])
    assert "you have no process on a GPU" in machine.gputape("attach").stderr
    workers = ["fork", "hold=100", "sleep=100", "end", "fork", "gpu=1", "hold=200", "sleep=100"]
    first = holder(*workers, "end")
    machine.started += psutil.Process(first.pid).children()
    until(lambda: all(gpu["processes"] for gpu in machine.json("status", "--json")))
    summary = machine.json("attach", "--duration", "300ms", "--json", "-")
    assert summary["total"]["job_memory_peak_mib"] == 300
    second = holder("hold=7")
    result = machine.gputape("attach")
    assert result.returncode == 2
    listed = {line.split()[0]: line.split()[1:3] for line in result.stderr.splitlines()[1:3]}
    assert listed == {str(first.pid): ["0,1", "300"], str(second.pid): ["0", "7"]}


def test_bad_input_names_the_cause(machine, holder):
    gone = machine.spawn("true")
    until(lambda: is_gone(psutil.Process(gone.pid)))
    for arguments, code, words in [
        ([str(gone.pid)], 1, "there is no process"),
        (["train.py"], 2, "takes a PID"),
        (["1", "2"], 2, "name one PID"),
        (["--on-hang", "stop", "1"], 2, "never signals"),
    ]:
        result = machine.gputape("attach", *arguments)
        assert (result.returncode, words in result.stderr) == (code, True), result.stderr
    assert not (machine.folder / "gputape-runs").exists()


@pytest.mark.parametrize("command", ["run", "attach"])
def test_a_jobs_tape_has_a_neighbours_user_and_not_its_command(machine, holder, command):
    neighbour = holder("hold=900", "repeat=1", "sleep=0.0123456", "end")
    own = ["hold=100", "sleep=0.5"] if command == "run" else []
    target = [*JOB, *own] if own else ["--duration", "500ms", str(holder("hold=100").pid)]
    result = machine.gputape(command, "-o", "run.tape", "--html", "run.html", *target)
    assert result.returncode == 0, result.stderr
    for name in ("run.tape", "run.html"):
        assert b"0.0123456" not in (machine.folder / name).read_bytes()
    described = {of["pid"]: of for of in read_tape(machine.folder / "run.tape").described}
    assert described.pop(neighbour.pid).keys() == {"time_ms", "pid", "uid", "user"}
    assert [of["command"][2] for of in described.values()] == ["hold=100"]
