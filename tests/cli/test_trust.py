"""A sensor that misleads, or is read too seldom, gives no figure that passes for a true one."""

import gzip
import json

import pytest
from machine import JOB, REPO
from tape_reader import read_tape


def reading(metric, value, **when):
    return {"kind": "value", "metric": metric, "value": value, **when}


def test_a_stuck_energy_counter_gives_way_to_power(machine):
    machine.script(faults=[reading("energy", 22e9, while_file=str(machine.folder / "stuck"))])
    job = " ".join(JOB)
    script = f"{job} busy=1 sleep=1; touch stuck; {job} busy=1 sleep=5"
    (gpu,) = machine.record("-o", "run.tape", "sh", "-c", script)["gpus"]
    power = gpu["metrics"]["power_w"]
    assert gpu["energy_method"] == "power"
    assert gpu["energy_j"] == pytest.approx(power["mean"] * power["covered_s"])
    assert gpu["energy_j"] > 5 * power["max"] * 0.8
    assert "energy counter that stands still" in machine.stderr
    # Exports and /metrics go by the series itself.
    _, total_j = read_tape(machine.folder / "run.tape").series[1, "energy_j"][-1]
    assert total_j == pytest.approx(gpu["energy_j"], rel=0.25)


def test_power_far_over_the_limit_is_rejected_as_it_is_read(machine):
    spike = reading("power", 2_500_000, while_file=str(machine.folder / "spike"))
    machine.script(faults=[spike])
    (gpu,) = machine.record("sh", "-c", "sleep 0.3; touch spike; sleep 0.5")["gpus"]
    assert gpu["metrics"]["power_w"]["max"] == 70
    assert gpu["rejected"]["power_w"] > 0


def test_a_job_between_two_readings_has_only_its_energy(machine):
    summary = machine.record(
        "-o", "run.tape", "-i", "10s", *JOB, "busy=1", "sleep=1", "busy=0", "sleep=0.4"
    )
    (gpu,) = summary["gpus"]
    assert gpu["metrics"].keys() <= {"memory_total_mib", "power_limit_w"}
    assert gpu["missing"]["utilization_pct"] == "the job is shorter than the sampling interval"
    assert (gpu["energy_method"], gpu["energy_j"] > 500) == ("counter", True)
    assert summary["wasted"]["time_pct"] is None
    assert "Wasted" not in machine.stderr
    limits = ["--min", "utilization_pct.mean=50", "--max", "memory_used_mib.max=1"]
    result = machine.gputape("check", "--json", "-", *limits, "run.tape")
    assert result.returncode == 3
    assert {check["result"] for check in json.loads(result.stdout)["checks"]} == {"unknown"}


@pytest.mark.parametrize("name", ["dcgm-h100-ddp-small", "dcgm-h100-fsdp-offload"])
def test_the_counter_of_a_real_h100_stays_in_use(machine, name):
    path = REPO.parent / f"shared/labelled-logs/{name}.csv.gz"
    if not path.exists():
        pytest.skip("the real logs are not beside this checkout")
    with gzip.open(path, "rt") as file:
        rows = [line.split(",") for line in file.read().splitlines()[1:]]
    gpus = machine.report(str(path))["gpus"]
    assert len(gpus) == 8
    for gpu in gpus:
        counts = [int(row[-1]) for row in rows if row[2] == str(gpu["index"])]
        assert gpu["energy_method"] == "counter"
        assert gpu["energy_j"] == pytest.approx((counts[-1] - counts[0]) / 1000)
        power = gpu["metrics"]["power_w"]
        assert power["mean"] == pytest.approx(gpu["energy_j"] / power["covered_s"], rel=0.01)
