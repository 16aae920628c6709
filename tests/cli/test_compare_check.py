import json
import signal
import sys

import pytest
from machine import JOB, python, until
from pausing_job import PAUSING_JOB, SAVING_LINE

HEADER = "timestamp, index, utilization.gpu [%], memory.used [MiB], power.draw [W]"


def log(machine, name, seconds, busy, memory=10240, gap=range(0)):
    """A log with a reading each second, whose power is 100 W and 4 W for each percent."""
    rows = [HEADER]
    for second in range(seconds + 1):
        level = busy + second % 3 - 1
        cells = "[N/A], [N/A], [N/A]" if second in gap else f"{level}, {memory}, {100 + 4 * level}"
        rows.append(f"2026/01/05 09:{second // 60:02}:{second % 60:02}.000, 0, {cells}")
    (machine.folder / name).write_text("\n".join([*rows, ""]))
    return name


def check(machine, *arguments):
    result = machine.gputape("check", "--json", "-", *arguments)
    return result.returncode, json.loads(result.stdout)["checks"]


def test_compare_says_what_exceeds_the_noise_and_which_findings_went(machine):
    runs = log(machine, "a.csv", 180, 50), log(machine, "b.csv", 90, 95, memory=10250)
    result = machine.json("compare", "--json", "-", *runs)
    figures = result["figures"]
    assert (figures["duration_s"]["change_pct"], figures["energy_j"]["a"]) == (-50, 54000)
    assert {name: figure["exceeds_noise"] for name, figure in figures.items()} == {
        "duration_s": True,
        "utilization_pct.mean": True,
        "memory_used_mib.max": False,
        "energy_j": True,
    }
    assert [[finding["kind"] for finding in result[run]["findings"]] for run in "ab"] == [
        ["gpu_waiting"],
        [],
    ]
    assert result["code"] is None
    lines = machine.gputape("compare", *runs).stdout.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    ends = {line.split()[0]: line.split()[-1] for line in lines if line}
    assert (ends["Time"], ends["Peak"], ends["gpu_waiting"]) == ("better", "noise", "gone")


def test_compare_names_the_line_that_grew_and_none_that_only_moved(machine):
    for run, padding, saving_s in (("a", 0, "0.5"), ("b", 7, "3")):
        (machine.folder / run).mkdir()
        (machine.folder / run / "train.py").write_text("\n" * padding + PAUSING_JOB)
        machine.record("-o", f"{run}.tape", sys.executable, f"{run}/train.py", saving_s, "f", "0.2")
    lines = machine.json("compare", "--json", "-", "a.tape", "b.tape")["code"]
    # Python's start can take any time on a busy machine.
    (line,) = (of for of in lines if (of["a"] or of["b"])["function"] in ("train", "save", "f"))
    assert (line["a"]["line"], line["b"]["line"]) == (SAVING_LINE, SAVING_LINE + 7)
    assert line["change_s"] == pytest.approx(2.5, abs=1)
    text = machine.gputape("compare", "a.tape", "b.tape").stdout
    (row,) = (row for row in text.splitlines() if f"save (train.py:{SAVING_LINE + 7})" in row)
    assert row.endswith("slower")
    assert max(map(len, text.splitlines())) <= 80
    assert "No line's host time changed" in machine.gputape("compare", "b.tape", "b.tape").stdout


def test_compare_needs_two_runs_that_it_can_read(machine):
    run = log(machine, "a.csv", 20, 50)
    assert machine.gputape("compare", run).returncode == 2
    result = machine.gputape("compare", run, "gone.tape")
    assert (result.returncode, "gone.tape" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        ("--max memory_used_mib.max=10GiB", 0),
        ("--max memory_used_mib.max=10239", 1),
        ("--max total.metrics.memory_used_mib.max=10GB", 1),
        ("--min utilization_pct.mean=80", 1),
        ("--min gpus.0.utilization_pct.mean=49%", 0),
        ("--max energy_j=0.02kWh", 0),
        ("--max energy_j=53kJ", 1),
        ("--max duration_s=3m", 0),
        ("--max findings=0", 1),
        ("--max findings=1", 0),
        ("--max breakdown.waiting.time_pct=10", 1),
        ("--max cost.price=0.11 --price 2", 0),
        ("--max cost.price=0.09 --price 2", 1),
    ],
)
def test_check_holds_a_figure_to_its_limit(machine, limit, status):
    assert check(machine, log(machine, "a.csv", 180, 50), *limit.split())[0] == status


@pytest.mark.parametrize(
    "name",
    [
        "job_memory_peak_mib",
        "steps.duration_ms.p95",
        "sm_active_pct.mean",
        "gpus.1.energy_j",
        "spans.epoch.duration_s",
        "cost.price",
    ],
)
def test_check_does_not_pass_what_it_cannot_measure(machine, name):
    run = log(machine, "a.csv", 60, 50)
    status, (known, unknown) = check(machine, run, "--max", "duration_s=60", "--max", f"{name}=1e9")
    assert (status, known["result"], unknown["result"]) == (3, "pass", "unknown")
    assert unknown["reason"]
    assert check(machine, run, "--max", "duration_s=59", "--max", f"{name}=1e9")[0] == 1


@pytest.mark.parametrize("name", ["energy_j", "memory_used_mib.max", "wasted.time_pct"])
def test_check_does_not_pass_a_figure_with_a_large_gap(machine, name):
    run = log(machine, "a.csv", 100, 50, gap=range(30, 60))
    assert check(machine, run, "--max", f"{name}=1e9")[0] == 3


@pytest.mark.parametrize("name", ["energy_j", "utilization_pct.mean", "findings"])
def test_check_does_not_pass_a_short_run_whose_gpu_was_lost(machine, name):
    machine.script(faults=[{"kind": "lost", "at_s": 2}])
    machine.record(*JOB, "hold=100", "busy=1", "sleep=3.5")
    assert check(machine, "--max", f"{name}=1e9")[0] == 3
    assert "may be too low, as it was read" in " ".join(machine.stderr.split())


def test_a_baseline_passes_no_job_that_failed_and_no_run_without_gpus(machine):
    loose = ["--tolerance", "100%", "--baseline", "a.tape"]
    machine.record("-o", "a.tape", *JOB, "hold=100", "busy=1", "sleep=2")
    machine.gputape("run", "-o", "b.tape", *JOB, "hold=100", "busy=1", "sleep=1", "exit=1")
    assert check(machine, "b.tape", *loose)[0] == 3
    machine.script(init="no_driver")
    machine.record("-o", "a.tape", "sleep", "0.2")
    assert check(machine, "a.tape", *loose)[0] == 3


def test_compare_does_not_call_a_finding_gone_that_it_could_not_see(machine):
    runs = log(machine, "a.csv", 100, 50), log(machine, "b.csv", 100, 50, gap=range(5, 95))
    text = machine.gputape("compare", *runs).stdout
    assert ("cannot tell" in text, "gone" in text) == (True, False)


def test_check_does_not_pass_a_run_that_is_unfinished_or_missing(machine):
    wrapper = machine.start("-o", "run.tape", *JOB, "hold=100", "print=ready", "sleep=60")
    until(machine.recorded_s)
    assert check(machine, "run.tape", "--max", "job_memory_peak_mib=1GiB")[0] == 3
    wrapper.send_signal(signal.SIGTERM)
    wrapper.wait()
    assert machine.gputape("check", "gone.tape", "--max", "duration_s=1").returncode == 3


def test_check_reads_the_newest_run_with_its_steps_and_spans(machine):
    program = """
import gputape, time
with gputape.span("a.b"):
    for _ in gputape.steps(range(3)):
        time.sleep(0.05)
"""
    machine.record("--", *python(program))
    limits = ["--max", "steps.duration_ms.p95=1min", "--min", "spans.a.b.duration_s=150ms"]
    assert check(machine, *limits)[0] == 0
    result = machine.gputape("check", "--max", "steps.duration_ms.p95=40")
    assert (result.returncode, result.stdout.split()[0]) == (1, "FAIL")


def test_check_against_a_baseline(machine):
    baseline = ["--baseline", log(machine, "a.csv", 100, 90)]
    assert check(machine, log(machine, "same.csv", 103, 88), *baseline)[0] == 0
    slower = log(machine, "slower.csv", 112, 80)
    status, checks = check(machine, slower, *baseline)
    failed = [each["name"] for each in checks if each["result"] == "fail"]
    assert (status, failed) == (1, ["duration_s", "utilization_pct.mean"])
    assert check(machine, slower, *baseline, "--tolerance", "15%")[0] == 0
    assert check(machine, slower, *baseline, "--max", "energy_j")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        ("", "--max"),
        ("--max energy=1", "energy_j"),
        ("--max utilization_pct=1", "mean"),
        ("--max energy_j=2GiB", "kWh"),
        ("--max energy_j", "--baseline"),
        ("--baseline a.csv --tolerance 0.05", "5%"),
    ],
)
def test_check_names_the_cure_for_a_bad_limit(machine, arguments, cure):
    result = machine.gputape("check", log(machine, "a.csv", 20, 50), *arguments.split())
    assert (result.returncode, cure in result.stderr) == (2, True)
