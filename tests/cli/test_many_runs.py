"""Reading one run among many, or many at once."""

import json
import os
import resource

import pytest
from machine import GPUTAPE, JOB, REPO, python
from restamped import restamped

# A small parent, since a child's peak begins at its parent's size.
PEAK_MEMORY = """
import os, sys
child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:])
print(os.wait4(child, 0)[2].ru_maxrss, file=sys.stderr)
"""


def make_runs(machine, count):
    tape = (REPO / "tests/golden/complete.tape").read_bytes()
    (machine.folder / "gputape-runs").mkdir()
    paths = [f"gputape-runs/{number}.tape" for number in range(count)]
    for number, path in enumerate(paths):
        (machine.folder / path).write_bytes(restamped(tape, number))
        os.utime(machine.folder / path, (number, number))
    return paths


def allowing_files(count):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))}


@pytest.mark.parametrize("limit", [8, 64])
def test_the_limit_on_open_files_changes_no_report(machine, limit):
    paths = make_runs(machine, 100)

    def report(*inputs):
        result = machine.gputape("report", "--json", "-", *inputs, **allowing_files(limit))
        assert (result.returncode, "left out" in result.stderr) == (0, False), result.stderr
        return json.loads(result.stdout)

    assert report("gputape-runs") == report() == machine.report(paths[-1])
    assert report("--job", "0.tape") == machine.report(paths[0])
    assert report(*paths) == machine.report(*paths)


def test_each_of_thousands_of_tapes_takes_little_memory(machine):
    paths = make_runs(machine, 2000)
    report = [GPUTAPE, "report", "--json", "a.json", *paths]
    peak_kib = int(machine.call(*python(PEAK_MEMORY), *report).stderr)
    assert json.loads((machine.folder / "a.json").read_text())["run"]["count"] == 2000
    assert peak_kib < 2000 * 80


def test_a_bare_report_says_that_there_are_other_runs(machine):
    first, *others = make_runs(machine, 3)
    said = machine.gputape("report").stderr
    assert "and not 2 other tapes" in said
    assert said.endswith("`report --job` one of: 1.tape, 0.tape\n")
    for path in others:
        (machine.folder / path).unlink()
    assert machine.gputape("report").stderr == machine.gputape("report", first).stderr == ""


def test_the_rates_of_a_run_stay_on_its_tape(machine):
    cost = machine.record(
        "-o", "a.tape", "--price", "2.5", "--carbon", "400", *JOB, "hold=100", "sleep=0.5"
    )["cost"]
    assert (cost["price_per_gpu_hour"], cost["carbon_g_per_kwh"]) == (2.5, 400)
    assert machine.report("a.tape")["cost"] == cost
    load = "import gputape, json; print(json.dumps(gputape.load('a.tape').summary()['cost']))"
    assert json.loads(machine.call(*python(load)).stdout) == cost
    other = machine.report("a.tape", "--price", "5")["cost"]
    assert (other["price_per_gpu_hour"], other["carbon_g_per_kwh"]) == (5, 400)

    machine.record("-o", "b.tape", "--price", "9", *JOB, "hold=100", "sleep=0.5")
    both = machine.gputape("report", "--json", "-", "a.tape", "b.tape")
    assert json.loads(both.stdout)["cost"] is None
    assert "not all run with the same --price" in both.stderr
