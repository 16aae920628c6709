"""What `run` reports, against what the simulator knows to be true."""

import pytest
from machine import JOB, python
from tape_reader import read_tape

GROWING_NEIGHBOUR = {
    "timeline": [
        {"at_s": 0, "memory_mib": 8000, "busy": 0.2},
        {"at_s": 0.3, "memory_mib": 22000},
        {"at_s": 0.7, "memory_mib": 3000},
    ]
}
STEADY_NEIGHBOUR = {"timeline": [{"memory_mib": 8000, "busy": 0.2}]}


def peak(summary, gpu=0):
    return summary["gpus"][gpu]["job_memory_peak_mib"], summary["gpus"][gpu]["job_memory_method"]


def test_the_peak_of_a_parent_and_two_workers_is_exact(machine):
    machine.script(gpus=[{"model": "h100", "neighbours": [GROWING_NEIGHBOUR]}])
    worker = ["fork", "hold=1000", "sleep=0.4", "hold=2500", "sleep=0.15", "hold=9", "sleep=0.4"]
    # A pause of the whole machine can hide so short a level, as it would from any sampler.
    for _ in range(3):
        summary = machine.record("-o", "run.tape", *JOB, "hold=1000", *[*worker, "end"] * 2, "wait")
        if peak(summary)[0] == 6000:
            break
    assert peak(summary) == (6000, "process")
    assert summary["total"]["job_memory_peak_mib"] == machine.truth()[0]["job_memory_peak_mib"]
    assert summary["gpus"][0]["metrics"]["memory_used_mib"]["max"] > 8000


def test_energy_and_utilization_match_the_truth(machine):
    bursts = ["repeat=6", "busy=0.9", "sleep=0.7", "busy=0.3", "sleep=0.3", "end"]
    summary = machine.record(*JOB, "hold=100", *bursts, "busy=0", "sleep=0.4")
    (gpu,), (truth,) = summary["gpus"], machine.truth()
    # The truth runs on after the tape has ended, at the idle card's power.
    after_s = truth["busy_s"] / truth["utilization_mean_pct"] * 100 - summary["duration_s"]
    idle_j = gpu["metrics"]["power_w"]["min"] * after_s
    assert gpu["energy_j"] == pytest.approx(truth["energy_j"] - idle_j, rel=0.02)
    assert gpu["metrics"]["utilization_pct"]["mean"] == pytest.approx(
        100 * truth["busy_s"] / summary["duration_s"], abs=2
    )
    assert (gpu["energy_method"], gpu["job_energy_method"]) == ("counter", "whole_gpu")
    assert gpu["missing"] == {"fan_pct": "not supported"}
    assert gpu["metrics"]["sm_active_pct"]["mean"] == pytest.approx(
        0.8 * gpu["metrics"]["utilization_pct"]["mean"], abs=2
    )
    assert len(gpu["metrics"]) == 23
    assert summary["simulated"]


def test_on_a_shared_gpu_the_jobs_energy_is_its_share(machine):
    machine.script(gpus=[{"model": "h100", "neighbours": [STEADY_NEIGHBOUR]}])
    (gpu,) = machine.record(*JOB, "hold=100", "busy=0.6", "sleep=3")["gpus"]
    assert gpu["job_energy_method"] == "utilization_share"
    assert gpu["job_energy_j"] == pytest.approx(0.75 * gpu["energy_j"], rel=0.1)
    assert "an estimate" in machine.stderr


def test_the_total_peak_is_simultaneous(machine):
    machine.script(gpus=[{"model": "h100", "count": 3}])
    steps = ["hold=5000", "sleep=0.6", "hold=1000", "sleep=0.3", "gpu=1", "hold=4500", "sleep=0.6"]
    summary = machine.record(*JOB, *steps)
    assert [gpu["job_memory_peak_mib"] for gpu in summary["gpus"]] == [5000, 4500, 0]
    assert summary["total"]["job_memory_peak_mib"] == 5500
    assert summary["total"]["energy_j"] == pytest.approx(
        sum(gpu["energy_j"] for gpu in summary["gpus"][:2])
    )
    assert "Not used by the job: GPU 2" in machine.stderr


def test_a_worker_that_daemonises_is_still_the_jobs(machine):
    job = f"(setsid {' '.join(JOB)} hold=700 sleep=0.8 &) | cat"
    assert peak(machine.record("sh", "-c", job)) == (700, "process")


def test_the_variable_picks_and_orders_the_gpus(machine):
    machine.script(gpus=[{"model": "h100", "count": 4}])
    machine.env["CUDA_VISIBLE_DEVICES"] = "2,1"
    summary = machine.record(*JOB, "gpu=3", "hold=64", "sleep=1.8")
    seen = [(gpu["index"], gpu["cuda_index"], gpu["used_by_job"]) for gpu in summary["gpus"]]
    assert seen == [(2, 0, False), (1, 1, False), (3, None, True)]
    assert [gpu["index"] for gpu in machine.record("--gpus", "0", "true")["gpus"]] == [0]


def test_host_figures_cover_the_whole_tree(machine):
    worker = (
        "import time; data = bytes(range(256)) * (100 << 12); open('out', 'wb').write(data)\n"
        "while time.process_time() < 0.5: pass"
    )
    job = f"import subprocess; subprocess.run({python(worker)!r})"
    (job,) = machine.record(*python(job))["jobs"]
    assert 0.5 <= job["cpu_s"] < 5
    assert 100 <= job["rss_peak_mib"] < 200
    assert 100 <= job["write_mib"] < 110


def test_a_slow_driver_is_asked_less_often_unless_told_otherwise(machine):
    machine.script(latency_ms=5)
    relaxed = machine.record("sleep", "3")["overhead"]
    assert relaxed["kept_interval_ms"] > relaxed["interval_ms"] == 100
    assert "The driver is slow" in machine.stderr
    assert machine.record("-i", "100ms", "sleep", "1")["overhead"]["kept_interval_ms"] == 100


def test_sparse_readings_claim_no_more_than_they_saw(machine):
    (gpu,) = machine.record("-i", "1m", *JOB, "sleep=0.3", "hold=1000", "sleep=0.3")["gpus"]
    assert (gpu["used_by_job"], gpu["job_memory_peak_mib"], gpu["job_energy_j"]) == (None,) * 3
    (gpu,) = machine.record("-i", "2s", *JOB, "busy=1", "sleep=2.8", "busy=0", "sleep=0.4")["gpus"]
    assert gpu["metrics"]["utilization_pct"]["mean"] == 100


def test_the_documented_reader_agrees_and_no_secret_is_kept(machine):
    machine.env["MY_PRIVATE_VALUE"] = "hunter2"
    job = f"{' '.join(JOB)} hold=300 busy=1 sleep=0.5"
    summary = machine.record("-o", "run.tape", "sh", "-c", job, "sh", "--api-key", "hunter2")
    assert b"hunter2" not in (machine.folder / "run.tape").read_bytes()
    power = [value for _, value in read_tape(machine.folder / "run.tape").series[1, "power_w"]]
    reported = summary["gpus"][0]["metrics"]["power_w"]
    assert (len(power), max(power)) == (reported["count"], pytest.approx(reported["max"]))
