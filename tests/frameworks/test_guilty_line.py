"""Unmodified PyTorch scripts that each lose about half their time to one function."""

import json
import subprocess
from pathlib import Path

import pytest
from machine import GPUTAPE, SIM, Machine

pytestmark = [pytest.mark.frameworks, pytest.mark.timeout(600)]

JOBS = Path(__file__).parent / "jobs"
SCRIPT = JOBS / "plain_training.py"

# The kernels of a step, and the script's options.
RUNS = {
    "transform": (0.1, "--transform 0.1"),
    "workers": (0.1, "--transform 0.2 --workers 1"),
    "logger": (0.1, "--logger 0.1"),
    "checkpoint": (0.1, "--checkpoint 3"),
    "model": (0.1, "--model 0.1"),
    "short steps": (0.07, "--transform 0.03"),
    "healthy": (0.25, "--transform 0.01 --workers 1"),
}


@pytest.fixture(scope="module")
def runs(environment, tmp_path_factory):
    """Each one's summary and report. They train side by side, but import torch in turn."""
    started = {}
    for name, (kernels_s, options) in RUNS.items():
        machine = Machine(tmp_path_factory.mktemp("run"))
        machine.env.update(
            SIMJOB=str(SIM / "libgputape-simjob.so"), KERNELS_S=str(kernels_s), OMP_NUM_THREADS="1"
        )
        job = [environment / "bin/python", JOBS / "simulated_torch.py", SCRIPT, *options.split()]
        wrapper = machine.spawn(
            GPUTAPE, "run", "--json", "summary.json", *job, stdin=subprocess.DEVNULL
        )
        started[name] = machine, wrapper
        assert wrapper.stdout.readline() == "training\n", wrapper.communicate()
    results = {}
    for name, (machine, wrapper) in started.items():
        report = wrapper.communicate()[1]
        assert wrapper.returncode == 0, report
        results[name] = json.loads((machine.folder / "summary.json").read_text()), report
    return results


def findings_in_training(summary):
    """On a busy machine, importing torch can itself be a slow start."""
    return [finding for finding in summary["findings"] if finding["kind"] != "slow_start"]


@pytest.mark.parametrize(
    ("name", "kinds", "function", "advice"),
    [
        ("transform", ["input_bound"], "augment", ""),
        ("workers", ["input_bound"], "augment", ""),
        ("logger", ["gpu_waiting"], "log_metrics", "Log less often"),
        ("checkpoint", ["periodic_stall", "gpu_waiting"], "save_checkpoint", "Save less often"),
        ("model", ["gpu_waiting"], "forward", "Python loops"),
        ("short steps", ["input_bound"], "augment", ""),
    ],
)
def test_the_first_finding_names_the_function(runs, name, kinds, function, advice):
    summary, report = runs[name]
    first = findings_in_training(summary)[0]
    assert first["kind"] in kinds, report
    assert first["location"]["file"] == str(SCRIPT), report
    assert first["location"]["function"] == function, report
    assert advice in first["advice"]
    assert "Where the GPU waited" in report


def test_the_wait_for_the_gpu_is_never_a_line(runs):
    waiting_line = SCRIPT.read_text().splitlines().index("        value = loss.item()") + 1
    for summary, report in runs.values():
        lines = [(line["file"], line["line"]) for line in summary["code"]]
        assert (str(SCRIPT), waiting_line) not in lines, report


def test_only_wholly_idle_stretches_are_put_down_to_a_line(runs):
    def idle_s(name, function):
        return [of["idle_gpu_s"] for of in runs[name][0]["code"] if of["function"] == function]

    assert set(idle_s("short steps", "augment")) == {None}
    assert idle_s("checkpoint", "save_checkpoint")[0] > 8


def test_a_healthy_script_is_accused_of_nothing(runs):
    summary, report = runs["healthy"]
    assert findings_in_training(summary) == [], report
    assert ("Where the GPU waited" in report) == bool(summary["findings"])
