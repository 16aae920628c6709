"""AMD's GPUs beside NVIDIA's, and integrated ones beside either."""

import re

import pytest
from captured_cards import add_card, needs_captures, one_card
from machine import GPUTAPE, JOB, until
from recorded_job import RecordedJob, troubles
from terminal import Terminal

BOTH = [{"model": "h100"}, {"model": "mi300x"}]


def named(gpus):
    return [(gpu["vendor"], gpu["index"]) for gpu in gpus]


def hold(job, mib, gpu):
    """The order of `latest()` is that in which the drivers answered."""
    job.do(f"hold({mib}, {gpu})")
    until(lambda: mib in [of["job_memory_mib"] for of in job.do("gputape.latest()")])


def test_one_tape_has_both_and_the_jobs_total(machine):
    machine.script(gpus=BOTH)
    job = RecordedJob(machine, "run")
    hold(job, 700, 0)
    hold(job, 900, 1)
    summary = job.finish()
    assert named(summary["gpus"]) == [("nvidia", 0), ("amd", 0)]
    assert (summary["source"], summary["total"]["job_memory_peak_mib"]) == ("nvml", 1600)
    assert (troubles(summary), job.warnings) == ([], [])
    assert " amd0 MI300X " in job.report_text()


@pytest.mark.parametrize(
    ("gpus", "expected"),
    [("0", [("nvidia", 0)]), ("amd0", [("amd", 0)]), ("amd,nvidia0", [("nvidia", 0), ("amd", 0)])],
)
def test_a_bare_index_is_nvidias(machine, gpus, expected):
    machine.script(gpus=BOTH)
    result = machine.gputape("status", "--json", "--gpus", gpus)
    assert result.stderr == ""
    assert named(machine.json("status", "--json", "--gpus", gpus)) == expected


def test_amds_gpus_keep_their_labels_when_only_they_are_shown(machine):
    machine.script(gpus=BOTH)
    assert "\namd0 " in machine.gputape("status", "--gpus", "amd").stdout


def test_top_keeps_them_apart_when_one_driver_is_late(machine):
    def holding(mib):
        return {"neighbours": [{"timeline": [{"memory_mib": mib}]}]}

    machine.script(gpus=[BOTH[0] | holding(1024), BOTH[1] | holding(2048)], init_delay_s=0.4)
    screen = Terminal(machine)
    try:
        screen.run(GPUTAPE, "top", "-i", "100ms")
        text = screen.wait_for("1.0/80 GiB", "2.0/192 GiB", "1,024", "2,048")
    finally:
        screen.close()
    assert re.findall(r"GPU (\S+)  (H100|MI300X)", text) == [("0", "H100"), ("amd0", "MI300X")]


def test_a_bare_index_is_amds_where_there_is_no_other(machine):
    machine.script(gpus=[{"model": "mi300x", "count": 2}])
    assert named(machine.json("status", "--json", "--gpus", "1")) == [("amd", 1)]


@pytest.mark.parametrize("init", ["no_driver", "version_mismatch", "crash", "hang"])
def test_a_driver_that_does_not_start_costs_the_other_nothing(machine, init):
    machine.script(gpus=BOTH, init=init)
    job = RecordedJob(machine, "run")
    hold(job, 900, 1)
    summary = job.finish()
    assert named(summary["gpus"]) == [("amd", 0)]
    assert summary["total"]["job_memory_peak_mib"] == 900
    assert job.was_warned("no figures of NVIDIA GPUs")


@pytest.mark.parametrize(("failing", "label"), [(0, "GPU 0"), (1, "GPU amd0")])
def test_a_gpu_that_hangs_costs_the_other_vendors_nothing(machine, failing, label):
    switch = machine.folder / "on"
    machine.script(gpus=BOTH, faults=[{"kind": "hang", "gpu": failing, "while_file": str(switch)}])
    job = RecordedJob(machine, "run")
    until(lambda: [bool(of["power_w"]) for of in job.do("gputape.latest()")] == [True, True])
    switch.touch()
    job.await_event("driver_stall")
    hold(job, 900, 1 - failing)
    summary = job.finish()
    assert job.was_warned(f"{label} stopped answering")
    other = summary["gpus"][1 - failing]
    assert other["metrics"]["power_w"]["covered_s"] > summary["duration_s"] - 0.5


def test_a_job_is_not_blamed_for_the_other_vendors_gpus(machine):
    machine.script(gpus=[{"model": "h100", "count": 2}, {"model": "mi300x"}])
    machine.env["CUDA_VISIBLE_DEVICES"] = "0"
    summary = machine.record(*JOB, "hold=70000", "busy=1", "sleep=11")
    assert named(summary["gpus"]) == [("nvidia", 0), ("amd", 0)]
    assert (troubles(summary), summary["findings"]) == ([], [])
    machine.env["CUDA_VISIBLE_DEVICES"] = "1"
    assert troubles(machine.record("true")) == []


@needs_captures
@pytest.mark.parametrize("has_node", [True, False], ids=["known to ROCm", "too old"])
def test_a_desktop_on_a_radeon_is_not_counted_as_the_job_on_nvidia(machine, has_node):
    root = machine.folder / "tree"
    used = (one_card if has_node else add_card)(root, "rx6900xt") / "mem_info_vram_used"
    machine.env["GPUTAPE_SYSFS_ROOT"] = str(root)
    job = RecordedJob(machine, "run")
    hold(job, 700, 0)
    used.write_text(f"{4000 << 20}\n")
    until(lambda: 4000 in [of["memory_used_mib"] for of in job.do("gputape.latest()")])
    seen_s = machine.recorded_s()
    until(lambda: machine.recorded_s() > seen_s + 2.5)
    summary = job.finish()
    assert [gpu["used_by_job"] for gpu in summary["gpus"]] == [True, False]
    total = summary["total"]
    assert (total["job_memory_peak_mib"], total["job_memory_method"]) == (700, "process")
    assert total["energy_j"] == summary["gpus"][0]["energy_j"]


@pytest.mark.parametrize("beside", ["h100", "rx7800xt"])
def test_an_integrated_gpu_stays_out_of_the_way_until_it_is_used(machine, beside):
    machine.script(gpus=[{"model": beside}, {"model": "phoenix"}])
    assert [gpu["power_includes_cpu"] for gpu in machine.json("status", "--json")] == [False]
    assert len(machine.json("status", "--json", "--gpus", "all")) == 2
    job = RecordedJob(machine, "run")
    hold(job, 700, 0)
    assert len(job.do("gputape.latest()")) == 1
    hold(job, 900, 1)
    assert len(machine.json("status", "--json")) == 2
    summary = job.finish()
    assert [gpu["job_memory_peak_mib"] for gpu in summary["gpus"]] == [700, 900]
    assert (troubles(summary), job.warnings) == ([], [])


def test_an_integrated_gpu_does_not_hide_that_nvidias_driver_is_broken(machine):
    machine.script(gpus=[{"model": "h100"}, {"model": "phoenix"}], init="version_mismatch")
    assert troubles(machine.record("true")) == ["no_driver"]
    assert machine.gputape("record", "--duration", "1s").returncode == 1
