import pytest
from marked import lowest_utilization, span_counts, steps_by_rank
from pytest import approx

pytestmark = [pytest.mark.frameworks, pytest.mark.timeout(600)]


def steps(column):
    return [step for step, _ in column]


def values(column):
    return [value for _, value in column]


@pytest.mark.parametrize("package", ["lightning.pytorch", "pytorch_lightning"])
def test_loggers_get_steps_and_epochs_without_validation(trainings, package):
    result = trainings.alone("fit_lightning", package, "loggers")
    assert trainings.warnings == []
    for logged in (result["csv"], result["tensorboard"]):
        assert steps(logged["gpu/utilization_pct"]) == steps(logged["loss"]) == [3, 7, 11, 15]
        assert values(logged["gpu/utilization_pct"]) == approx([80] * 4, abs=2)
        assert steps(logged["gpu_epoch/utilization_pct"]) == [7, 15]
        assert values(logged["gpu_epoch/utilization_pct"]) == approx([80] * 2, abs=2)
        assert min(values(logged["gpu_epoch/step_ms"])) >= 100
        assert min(values(logged["gpu_epoch/energy_j"])) > 0
        assert values(logged["gpu_epoch/simulated"]) == [1, 1]
        assert "gpu/allocator_peak_mib" not in logged
    (summary,) = trainings.reports()
    assert summary["complete"]
    assert summary["steps"]["count"] == 16
    assert summary["steps"]["wait_ms"] is not None
    assert span_counts(summary) == {"epoch": 4, "validation": 4}
    assert lowest_utilization(summary, "validation") == 0


def test_each_spawned_rank_reports_its_own_gpu(trainings):
    command = ["env", "CUDA_VISIBLE_DEVICES=2,1", trainings.python, "-m", "fit_lightning"]
    summary = trainings.recorded(*command, "lightning.pytorch", "ddp_spawn")
    assert trainings.warnings == []
    assert steps_by_rank(summary) == {0: 8, 1: 8}
    assert span_counts(summary) == {"epoch": 1}
    for key in ("gpu/utilization_pct", "gpu_epoch/utilization_pct"):
        assert [trainings.saved(f"rank{rank}")[key] for rank in (0, 1)] == approx([90, 30], abs=2)
    assert values(trainings.saved()["gpu_epoch/rank1/utilization_pct"]) == approx([30], abs=2)


def test_each_rank_reports_its_own_amd_gpu(trainings):
    gpus = [{"neighbours": [{"timeline": [{"memory_mib": 9, "busy": of}]}]} for of in (0, 0.3, 0.9)]
    trainings.machine.script(gpus=[{"model": "mi300x", **gpu} for gpu in gpus])
    trainings.recorded(
        *["env", "HIP_VISIBLE_DEVICES=1,0", trainings.python, "-m", "fit_lightning"],
        *["lightning.pytorch", "ddp_spawn"],
        GPUTAPE_SYSFS_ROOT=trainings.machine.env["GPUTAPE_SYSFS_ROOT"],
        ROCR_VISIBLE_DEVICES="1,2",
    )
    assert trainings.warnings == []
    for key in ("gpu/utilization_pct", "gpu_epoch/utilization_pct"):
        assert [trainings.saved(f"rank{rank}")[key] for rank in (0, 1)] == approx([90, 30], abs=2)


def test_a_sync_and_a_logger_between_steps_are_no_wait_for_data(trainings):
    trainings.machine.script(gpus=[{}])
    trainings.alone("fit_lightning", "lightning.pytorch", "item")
    (summary,) = trainings.reports()
    assert summary["steps"]["wait_ms"]["p50"] < 100
    (found,) = summary["findings"]
    assert found["kind"] == "gpu_waiting"
    assert found["location"]["function"] == "on_train_batch_end"
    assert found["evidence"]["call"] == "sleep"


def test_failures_pass_through_or_stay_out(trainings):
    result = trainings.alone("fit_lightning", "lightning.pytorch", "failures")
    assert result["steps"] == 8
    assert sum("no metric 'powr'" in line for line in trainings.warnings) == 1
    assert sum("on_train_batch_end failed" in line for line in trainings.warnings) == 1
    logged = {key for key in result["without_driver"] if key.startswith("gpu")}
    assert logged == {"gpu_epoch/step_ms", "gpu_epoch/wait_ms", "gpu/step_ms", "gpu/samples_per_s"}
    reports = trainings.reports()
    assert all(summary["complete"] for summary in reports)
    assert sorted(span_counts(summary)["epoch"] for summary in reports) == [1, 1, 2, 2]


def test_gpu_usage_logger_keeps_its_keys(trainings):
    logged = trainings.alone(
        "fit_lightning", "pytorch_lightning", "compat", CUDA_VISIBLE_DEVICES="2"
    )
    counts = {key: len(column) for key, column in logged.items() if "/" in key}
    # An H100 has no fan.
    assert counts == {
        "GPU_utilization.gpu/gpu_id_2 (%)": 12,
        "GPU_utilization.memory/gpu_id_2 (%)": 12,
        "GPU_memory.used/gpu_id_2 (MB)": 12,
        "GPU_memory.free/gpu_id_2 (MB)": 12,
        "GPU_temperature.gpu/gpu_id_2 (degrees C)": 6,
        "GPU_temperature.memory/gpu_id_2 (degrees C)": 6,
        "Batch_Time/intra_step (ms)": 6,
        "Batch_Time/inter_step (ms)": 4,
    }
    assert values(logged["GPU_utilization.gpu/gpu_id_2 (%)"])[-1] == 90
    assert steps(logged["Batch_Time/intra_step (ms)"]) == [1, 2, 3, 4, 5, 6]
    assert min(values(logged["Batch_Time/intra_step (ms)"])) >= 100
