"""Each kind of AMD card under a simulated job."""

import os
import shutil

import pytest
from captured_cards import needs_captures, one_card
from machine import JOB, OWN_PIDS, until
from recorded_job import RecordedJob, peak, troubles


def start(machine, *gpus, **scenario):
    machine.script(gpus=gpus, **scenario)
    return RecordedJob(machine, "run").await_first_sample()


def test_the_demo_says_that_it_is_simulated_and_leaves_nothing(machine):
    demo = machine.gputape("demo", "amd", "--json", "summary.json")
    summary = machine.report()
    assert "[simulated GPUs]" in demo.stderr and "NVIDIA" not in demo.stderr
    assert summary["source"] == "sysfs"
    assert peak(summary) == (163840, "process")
    assert [gpu["used_by_job"] for gpu in summary["gpus"]] == [True, False]
    assert list((machine.folder / "tmp").iterdir()) == []


@pytest.mark.parametrize(
    ("card", "method"),
    [
        ({"model": "mi300x"}, "counter"),
        ({"model": "mi300x", "energy_scale": 0.4}, "power"),
        ({"model": "mi300x", "gpu_metrics_revision": 42}, "power"),
        ({"model": "rx7800xt"}, "power"),
        ({"model": "phoenix"}, "power"),
    ],
    ids=["instinct", "counter of another unit", "unknown table", "radeon", "apu"],
)
def test_memory_utilization_and_energy_are_true(machine, card, method):
    job = start(machine, card)
    job.hold(3000)
    job.work(70)
    is_labelled = job.reading("power_includes_cpu")
    until(lambda: machine.recorded_s() > 4.5)
    summary = job.finish()
    (gpu,) = summary["gpus"]
    assert (troubles(summary), job.warnings) == ([], [])
    job.assert_true_peak(summary)
    job.assert_true_energy(gpu)
    assert (gpu["energy_method"], gpu["metrics"]["utilization_pct"]["max"]) == (method, 70)
    assert gpu["missing"]["sm_active_pct"] == "not supported"
    is_apu = card["model"] == "phoenix"
    assert (
        is_labelled
        == gpu["power_includes_cpu"]
        == is_apu
        == ("the whole chip's" in job.report_text())
    )
    if "gpu_metrics_revision" in card:
        assert "gpu_metrics 1.42" in gpu["missing"]["power_throttled_pct"]


@pytest.mark.parametrize("model", ["mi300x", "rx7800xt"])
def test_throttling_is_told_by_its_cause(machine, model):
    fault = {
        "kind": "throttle",
        "reasons": ["sw_power_cap"],
        "while_file": str(machine.folder / "on"),
    }
    job = start(machine, {"model": model}, faults=[fault])
    job.await_reading("power_throttled_pct", 0)
    (machine.folder / "on").touch()
    job.await_reading("power_throttled_pct", 100)
    assert job.finish()["gpus"][0]["metrics"]["thermal_throttled_pct"]["max"] == 0


def test_a_partition_has_its_own_load_and_memory(machine):
    neighbour = {"mig": 0, "timeline": [{"memory_mib": 9000, "busy": 1}]}
    card = {"model": "mi300x", "mig": [{"memory_total_mib": 49000}] * 4, "neighbours": [neighbour]}
    machine.env["HIP_VISIBLE_DEVICES"] = "2"
    job = start(machine, card)
    worker = [*JOB, "gpu=0:2", "hold=512", "busy=0.4", "sleep=100"]
    job.do(f"import subprocess; worker = subprocess.Popen({worker})")
    job.await_reading("job_memory_mib", 512)
    job.await_reading("utilization_pct", 40)
    job.do("worker.kill(); worker.wait()")
    (gpu,) = job.finish()["gpus"]
    highest = {name: of["max"] for name, of in gpu["metrics"].items()}
    assert (gpu["mig_index"], gpu["cuda_index"], gpu["job_energy_j"]) == (2, 0, None)
    assert (highest["memory_used_mib"], highest["memory_total_mib"]) == (512, 49000)
    assert "the whole card's" in job.report_text()


@needs_captures
def test_no_sensor_of_a_sleeping_card_is_opened(machine, tree):
    device = one_card(tree, "rx6900xt")
    (device / "power/runtime_status").write_text("suspended\n")
    # Whoever opens one of these never returns.
    for pattern in ("gpu_*", "mem_*", "pp_*", "hwmon/*/*_input", "hwmon/*/power1_[ac]*"):
        for sensor in list(device.glob(pattern)):
            sensor.unlink()
            os.mkfifo(sensor)
    (gpu,) = machine.json("status", "--json")
    assert (gpu["power_w"], gpu["missing"]["power_w"], gpu["processes"]) == (None, "asleep", [])
    assert " asleep " in machine.gputape("status").stdout
    assert troubles(machine.record("sleep", "2")) == ["asleep"]


def test_a_card_is_read_while_the_job_keeps_it_awake(machine):
    machine.script(gpus=[{"model": "rx7800xt", "sleeps": True}])
    job = RecordedJob(machine, "run")
    job.await_event("asleep")
    assert (job.reading("utilization_pct"), job.reading("power_w")) == (0, None)
    job.hold(800)
    job.work(60)
    until(lambda: job.reading("temperature_c"))
    job.do("busy(0); hold(0)")
    job.await_reading("power_w", None)
    summary = job.finish()
    assert (troubles(summary), job.warnings) == (["asleep"], [])
    job.assert_true_peak(summary)
    assert "asleep" not in summary["gpus"][0]["missing"].values()
    assert (
        summary["gpus"][0]["metrics"]["utilization_pct"]["covered_s"] > summary["duration_s"] - 0.5
    )


def test_a_card_that_sleeps_throughout_leaves_the_others_their_total(machine):
    machine.script(gpus=[{"model": "mi300x"}, {"model": "rx7800xt", "sleeps": True}])
    assert machine.gputape("record", "-o", "all.tape", "--duration", "1s").returncode == 0
    summary = machine.report("all.tape")
    assert summary["total"]["energy_j"] == summary["gpus"][0]["energy_j"] > 0
    assert summary["gpus"][1]["missing"]["utilization_pct"] == "asleep"
    assert "without the GPUs that slept" in machine.gputape("report", "all.tape").stdout


@needs_captures
def test_a_card_that_is_bound_again_is_found_again(machine, tree):
    device = one_card(tree, "rx6900xt")
    job = RecordedJob(machine, "run").await_first_sample()
    (device / "hwmon/hwmon5/power1_average").write_text("99000000\n")
    job.await_reading("power_w", 99)
    shutil.move(device / "hwmon/hwmon5", device / "hwmon/hwmon9")
    (device / "hwmon/hwmon9/power1_average").write_text("77000000\n")
    job.await_reading("power_w", 77)
    job.finish()


@needs_captures
def test_a_job_that_kfd_does_not_list_gets_an_estimate(machine, tree):
    """As one that computes through Vulkan. The desktop holds more than an idle GPU usually does."""
    used = one_card(tree, "rx6900xt") / "mem_info_vram_used"
    used.write_text(f"{3000 << 20}\n")
    job = RecordedJob(machine, "run").await_first_sample()
    used.with_name("draft").write_text(f"{11000 << 20}\n")
    used.with_name("draft").replace(used)
    job.await_reading("job_memory_mib", 8000)
    summary = job.finish()
    assert peak(summary) == (8000, "device_delta")
    assert summary["gpus"][0]["job_energy_method"] == "whole_gpu"


@needs_captures
def test_in_a_container_a_hosts_pid_is_not_taken_for_the_jobs(machine, tree, namespaces):
    one_card(tree, "rx6900xt")
    for pid in range(1, 40):
        (folder := tree / f"class/kfd/kfd/proc/{pid}").mkdir()
        (folder / "vram_4242").write_text(f"{10 << 20}\n")
    assert peak(machine.record("sleep", "1", launcher=OWN_PIDS)) == (0, "process")


@needs_captures
def test_a_virtual_function_with_only_its_memory_is_not_lost(machine, tree):
    device = one_card(tree, "vega56")
    shutil.rmtree(device / "hwmon")
    (device / "gpu_busy_percent").unlink()
    summary = machine.record("true")
    assert troubles(summary) == []
    assert summary["gpus"][0]["metrics"]["memory_used_mib"]["max"] == 16
    assert summary["gpus"][0]["missing"]["power_w"] == "not supported"


def test_a_root_that_is_not_there_is_named(machine, tree):
    tree.rmdir()
    result = machine.gputape("status")
    assert result.returncode == 1 and f"GPUTAPE_SYSFS_ROOT names {tree}" in result.stderr
