"""Recorded jobs that look like a known trouble, and give no evidence of it."""

import json
import os
import signal

from machine import JOB, SIM, python, until
from pytest import approx
from verdict import finding, kinds

PREALLOCATED = f"""
import ctypes, time
gpu = ctypes.CDLL("{SIM}/libgputape-simjob.so")
gpu.gputape_sim_hold(0, ctypes.c_double(0.92 * 81_559))
gpu.gputape_sim_busy(0, ctypes.c_double(0.9))
time.sleep(2)
{{}}["label"]
"""

LOADS_ON_THE_CPU = f"""
import ctypes, time, gputape
gpu = ctypes.CDLL("{SIM}/libgputape-simjob.so")
gpu.gputape_sim_hold(0, ctypes.c_double(50_000))
def batches(until=time.monotonic() + 12):
    while time.monotonic() < until:
        done = time.process_time() + 0.04
        while time.process_time() < done: pass
        yield
for _ in gputape.steps(batches()):
    gpu.gputape_sim_launch(0, ctypes.c_double(0.1))
    gpu.gputape_sim_synchronize(0)
"""

# The launcher's way: it stops its workers, and then fails.
TURNS_SIGTERM_INTO_1 = """
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
print("ready", flush=True)
time.sleep(60)
"""


def failed(machine, *command):
    assert machine.gputape("run", "--json", "summary.json", "--", *command).returncode == 1
    return json.loads((machine.folder / "summary.json").read_text())["post_mortem"]


def test_a_steady_60_percent_has_no_cause_and_no_bursts(machine):
    summary = machine.record(*JOB, "hold=50000", "busy=0.6", "sleep=11")
    assert kinds(summary) == ["gpu_waiting"]
    found = finding(summary, "gpu_waiting")
    assert found["evidence"]["pattern"] == "steady"
    assert found["evidence"]["waiting_pct"] == approx(40, abs=3)
    assert "burst" not in found["message"] and "workers" not in found["advice"]
    assert summary["spinning"]["time_s"] == 0


def test_a_client_of_a_server_is_not_told_to_check_its_cuda_build(machine):
    machine.script(gpus=[{"neighbours": [{"timeline": [{"memory_mib": 70_000, "busy": 0.9}]}]}])
    (found,) = machine.record("sleep", "11")["findings"]
    assert (found["severity"], found["evidence"]["reason"]) == ("hint", "others_busy")
    assert "CUDA" not in found["advice"]


def test_a_job_that_the_machine_starves_of_cpu_is_told_so(machine):
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    for _ in range(4):
        machine.spawn(*pinned, *python("while True: pass"))
    found = finding(machine.record(*pinned, *python(LOADS_ON_THE_CPU)), "input_bound")
    assert found["evidence"]["shortage"] == "cpu"
    assert "what else runs" in found["advice"] and "network" not in found["advice"]


def test_a_card_at_its_default_power_limit_works_as_designed(machine):
    machine.script(gpus=[{}], faults=[{"kind": "throttle", "reasons": ["sw_power_cap"], "at_s": 2}])
    summary = machine.record(*JOB, "hold=50000", "busy=1", "sleep=11")
    found = finding(summary, "throttled")
    assert (found["severity"], found["at_stake_gpu_s"]) == ("hint", None)
    assert found["evidence"]["default_power_limit_w"] == 700


def test_a_key_error_with_92_percent_preallocated_is_not_out_of_memory(machine):
    found = failed(machine, *python(PREALLOCATED))
    assert found["cause"] == "unknown"
    assert "batch" not in found["advice"]


def test_a_job_that_fails_at_once_hears_nothing_of_memory(machine):
    machine.script(gpus=[{"neighbours": [{"timeline": [{"memory_mib": 80_000}]}]}])
    result = machine.gputape("run", "--", *python("import nonesuch"))
    assert result.returncode == 1
    assert "ran out" not in result.stderr and "batch" not in result.stderr
    assert failed(machine, *python("import nonesuch"))["cause"] == "unknown"


def test_a_signal_that_the_job_turns_into_exit_1_told_it_to_stop(machine):
    wrapper = machine.start("-o", "run.tape", *python(TURNS_SIGTERM_INTO_1))
    until(machine.recorded_s)
    os.kill(wrapper.pid, signal.SIGTERM)
    assert wrapper.wait() == 1
    found = machine.report("run.tape")["post_mortem"]
    assert found["cause"] == "neither" and "told to stop by SIGTERM" in found["message"]


def test_ranks_that_also_open_gpu_0_are_told_so(machine):
    machine.script(gpus=[{"count": 3}])
    work = ["hold=50000", "busy=1", "sleep=11", "end"]
    strays = [step for gpu in (1, 2) for step in ("fork", "hold=520", f"gpu={gpu}", *work)]
    found = finding(machine.record(*JOB, "fork", *work, *strays, "wait"), "stray_context")
    assert (found["gpus"], found["evidence"]) == ([0], {"count": 2, "memory_mib": 1040})
