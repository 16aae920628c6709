"""Where the time went, and findings, on recorded jobs and real logs."""

import os
import signal

import pytest
import real_logs
from machine import JOB, event_kinds, python

JOB_LIBRARY = JOB[0].replace("gputape-sim", "libgputape-simjob.so")

# It keeps to the clock, so that a late wake-up on a busy machine does not add up.
FORTY_AND_120_MS = """
import ctypes, os, sys, time, gputape
job = ctypes.CDLL(sys.argv[1])
job.gputape_sim_hold(0, ctypes.c_double(50_000))
waited, start = 0, time.monotonic()
def load_until(busy, due_s):
    job.gputape_sim_busy(0, ctypes.c_double(busy))
    time.sleep(max(0, start + due_s - time.monotonic()))
def batches():
    for i in range(70):
        load_until(0, 0.16 * i + 0.04)
        yield i
for i in gputape.steps(batches()) if sys.argv[2] == "marked" else batches():
    load_until(1, 0.16 * (i + 1))
"""


A_SPAN = """
import ctypes, sys, time, gputape
ctypes.CDLL(sys.argv[1]).gputape_sim_hold(0, ctypes.c_double(99))
with gputape.span("work"):
    time.sleep(0.5)
"""


@pytest.mark.parametrize("marks", ["marked", "unmarked"])
def test_forty_ms_of_waiting_before_each_120_ms_step_are_25_percent(machine, marks):
    summary = machine.record("--", *python(FORTY_AND_120_MS), JOB_LIBRARY, marks)
    (finding,) = summary["findings"]
    assert finding["kind"] == ("input_bound" if marks == "marked" else "gpu_waiting")
    assert finding["evidence"]["waiting_pct"] == pytest.approx(25, abs=3)
    assert ("input_bound" in summary["unchecked"]) == (marks == "unmarked")
    parts = summary["breakdown"]
    active_s = parts["waiting"]["time_s"] + parts["working"]["time_s"]
    assert 100 * parts["waiting"]["time_s"] / active_s == pytest.approx(25, abs=3)
    for key in ("time_pct", "energy_pct"):
        assert sum(part[key] for part in parts.values()) == pytest.approx(100, abs=0.01)
    assert finding["message"] in " ".join(machine.stderr.split())


def test_price_and_carbon_follow_the_time_and_energy(machine):
    rates = ["--price", "3600", "--carbon", "360000"]
    summary = machine.record(
        "-o", "run.tape", *rates, *JOB, "hold=99", "sleep=1", "busy=1", "sleep=1"
    )
    cost, wasted = summary["cost"], summary["wasted"]
    assert cost["price"] == pytest.approx(summary["duration_s"], abs=0.01)
    assert cost["co2_g"] == pytest.approx(summary["total"]["energy_j"] / 10, abs=0.01)
    assert cost["wasted_price"] == pytest.approx(wasted["time_s"], abs=0.01)
    assert cost["wasted_co2_g"] == pytest.approx(wasted["energy_j"] / 10, abs=0.01)
    assert 0 < wasted["energy_pct"] < wasted["time_pct"] < 100
    assert "CO2" in machine.stderr
    assert machine.report("run.tape", *rates)["cost"] == cost
    assert machine.report("run.tape")["cost"] == cost
    assert machine.record(*JOB, "hold=99")["cost"] is None


def test_a_span_has_a_price_and_no_known_waste(machine):
    machine.record("-o", "run.tape", "--", *python(A_SPAN), JOB_LIBRARY)
    summary = machine.report("run.tape", "--span", "work", "--price", "3600")
    assert summary["cost"]["price"] == pytest.approx(summary["duration_s"], abs=0.01)
    assert summary["cost"]["wasted_price"] is None


def test_gpus_that_the_job_was_given_and_did_not_use_are_wasted(machine):
    machine.script(gpus=[{"count": 4}])
    job = [*JOB, "hold=99", "busy=1", "sleep=1"]
    summary = machine.record("--price=3600", *job, launcher=["env", "CUDA_VISIBLE_DEVICES=0,1,2,3"])
    assert summary["wasted"]["time_pct"] >= 75
    assert summary["wasted"]["time_s"] == pytest.approx(summary["cost"]["wasted_price"], abs=0.01)


def test_a_job_gets_half_of_a_gpu_that_a_neighbour_wants_whole_too(machine):
    machine.script(gpus=[{"neighbours": [{"timeline": [{"memory_mib": 900, "busy": 1}]}]}])
    (gpu,) = machine.record(*JOB, "hold=99", "busy=1", "sleep=4")["gpus"]
    assert gpu["metrics"]["job_utilization_pct"]["max"] == pytest.approx(50, abs=2)


@pytest.mark.parametrize("rate", ["-1", "$2", "nan", ""])
def test_a_bad_price_is_refused_before_the_job_runs(machine, rate):
    result = machine.gputape("run", f"--price={rate}", "--", "touch", "ran")
    assert (result.returncode, "--price" in result.stderr) == (125, True)
    assert not (machine.folder / "ran").exists()


def test_run_warns_once_of_a_leak_and_of_a_hang_while_the_job_runs(machine):
    leak = [f"hold={1000 + 100 * i} sleep=0.5".split() for i in range(400)]
    leaking = ["fork", *(step for steps in leak for step in steps), "end"]
    work = ["hold=50000", "busy=1", "sleep=6", "effort=0.02", "sleep=200"]
    wrapper = machine.start("-q", "-o", "run.tape", *JOB, "print=ready", *leaking, *work)
    machine.started += wrapper.job.children()
    first, second = wrapper.stderr.readline(), wrapper.stderr.readline()
    assert "memory_growth" in first
    assert "hang" in second
    os.killpg(wrapper.pid, signal.SIGTERM)
    wrapper.wait()
    summary = machine.report("run.tape")
    warnings = [event["message"] for event in summary["events"] if event["kind"] == "warning"]
    assert [message.split(":")[0] for message in warnings] == ["memory_growth", "hang"]
    assert summary["post_mortem"]["cause"] == "hang"


MOSTLY_IDLE = {
    "dmon-v100-vgg16-mxnet.dmon": "gpu_waiting",
    "plato-noheader-5s.csv": "gpu_waiting",
    "idle-noheader-bare-na.txt": "gpu_unused",
    "llamacpp-4gpu-noheader-nounits.csv": "gpu_unused",
}


@pytest.mark.parametrize("name", real_logs.OPTIONS)
def test_real_logs_get_no_finding_that_their_plots_do_not_bear_out(machine, name):
    if not real_logs.LOGS.is_dir():
        pytest.skip("../shared/logs is not there")
    summary = machine.report(*real_logs.report_arguments(name))
    found = [(each["kind"], each["severity"]) for each in summary["findings"]]
    assert found == ([(MOSTLY_IDLE[name], "hint")] if name in MOSTLY_IDLE else [])
    assert ("frozen_sensor" in event_kinds(summary)) == name.startswith("mlperf")
    assert sum(part["time_pct"] for part in summary["breakdown"].values()) == pytest.approx(
        100, abs=0.01
    )
