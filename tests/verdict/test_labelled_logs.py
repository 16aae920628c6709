"""Public logs of real GPUs against their labels. They are in ../shared, not in the repository."""

import csv
import json
import re

import pytest
from machine import JOB, REPO
from pytest import approx
from verdict import finding, kinds

LOGS = REPO.parent / "shared/labelled-logs"
pytestmark = pytest.mark.skipif(not LOGS.is_dir(), reason="../shared/labelled-logs is not there")


def rows():
    with open(LOGS / "LABELS.tsv") as file:
        return {row["file"]: row for row in csv.DictReader(file, delimiter="\t")}


@pytest.fixture
def report(machine):
    return lambda name: machine.report(LOGS / name, *rows()[name]["options"].split())


# By log: the kind that ranks first, and the kinds that would be wrong. With no first, no trouble.
LABELS = {
    "h100-8gpu-ckpt10.csv.gz": ("periodic_stall", {"imbalance"}),
    "h100-8gpu-ckpt1000.csv.gz": (None, {"imbalance", "hang", "throttled"}),
    "ters-h200.log.gz": ("gpu_waiting", {"periodic_stall"}),
    "pointflow-60s.csv": ("gpu_waiting", set()),
    "dpo-pipeline-15s.csv": ("gpu_waiting", {"periodic_stall"}),
    "ds4-layer-split-serving.csv": (None, {"imbalance"}),
    "h100nvl-llm-start.log": (None, set()),
    "vllm-cap300w.csv": ("throttled", set()),
    "vllm-cap600w-n1.csv": (None, {"throttled"}),
    "lambda-gnmt-hang-after-oom.csv.gz": ("hang", set()),
    "lambda-resnet50-synthetic.csv": (None, {"hang"}),
    "selfplay-vram-leak.log": ("memory_growth", set()),
    "vlm-eval-4090.csv.gz": (None, set()),
    "dcgm-h100-ddp-small.csv.gz": (None, set()),
    "dcgm-h100-fsdp-offload.csv.gz": ("gpu_waiting", set()),
}


def test_every_log_has_its_label_here():
    assert set(rows()) == set(LABELS)


@pytest.mark.parametrize("name", LABELS)
def test_a_log_gets_its_label_and_no_cause_that_it_cannot_show(report, name):
    first, wrong = LABELS[name]
    summary = report(name)
    if first:
        assert kinds(summary)[:1] == [first]
    else:
        assert kinds(summary, "trouble") == []
    assert set(kinds(summary)) & {*wrong, "input_bound"} == set()
    assert "input_bound" in summary["unchecked"]


def test_ranks_that_spin_while_one_saves_are_wasted(report):
    summary = report("h100-8gpu-ckpt10.csv.gz")
    assert summary["wasted"]["time_pct"] == approx(93, abs=5)
    assert summary["spinning"]["time_pct"] > 50
    assert finding(summary, "periodic_stall")["waited_for"]["gpus"] == [0]
    assert "DistributedDataParallel" not in json.dumps(summary)


def test_a_replay_of_that_job_gets_the_same_verdict(machine):
    machine.report(LOGS / "h100-8gpu-ckpt10.csv.gz", "--csv", "trace.csv")
    machine.script(replay={"trace": "trace.csv", "from_s": 105, "until_s": 215, "speed": 3})
    summary = machine.record(*JOB)
    assert kinds(summary, "trouble") == ["periodic_stall"]
    assert finding(summary, "periodic_stall")["waited_for"]["gpus"] == [0]
    assert summary["wasted"]["time_pct"] > 80
    assert summary["spinning"]["time_pct"] > 50


def test_the_same_job_with_few_saves_wastes_a_third_mostly_before_its_work(machine, report):
    summary = report("h100-8gpu-ckpt1000.csv.gz")
    assert summary["wasted"]["time_pct"] == approx(32, abs=5)
    first_third = ["--to", f"{summary['duration_s'] / 3:.0f}s"]
    early = machine.report(LOGS / "h100-8gpu-ckpt1000.csv.gz", *first_third)
    assert early["wasted"]["time_s"] > summary["wasted"]["time_s"] / 2


def test_ranks_spin_in_a_log_that_lacks_the_one_they_wait_for(machine):
    machine.report(LOGS / "h100-8gpu-ckpt10.csv.gz", "--csv", "all.csv")
    with open(machine.folder / "all.csv") as whole, open(machine.folder / "rest.csv", "w") as rest:
        writer = csv.DictWriter(
            rest, ["time", "index", "utilization_pct", "power_w"], extrasaction="ignore"
        )
        writer.writeheader()
        writer.writerows(row for row in csv.DictReader(whole) if row["index"] != "0")
    summary = machine.report("rest.csv")
    assert summary["wasted"]["time_pct"] == approx(93, abs=5)
    assert finding(summary, "periodic_stall")["waited_for"] is None


@pytest.mark.parametrize("until", ["86s", "170s"])
def test_bursts_that_readings_catch_unevenly_are_no_imbalance(machine, until):
    summary = machine.report(LOGS / "dcgm-h100-fsdp-offload.csv.gz", "--to", until)
    assert kinds(summary)[0] == "gpu_waiting" and "imbalance" not in kinds(summary)


def test_a_hang_without_power_is_waste(report):
    assert report("lambda-gnmt-hang-after-oom.csv.gz")["wasted"]["time_pct"] > 95


def test_a_power_cap_has_its_clocks(report):
    evidence = finding(report("vllm-cap300w.csv"), "throttled")["evidence"]
    assert evidence["sm_clock_mhz"] == approx(1144, rel=0.05)
    assert evidence["unthrottled_sm_clock_mhz"] == approx(2696, rel=0.05)


def test_every_column_of_a_dcgm_log_that_has_a_metric_is_read(report):
    summary = report("dcgm-h100-ddp-small.csv.gz")
    (note,) = [event["message"] for event in summary["events"] if "columns:" in event["message"]]
    assert re.findall(r'"(\w+)"', note) == ["phase", "fp16_active"]
    assert len(summary["gpus"]) == 8
    for gpu in summary["gpus"]:
        assert gpu["energy_method"] == "counter"
        assert gpu["metrics"]["sm_active_pct"]["p95"] > 50
        assert {"tensor_active_pct", "power_throttled_pct"} <= set(gpu["metrics"])
