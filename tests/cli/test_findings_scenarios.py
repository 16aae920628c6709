"""The labelled scenarios on which findings are scored, and the scoring."""

import json
import sys

import pytest
from machine import BUILD, REPO

# Last, as bench has namesakes of the modules in tests/support.
sys.path.append(str(REPO / "bench"))
import findings

KINDS = 14
# On the seeds that are scored below. Lower these as the rules get better.
MISTAKES = {
    "gpu_unused": 1,
    "gpu_waiting": 1,
    "imbalance": 1,
    "memory_headroom": 2,
    "periodic_stall": 1,
    "shared_gpu": 1,
    "Who was waited for": 1,
}


def generate(machine, seed, tape):
    result = machine.call(BUILD / findings.GENERATOR, str(seed), tape)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


@pytest.mark.parametrize("seed", [0, 1, 7, 14])
def test_a_seed_gives_the_same_labels_and_readings_twice(machine, seed):
    def outcome(tape):
        truth = generate(machine, seed, tape)
        rows = machine.gputape("report", "--csv", "-", tape).stdout
        return truth, rows, machine.report(tape)

    truth, rows, summary = first = outcome("a.tape")
    assert outcome("b.tape") == first
    assert rows.count("\n") > truth["about"]["duration_s"] / 2
    assert summary["simulated"]
    assert summary["duration_s"] == pytest.approx(truth["about"]["duration_s"], abs=1)
    assert (summary["steps"] is not None) == truth["about"]["marked"]
    assert not list((machine.folder / "tmp").iterdir())


def test_the_recorder_tells_the_job_from_its_neighbour(machine):
    assert generate(machine, 14, "run.tape")["labels"] == ["shared_gpu"]
    gpu = machine.report("run.tape")["gpus"][0]
    assert (gpu["job_memory_method"], gpu["job_energy_method"]) == ("process", "utilization_share")


def test_a_third_of_the_seeds_are_healthy_and_the_rest_cover_every_kind(machine):
    labels = [generate(machine, seed, "run.tape")["labels"] for seed in range(42)]
    assert [seed for seed, kinds in enumerate(labels) if not kinds] == list(range(0, 42, 3))
    assert len({kind for kinds in labels for kind in kinds}) == KINDS


@pytest.mark.timeout(600)
def test_findings_meet_their_targets_on_seeds_that_were_not_tuned_on():
    result = findings.score(findings.run_seeds(BUILD, range(20_000, 20_600)))
    assert len(result.kinds) >= KINDS
    assert result.meets_targets, "\n".join([findings.table(result), *findings.mistakes(result)])
    assert not result.fallen_from(MISTAKES), "\n".join(findings.mistakes(result))


def test_a_score_falls_by_three_more_mistakes_of_a_kind_or_six_in_all():
    def fallen(*missed):
        runs = [findings.Run(0, [kind], [], {}, []) for kind in missed]
        return findings.score(runs).fallen_from({"hang": 1})

    assert fallen(*["hang"] * 3) == []
    assert fallen(*["hang"] * 4) == ["hang"]
    assert fallen(*["throttled"] * 3) == ["throttled"]
    assert fallen(*["hang", "throttled", "imbalance"] * 2) == []
    assert fallen(*["hang", "throttled", "imbalance"] * 2, "hang") == ["all together"]


def test_scoring_passes_over_optional_kinds_and_takes_no_hint_for_an_alarm():
    def run(labels, found, optional=(), severity="trouble"):
        listed = [{"kind": kind, "severity": severity} for kind in found]
        return findings.Run(0, labels, list(optional), {}, listed)

    right = [run(["hang"], ["hang", "hang", "imbalance"], ["imbalance"]), run([], [])]
    assert findings.score(right).meets_targets
    wrong = [run(["hang"], []), run([], ["hang"]), run([], ["hang"], severity="hint")]
    result = findings.score(right + wrong)
    assert list(result.kinds) == ["hang"]
    assert (result.kinds["hang"].precision, result.kinds["hang"].recall) == (1 / 3, 1 / 2)
    assert (result.false_alarms, result.meets_targets) == (1 / 3, False)
