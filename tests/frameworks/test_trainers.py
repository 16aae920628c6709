import json
import math

import pytest
from marked import lowest_utilization, span_counts
from pytest import approx

pytestmark = [pytest.mark.frameworks, pytest.mark.timeout(600)]

# Another callback sleeps this long after each step, which is no wait for data.
LOGGING_MS = 100


def test_transformers(trainings):
    result = trainings.alone("fit_transformers")
    assert trainings.warnings == []
    for key, steps in (
        ("gpu/utilization_pct", [4, 8, 12, 16]),
        ("gpu_epoch/utilization_pct", [8, 16]),
    ):
        expected = {step: approx(80, abs=2) for step in steps}
        assert {row["step"]: row[key] for row in result["history"] if key in row} == expected
        assert dict(result["tensorboard"][f"train/{key}"]) == expected
    (summary,) = trainings.reports()
    assert summary["complete"]
    assert summary["steps"]["count"] == 16
    assert summary["steps"]["wait_ms"]["p50"] < LOGGING_MS
    assert span_counts(summary) == {"epoch": 4, "validation": 4}
    assert lowest_utilization(summary, "validation") == 0


def test_keras_after_a_fit_that_raised(trainings):
    result = trainings.alone("fit_keras")
    assert trainings.warnings == []
    key = "gpu_epoch/utilization_pct"
    assert result["history"][key] == approx([80, 80], abs=2)
    assert [float(row[key]) for row in result["csv"]] == approx([80, 80], abs=2)
    assert [logs["gpu/utilization_pct"] for logs in result["batches"]] == approx([80] * 12, abs=2)
    assert result["brief"][key] == 5 and set(result["brief"].values()) == {5}
    raised, brief, finished = sorted(
        (summary for summary in trainings.reports() if summary["steps"]),
        key=lambda summary: summary["steps"]["count"],
    )
    assert brief["steps"]["count"] == 5 and span_counts(brief) == {"epoch": 5}
    assert raised["complete"] and span_counts(raised) == {"epoch": 1}
    assert finished["steps"]["count"] == 12
    assert finished["steps"]["wait_ms"]["p50"] < LOGGING_MS
    assert span_counts(finished) == {"epoch": 2, "validation": 2}
    assert lowest_utilization(finished, "validation") == 0


def test_keras_on_jax_fetches_inside_the_step_so_only_stacks_show_the_wait(trainings):
    trainings.machine.script(gpus=[{}])
    history = trainings.alone("fit_keras_slow_loader", KERAS_BACKEND="jax")
    assert trainings.warnings == []
    assert history["gpu_epoch/step_ms"][0] >= 100 and math.isnan(history["gpu_epoch/wait_ms"][0])
    (summary,) = trainings.reports()
    assert (summary["steps"]["count"], summary["steps"]["wait_ms"]) == (80, None)
    (found,) = (each for each in summary["findings"] if each["kind"] != "slow_start")
    assert found["kind"] == "input_bound" and found["location"]["function"] == "batches"
    assert "other than data loading" not in json.dumps(summary)


def test_tensorpack(tensorpack_trainings):
    result = tensorpack_trainings.alone("fit_tensorpack")
    assert dict(result["GPUUtil/0"]) == approx({6: 80, 12: 80}, abs=2)
    assert dict(result["GPUUtil/2"]) == approx({6: 90, 12: 90}, abs=2)
