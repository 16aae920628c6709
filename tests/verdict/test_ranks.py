"""Who is waited for, in recorded jobs whose ranks spin in collectives."""

import sys
from pathlib import Path

import pytest
from machine import SIM
from pytest import approx
from verdict import finding, kinds


@pytest.fixture
def record(machine):
    machine.script(gpus=[{"count": 4}])
    machine.env["SIMJOB"] = str(SIM / "libgputape-simjob.so")
    return lambda *case: machine.record(sys.executable, Path(__file__).with_name("ranks.py"), *case)


def test_three_spin_while_one_pauses(machine, record):
    summary = record("saves", "unmarked")
    assert kinds(summary, "trouble") == ["periodic_stall"]
    stall = finding(summary, "periodic_stall")
    assert (stall["evidence"]["count"], stall["waited_for"]["gpus"]) == (4, [0])
    spun_s = sum(gpu["spin_s"] for gpu in machine.truth())
    assert summary["spinning"]["time_s"] == approx(spun_s, rel=0.1)
    assert summary["wasted"]["time_s"] >= spun_s


@pytest.mark.parametrize(
    ("case", "marks", "kind", "gpus"),
    [
        ("same", "marked", "straggler", [2]),
        ("same", "unmarked", "straggler", [2]),
        ("backward", "marked", "straggler", [2]),
        ("rotating", "marked", "input_bound", [0, 1, 2, 3]),
    ],
)
def test_a_rank_that_is_200_ms_late_for_150_ms_steps(record, case, marks, kind, gpus):
    summary = record(case, marks)
    assert kinds(summary, "trouble") == [kind]
    found = finding(summary, kind)
    assert found["waited_for"] == {"gpus": gpus, "ranks": gpus if marks == "marked" else []}
    assert found["evidence"]["speedup_at_most"] == approx(350 / 150, rel=0.15)
