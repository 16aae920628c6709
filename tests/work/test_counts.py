"""`gputape.count`, from the job to every view."""

import json

import pytest
from machine import JOB, python, until
from pytest import approx
from served import Served

COUNTING = """
import ctypes, os, sys, time, gputape
sim = ctypes.CDLL(sys.argv[1])
sim.gputape_sim_hold(0, ctypes.c_double(1000))
for name, busy, tokens in (("train", 1, 1000), ("test", 0.3, 7)):
    sim.gputape_sim_busy(0, ctypes.c_double(busy))
    with gputape.span(name):
        gputape.count("tokens", tokens)
        for _ in range(9):
            time.sleep(0.15)
            gputape.count("tokens", tokens)
    gputape.count("between", 5)
if os.fork() == 0:
    gputape.count("<b>a.b\\x1b")
    os._exit(0)
os.wait()
"""


def test_totals_are_exact_by_span_and_reach_the_report_the_page_and_the_gates(machine):
    library = machine.sim / "libgputape-simjob.so"
    summary = machine.record("-o", "a.tape", "--html", "a.html", *python(COUNTING), library)
    totals = {name: count["total"] for name, count in summary["counts"].items()}
    assert totals == {"tokens": 10_070, "between": 10, "<b>a.b\x1b": 1}
    tokens = summary["counts"]["tokens"]
    assert tokens["per_s"] == approx(10_070 / summary["duration_s"])
    assert tokens["energy_j_each"] == approx(summary["total"]["job_energy_j"] / 10_070)
    for span, total in zip(summary["spans"], (10_000, 70)):
        own = span["counts"]["tokens"]
        assert (own["total"], span["counts"]["between"]["total"]) == (total, 0)
        assert own["energy_j_each"] == approx(span["total"]["job_energy_j"] / total)
    assert machine.report("a.tape", "--span", "test")["counts"]["tokens"]["total"] == 70
    assert summary["steps"] is None
    assert "10,070" in machine.stderr and "\x1b" not in machine.stderr
    assert "Rate of tokens" in (machine.folder / "a.html").read_text()

    def check(*limit):
        return machine.gputape("check", "a.tape", *limit).returncode

    assert check("--min", "counts.tokens.total=10070") == 0
    assert check("--max", "spans.test.counts.tokens.energy_j_each=0.001") == 1
    assert check("--min", "counts.<b>a.b\x1b.total=1") == 0
    assert check("--min", "counts.images.per_s=1") == 3
    assert check("--min", "counts.tokens.speed=1") == 2
    compared = machine.json("compare", "--json", "-", "a.tape", "a.tape")["figures"]
    assert compared["counts.tokens.energy_j_each"]["b"] == approx(tokens["energy_j_each"], 1e-4)


def test_a_bad_amount_is_left_out_and_only_a_wrong_type_raises(machine):
    program = """
import gputape, numpy
gputape.count("tokens", numpy.int64(3))
for arguments in (("tokens", -1), ("tokens", float("nan")), ("", 1), (5, 1), ("tokens", "3")):
    try:
        gputape.count(*arguments)
    except TypeError:
        print(arguments[0])
"""
    assert machine.call(*python(program)).stdout.split() == ["5", "tokens"]
    assert machine.record(*python(program))["counts"]["tokens"]["total"] == 3
    assert "a count was left out" in machine.stderr


def test_counts_survive_a_kill_and_are_served_to_prometheus(machine):
    program = """
import ctypes, gputape, sys, time
ctypes.CDLL(sys.argv[1]).gputape_sim_hold(0, ctypes.c_double(1000))
gputape.count('say "hi"', 600)
time.sleep(100)
"""
    library = machine.sim / "libgputape-simjob.so"
    served = Served(machine, "run", "-o", "a.tape", *python(program), library)
    samples = served.samples("gputape_job_counted_energy_joules")
    found = {of.name: of.value for of in samples if of.labels.get("name") == 'say "hi"'}
    assert found["gputape_job_counted_total"] == 600
    watts = found["gputape_job_counted_energy_joules"] * found["gputape_job_counted_per_second"]
    assert 30 < watts <= 125
    for process in machine.started[-1].children():
        process.kill()
    until(lambda: served.process.poll() is not None)
    assert machine.report("a.tape")["counts"]['say "hi"']["total"] == 600


@pytest.mark.parametrize(("reasons", "clock_share"), [([], 1), (["sw_power_cap"], 0.7)])
def test_tensor_use_is_activity_times_the_share_of_the_highest_clock(machine, reasons, clock_share):
    faults = [{"kind": "throttle", "reasons": reasons}] if reasons else []
    machine.script(gpus=[{"tensor_active_pct": 80}], faults=faults)
    machine.record("-o", "a.tape", *JOB, "hold=1000", "busy=1", "sleep=3.5")
    assert "of their peak, estimated from" in machine.stderr and "MFU" not in machine.stderr
    total = machine.report("a.tape", "--from", "2s", "--to", "3s")["total"]
    assert total["tensor_use_estimate_pct"] == approx(80 * clock_share, abs=2)


def test_a_card_without_tensor_activity_has_no_estimate(machine):
    machine.script(gpus=[{"model": "a100"}])
    summary = machine.record(*JOB, "hold=1000", "busy=1", "sleep=0.5")
    assert summary["gpus"][0]["tensor_use_estimate_pct"] is None
    assert "Tensor" not in machine.stderr


def test_export_keeps_to_from_and_to(machine):
    machine.record("-o", "a.tape", *python(COUNTING), machine.sim / "libgputape-simjob.so")
    part = ("export", "a.tape", "--from", "0.5s", "--to", "1s", "-o", "-", "--format")
    rows = [json.loads(line) for line in machine.gputape(*part, "jsonl").stdout.splitlines()]
    assert rows and all(0.5 <= row["elapsed_s"] <= 1 for row in rows)
    assert len(machine.gputape(*part, "csv").stdout.splitlines()) == len(rows) + 1
    events = machine.json(*part, "trace")["traceEvents"]
    assert all(5e5 <= event["ts"] <= 1e6 for event in events if event["ph"] == "C")
    assert "test" not in {event["name"] for event in events if event.get("cat") == "span"}
    late = machine.gputape("export", "a.tape", "--from", "1h", "-o", "late.csv")
    assert late.returncode == 1 and "past the end" in late.stderr
