"""Jobs whose trouble is known, as a real H200 showed them."""

from pathlib import Path

import pytest
from pytest import approx
from verdict import finding, kinds

TAPES = Path(__file__).with_name("tapes")


@pytest.fixture
def report(machine):
    return lambda name: machine.report(TAPES / f"{name}.tape")


@pytest.fixture
def text(machine):
    return lambda name: " ".join(machine.gputape("report", TAPES / f"{name}.tape").stdout.split())


@pytest.mark.parametrize(
    ("name", "troubles", "function", "cause"),
    [
        ("healthy", [], None, None),
        ("slow-loader", ["input_bound"], "augment", None),
        ("logger", ["gpu_waiting"], "log_metrics", None),
        ("checkpoints", ["periodic_stall"], "save_checkpoint", None),
        ("launch-bound", ["gpu_waiting"], "step", None),
        ("leak", ["memory_growth"], None, None),
        ("growing-tensors", ["memory_growth", "low_sm_activity"], None, None),
        ("growing-cache", ["low_sm_activity"], None, None),
        ("second-of-two", ["shared_gpu"], None, None),
        ("spinning", ["hang"], "spin", "hang"),
        ("torch-oom", [], None, "gpu_memory"),
        ("jax-oom", [], None, "gpu_memory"),
        ("device-assert", [], None, "gpu_fault"),
    ],
)
def test_the_verdict(report, name, troubles, function, cause):
    summary = report(name)
    assert not summary["simulated"]
    assert kinds(summary, "trouble") == troubles
    assert (summary["post_mortem"] or {}).get("cause") == cause
    if function:
        assert finding(summary, troubles[0])["location"]["function"] == function


def test_a_leak_that_the_allocator_turns_into_stairs_has_its_true_rate(report):
    evidence = finding(report("leak"), "memory_growth")["evidence"]
    assert evidence["growth_mib_per_min"] == approx(128 * 60, rel=0.03)


@pytest.mark.parametrize("part", ["tensors", "cache"])
def test_the_hook_counts_exactly_and_tells_what_grew(report, part):
    summary = report(f"growing-{part}")
    assert (summary["steps"]["count"], summary["counts"]["samples"]["total"]) == (54, 864)
    assert finding(summary, "memory_growth")["evidence"]["part"] == part


def test_a_warning_that_became_a_finding_is_said_once(text):
    assert text("growing-tensors").count("grew steadily") == 1


def test_the_last_readings_of_the_job_before_are_not_the_start_of_work(report):
    breakdown = report("lightning")["breakdown"]
    assert (breakdown["tail"]["time_s"], breakdown["idle"]["time_pct"]) == (0, approx(100, abs=1))


def test_tensor_use_says_when_it_is_not_the_jobs_alone(text):
    assert "clock; includes other processes' work" in text("second-of-two")
    assert "other processes' work" not in text("healthy")
