import shutil

import pytest
from machine import GPUTAPE, JOB, REPO
from marked import span_counts, steps_by_rank

pytestmark = [pytest.mark.frameworks, pytest.mark.timeout(600)]


def test_loader_workers_mark_spans_and_leave_the_recording_running(trainings):
    trainings.alone("loader_workers")
    assert trainings.warnings == []
    (summary,) = trainings.reports()
    assert summary["complete"]
    assert summary["steps"]["count"] == 12
    assert span_counts(summary) == {"fork": 1, "spawn": 1, "load": 12}


def test_torchrun(trainings):
    torchrun = [trainings.python, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    summary = trainings.recorded(*torchrun, *loopback, "-m", "two_ranks")
    assert steps_by_rank(summary) == {0: 5, 1: 6}
    assert span_counts(summary) == {"epoch": 1}


def test_mpirun(trainings):
    if not shutil.which("mpirun", path=trainings.env["PATH"]):
        pytest.skip("Open MPI is not installed")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    summary = trainings.recorded(*mpirun, trainings.python, "-m", "two_ranks")
    assert steps_by_rank(summary) == {0: 5, 1: 6}
    assert span_counts(summary) == {"epoch": 1}


def test_pytorch_example(trainings):
    summary = trainings.recorded(trainings.python, REPO / "examples/train_pytorch.py")
    assert span_counts(summary) == {"epoch": 3, "validation": 3}
    assert summary["steps"]["count"] == 3 * 64
    assert trainings.stdout.count("ms a step") == 3


def test_a_slow_loader_is_input_bound_until_it_gets_workers(trainings):
    trainings.machine.script(gpus=[{}])
    job = [trainings.python, REPO / "examples/slow_loader.py", "--workers"]
    for workers in "04":
        trainings.call(GPUTAPE, "run", "-o", f"{workers}.tape", *job, workers)
    result = trainings.machine.json("compare", "--json", "-", "0.tape", "4.tape")
    slow, fixed = ({found["kind"]: found for found in result[run]["findings"]} for run in "ab")
    assert "num_workers" in slow["input_bound"]["advice"]
    assert "input_bound" not in fixed
    wait = result["figures"]["steps.wait_ms.mean"]
    assert (wait["exceeds_noise"], wait["change_pct"] < -50) == (True, True)
    # Not the mean utilization, which takes in however long this machine needs to import torch.
    before, after = (report["breakdown"]["waiting"]["time_s"] for report in trainings.reports())
    assert after < before


def test_lightning_example(trainings):
    trainings.call(trainings.python, REPO / "examples/train_lightning.py")
    (summary,) = trainings.reports()
    assert summary["steps"]["count"] == 3 * 64
    (metrics,) = trainings.folder.rglob("metrics.csv")
    assert "gpu/power_w" in metrics.read_text()


def test_torchrun_that_is_told_to_stop_has_not_failed_by_itself(trainings):
    torchrun = [trainings.python, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    ranks = ["--no-python", *JOB, "hold=39000", "busy=1", "print=ready", "sleep=200"]
    trainings.machine.env = trainings.env
    wrapper = trainings.machine.start("-o", "run.tape", *torchrun, *loopback, *ranks)
    trainings.machine.started += wrapper.job.children()
    wrapper.terminate()
    wrapper.communicate()
    summary = trainings.machine.report("run.tape")
    assert summary["jobs"][0]["exit_code"] == 1
    assert summary["post_mortem"]["cause"] == "neither"
    assert "told to stop" in summary["post_mortem"]["message"]
