"""The trackers' real clients, offline, and their own readers."""

import shutil
from statistics import mean

import pytest
from machine import GPUTAPE, REPO
from pytest import approx

pytestmark = [pytest.mark.frameworks, pytest.mark.timeout(600)]

OFFLINE = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
COUNTING = """
import gputape, simulated
for _ in gputape.steps(range(20)):
    simulated.launch(0.2)
    simulated.synchronize()
    gputape.count("good tokens!", 50)
"""


def test_callbacks_log_means_and_leave_the_tape_and_the_findings(trainings):
    trainings.machine.script(gpus=[{}])
    found = trainings.alone("trackers", "fit", **OFFLINE)
    assert trainings.warnings == []
    for tracker, runs in found.items():
        assert sorted(run["gputape/tape"].strip() for run in runs) == [*map(str, trainings.tapes())]
        for run in runs:
            logged = {key.removeprefix("train/"): values for key, values in run.items()}
            assert "simulated" in logged["gputape/findings"], tracker
            # At each log it draws 70 W, and for half of each step 590 W.
            assert 200 < logged["gpu/power_w"][-1] < 400
            assert 20 < logged["gpu/utilization_pct"][-1] < 60
            step_s = logged["gpu/step_ms"][-1] / 1000
            assert step_s >= 0.8 and 0 < logged["gpu/samples_per_s"][-1] <= 2 / step_s
            assert logged["gpu/tokens_per_s"] == approx(
                [3 * n for n in logged["gpu/samples_per_s"]]
            )


def test_any_tape_can_be_sent_afterwards(trainings):
    trainings.machine.script(gpus=[{}])
    summary = trainings.recorded(trainings.python, "-c", COUNTING)
    # As CMake installs them, so that the helper runs in the Python that has the clients.
    installed = shutil.copy(GPUTAPE, trainings.folder)
    shutil.copy(REPO / "python/gputape/_tracker.py", trainings.folder / "gputape-tracker")
    places = {"tensorboard": "board", "mlflow": "sqlite:///mlflow.db", "wandb": "project"}
    for tracker, place in places.items():
        trainings.call(installed, "export", "run.tape", "--format", tracker, "-o", place, **OFFLINE)
    found = trainings.alone("trackers", "read", **OFFLINE)
    for (run,) in found.values():
        assert run["gputape/tape"].strip() == str(trainings.folder / "run.tape")
        assert "No findings" in run["gputape/findings"]
        assert run["summary/energy_j"] == [approx(summary["total"]["energy_j"], rel=1e-6)]
        assert run["summary/counts.good_tokens_.total"] == [1000]
        assert max(run["gpu_0/power_w"]) == approx(590, rel=0.05)
        assert mean(run["job/step_ms"]) == approx(summary["steps"]["duration_ms"]["mean"], rel=0.1)
        for key in ("gpu_0/utilization_pct", "job/good_tokens__per_s"):
            assert len(run[key]) >= 4 and run[key] == approx(found["mlflow"][0][key], rel=1e-6)


def test_a_missing_client_names_its_extra(machine):
    machine.record("-o", "run.tape", "sleep", "0.3")
    (machine.folder / "wandb.py").write_text("raise ImportError('No module named wandb')")
    machine.env["PYTHONPATH"] = str(machine.folder)
    failed = machine.gputape("export", "run.tape", "--format", "wandb")
    assert failed.returncode == 1 and "gputape[wandb]" in failed.stderr
    assert machine.gputape("export", "run.tape", "--format", "tensorboard").returncode == 2
