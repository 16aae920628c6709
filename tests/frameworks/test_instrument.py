"""`--instrument` in real PyTorch, whose Python has no gputape."""

from datetime import datetime

import pytest
from marked import steps_by_rank
from pytest import approx

pytestmark = [pytest.mark.frameworks, pytest.mark.timeout(600)]

STEPS = {
    "plain": 12,
    "accumulating": 4,
    "wrapped": 12,
    "inherited": 12,
    "compiled": 12,
    "compiled optimizer": 12,
    "forked workers": 12,
    "spawned workers": 12,
    "stream": 12,
    "no loader": 7,
    "lightning": 6,
    "transformers": 4,
}
# Two epochs, whose last batch is short.
SAMPLES = 44


def without_gputape(trainings):
    trainings.env["PYTHONPATH"] = trainings.env["PYTHONPATH"].split(":")[1]


def test_steps_and_samples_are_exact_and_the_losses_are_the_bare_runs(trainings):
    without_gputape(trainings)
    command = [trainings.python, "-m", "unmodified"]
    trainings.call(*command)
    bare = {name: trainings.saved(name)["result"] for name in STEPS}
    summary = trainings.recorded(*command, options=["--instrument"])
    told = {name: trainings.saved(name) for name in STEPS}
    assert {name: of["result"] for name, of in told.items()} == bare
    assert trainings.warnings == [] and "gputape_instrument" not in trainings.stderr

    processes = {of["pid"]: of for of in summary["steps"]["ranks"]}
    steps = {name: processes.pop(of["pid"]) for name, of in told.items()}
    assert {name: of["count"] for name, of in steps.items()} == STEPS and processes == {}
    assert summary["steps"]["method"] == "instrumented"
    assert not any(of["open"] for of in steps.values())
    assert steps["accumulating"]["wait_ms"]["min"] >= 3 * 20
    assert steps["no loader"]["wait_ms"] is None

    start_s = datetime.fromisoformat(summary["started_at"].replace("Z", "+00:00")).timestamp()
    for name, of in told.items():
        from_s, to_s = (
            f"{at - start_s + by:.3f}s" for at, by in zip(of["between"], (-0.005, 0.005))
        )
        part = trainings.machine.report("run.tape", "--from", from_s, "--to", to_s)
        assert part["counts"]["samples"]["total"] == (name != "no loader") * SAMPLES, name


def test_ranks_under_torchrun(trainings):
    without_gputape(trainings)
    command = ["torchrun", "--standalone", "--nproc-per-node", "2", "-m", "unmodified"]
    trainings.call(*command)
    bare = trainings.saved("rank1")["result"]
    summary = trainings.recorded(*command, options=["--instrument"])
    assert trainings.saved("rank1")["result"] == bare
    assert steps_by_rank(summary) == {0: 12, 1: 12} and summary["steps"]["count"] == 12
    assert summary["counts"]["samples"]["total"] == 2 * SAMPLES


def test_a_fine_tuning_has_the_joules_a_token_that_the_simulator_spent(trainings, small_model):
    trainings.machine.script(gpus=[{}])
    command = [trainings.python, "-m", "fine_tune", small_model]
    summary = trainings.recorded(*command, options=["--instrument"])
    (truth,), own = trainings.machine.truth(), trainings.saved()
    # The callback marks the steps, so the hook stands down.
    assert (summary["steps"]["method"], summary["steps"]["count"]) == ("marks", own["steps"])
    counts = summary["counts"]
    assert (counts["samples"]["total"], counts["tokens"]["total"]) == (32, own["tokens"])
    true_j = truth["energy_j"] / own["tokens"]
    print(f"{counts['tokens']['energy_j_each']} J a token, of a true {true_j}")
    assert counts["tokens"]["energy_j_each"] == approx(true_j, rel=0.02)
