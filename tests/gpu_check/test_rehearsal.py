"""The whole hardware check, from its pack, in real frameworks on a simulated H100."""

import csv
import gzip
import json
import os
import re
import subprocess
import tarfile

import pytest
from machine import REPO, Machine, can_unshare

pytestmark = [pytest.mark.frameworks, pytest.mark.timeout(1500)]

# Unlike any card's, so that only a measurement can give it.
TIMING = {
    "utilization_period_s": 0.25,
    "utilization_window_s": 0.25,
    "utilization_lag_s": 0.12,
    "power_window_s": 0.6,
}
SCENARIO = {
    "init_delay_s": 0.05,
    "latency_ms": {"ComputeRunningProcesses": 3, "TotalEnergyConsumption": 4},
    "gpus": [{"model": "h100", **TIMING}],
}
# On a busy machine the simulated load and its readings are late, which these checks can show.
TIMED = r"utilization|energy J|TFLOP/s|slowdown %"


def frameworks_python(pack):
    """As root, the environment is mounted where another user can run it too."""
    folder = subprocess.check_output([REPO / "scripts/frameworks-env"], text=True).strip()
    if os.geteuid() != 0 or not can_unshare():
        return [f"{folder}/bin/python"]
    (public := pack.with_name("env")).mkdir(exist_ok=True)
    mount = 'mount --bind -o ro "$1" "$2" && shift 2 && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", mount, "-", folder, public, public / "bin/python"]


@pytest.fixture(scope="module")
def rehearsal(pack, tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("rehearsal"))
    machine.script(**SCENARIO)
    options = ["--simulate", "scenario.json", "--short", "--minutes", "30", "--out", "out"]
    command = [*frameworks_python(pack), pack / "gpu_check.py", *options]
    environment = {"PATH": "/usr/bin:/bin", "HOME": machine.env["HOME"], "OMP_NUM_THREADS": "1"}
    machine.ended = subprocess.run(command, **machine.options(env=environment))
    machine.out = machine.folder / "out"
    machine.parts = json.loads((machine.out / "results.json").read_text())["parts"]
    return machine


def assert_agrees(report):
    assert "checks agree" in report and "CUT OFF" not in report, report
    differing = [line for line in report.splitlines() if line.startswith("DIFFERS")]
    assert [line for line in differing if "null," in line or not re.search(TIMED, line)] == [], (
        report
    )


def test_every_part_runs_and_agrees(rehearsal, hardware):
    said = rehearsal.ended.stdout
    assert_agrees(said)
    assert list(rehearsal.parts) == list(hardware("parts").PARTS)
    assert [name for name, part in rehearsal.parts.items() if not part["checks"]] == ["calls"]
    assert rehearsal.ended.returncode == ("DIFFERS" in said)
    assert said.startswith("A rehearsal") and said == (rehearsal.out / "report.txt").read_text()
    assert re.search("get waves of their own: .*energy", said)


def test_the_pack_and_the_results_keep_to_their_limits(pack, rehearsal):
    assert sum(path.stat().st_size for path in pack.rglob("*")) < 64 << 20
    sizes = [path.stat().st_size for path in rehearsal.out.iterdir()]
    assert len(sizes) == 7 and max(sizes) <= 16 << 20


def test_the_raw_traces_have_every_sensor_and_the_load(rehearsal):
    with gzip.open(rehearsal.out / "traces.csv.gz", "rt") as file:
        read = {row["sensor"] for row in csv.DictReader(file) if row["status"] == "0"}
    polled = {"utilization", "power", "instant_power", "energy", "gpm_sm", "gpm_tensor"}
    assert read >= {*polled, "power_buffer", "utilization_buffer", "load"}


def test_the_simulator_takes_the_timing_that_was_measured(rehearsal, machine):
    scenario = json.loads((rehearsal.out / "simulator.json").read_text())
    (gpu,) = scenario["gpus"]
    assert {key: gpu[key] for key in TIMING} == pytest.approx(TIMING, abs=0.06)
    # A busy machine only adds to these.
    assert scenario["init_delay_s"] >= 0.05
    latency_ms = scenario["latency_ms"]
    assert latency_ms["nvmlDeviceGetComputeRunningProcesses_v2"] >= 3
    assert latency_ms["nvmlDeviceGetPowerUsage"] < 3

    machine.script(**{**scenario, "job": ["hold=700", "sleep=1"]})
    summary = machine.json("demo", "scenario.json", "--json", "-")
    assert summary["total"]["job_memory_peak_mib"] == 700


def test_a_tape_and_the_file_beside_it_make_a_fixture(rehearsal, machine, hardware):
    with tarfile.open(rehearsal.out / "tapes.tar.gz") as archive:
        archive.extractall(machine.folder, filter="data")
    verdicts, tapes = hardware("parts.verdicts"), machine.folder / "tapes"

    def passes(label, tape):
        result = hardware("result").Result(machine.folder / f"{label}-{tape}.json")
        case = verdicts.Case(**json.loads((tapes / f"{label}.json").read_text()))
        verdicts.judge(case, machine.report(tapes / f"{tape}.tape"), result)
        return all(check["passes"] for check in result.data["checks"])

    for label in verdicts.CASES:
        assert passes(label, label)
        assert not passes(label, "logger" if label == "healthy" else "healthy")


def test_each_monitor_gets_pairs_of_windows(rehearsal):
    measured = {
        name
        for part in ("slowdown-launch", "slowdown-compute")
        for name in rehearsal.parts[part]["figures"]
    }
    assert measured == {"step_ms", "gputape", "nvitop", "nvidia-smi"}


@pytest.mark.skipif(not os.environ.get("GPUTAPE_TEST_RUNSC"), reason="needs GPUTAPE_TEST_RUNSC=1")
def test_every_part_runs_under_gvisor(pack, machine):
    machine.env = {"PATH": os.environ["PATH"], "HOME": "/tmp", "OMP_NUM_THREADS": "1"}
    *mount, python = frameworks_python(pack)
    runsc = ["runsc", f"--root={machine.folder}/runsc", "--network=none", "--ignore-cgroups"]
    check = [python, pack / "gpu_check.py", "--simulate", "gvisor", "--short", "--minutes", "20"]
    said = subprocess.run([*mount, *runsc, "do", "--quiet", *check], **machine.options()).stdout
    print(said)
    assert_agrees(said)
