"""`status`, `doctor` and `demo`."""

import csv
import io
import json
import sys

import pytest
from machine import JOB, SIM, python

SCENE = {
    "gpus": [
        {"model": "h100", "neighbours": [{"timeline": [{"memory_mib": 9000, "busy": 0.4}]}]},
        {"model": "rtx4080"},
    ]
}
PEERS = {
    "nvidia-ml-py": """
import pynvml as n
n.nvmlInit()
for gpu in map(n.nvmlDeviceGetHandleByIndex, range(2)):
    used = n.nvmlDeviceGetMemoryInfo(gpu, n.nvmlMemory_v2).used >> 20
    show(n.nvmlDeviceGetUUID(gpu), n.nvmlDeviceGetUtilizationRates(gpu).gpu, used,
         n.nvmlDeviceGetPowerUsage(gpu) / 1000)
""",
    "gpustat": """
import gpustat
for gpu in gpustat.new_query(): show(gpu.uuid, gpu.utilization, gpu.memory_used, gpu.power_draw)
""",
    "nvitop": """
import nvitop
for gpu in nvitop.Device.all():
    show(gpu.uuid(), gpu.gpu_utilization(), gpu.memory_used() >> 20, gpu.power_usage() / 1000)
""",
}


@pytest.mark.parametrize("peer", PEERS)
def test_status_agrees_with_other_monitors(machine, peer):
    machine.script(**SCENE)
    machine.env["LD_LIBRARY_PATH"] = str(SIM)
    del machine.env["GPUTAPE_NVML_LIBRARY"]
    # Their power is a mean over a second.
    machine.record("sleep", "1.2")
    result = machine.call(*python("import json\ndef show(*v): print(json.dumps(v))" + PEERS[peer]))
    theirs = [json.loads(line) for line in result.stdout.splitlines()]
    keys = ["uuid", "utilization_pct", "memory_used_mib", "power_w"]
    ours = [[gpu[key] for key in keys] for gpu in machine.json("status", "--json")]
    assert len(theirs) == 2, result.stderr
    for their_gpu, our_gpu in zip(theirs, ours):
        assert their_gpu == pytest.approx(our_gpu, abs=1)


def test_status_shows_processes_and_leaves_the_unknown_empty(machine):
    machine.script(**SCENE)
    first, second = machine.json("status", "--json")
    assert [process["memory_mib"] for process in first["processes"]] == [9000]
    assert (first["fan_pct"], first["missing"]) == (None, {"fan_pct": "not supported"})
    rows = list(csv.DictReader(io.StringIO(machine.gputape("status", "--csv").stdout)))
    assert [row["fan_pct"] for row in rows] == ["", str(second["fan_pct"])]
    text = machine.gputape("status").stdout
    assert "simulated" in text
    assert "9,000" in text
    assert not (machine.folder / "gputape-runs").exists()


def test_status_fails_plainly_without_a_driver(machine):
    machine.script(init="stub")
    result = machine.gputape("status", "--json")
    assert (result.returncode, result.stdout) == (1, "")
    assert "stub" in result.stderr


def test_status_outlives_a_gpu_that_hangs(machine):
    machine.script(**SCENE, faults=[{"kind": "hang", "gpu": 0, "call": "UtilizationRates"}])
    first, second = machine.json("status", "--json")
    assert (first["utilization_pct"], second["utilization_pct"]) == (None, 0)


def test_doctor_compares_with_nvidia_smi(machine):
    machine.script(**SCENE, latency_ms={"FanSpeed": 3})
    uuid = machine.json("status", "--json")[0]["uuid"]
    smi = machine.folder / "nvidia-smi"
    smi.write_text(
        f"#!{sys.executable}\n"
        "print('timestamp, index, uuid, memory.used [MiB], memory.total [MiB]')\n"
        f"print('2026/01/05 09:30:00.000, 0, {uuid}, 9000 MiB, 123 MiB')\n"
    )
    smi.chmod(0o755)
    machine.env["PATH"] = f"{machine.folder}:{machine.env['PATH']}"
    text = machine.gputape("doctor", "--json", "doctor.json").stdout
    found = json.loads((machine.folder / "doctor.json").read_text())
    metrics = found["gpus"][0]["metrics"]
    assert metrics["memory_used_mib"] == {"value": 9000, "nvidia_smi": 9000, "agrees": True}
    assert (metrics["memory_total_mib"]["agrees"], metrics["power_w"]["agrees"]) == (False, None)
    assert found["gpus"][1]["missing"]["sm_active_pct"] == "not supported"
    assert found["calls"]["nvmlDeviceGetFanSpeed"]["mean_ms"] >= 3
    assert text.count("differs") == 1


def test_doctor_is_not_misled_by_the_power_of_a_job_that_has_just_ended(machine):
    machine.script(gpus=[{}])
    smi = machine.folder / "nvidia-smi"
    smi.write_text(
        f"#!{sys.executable}\n"
        "import pynvml as n\n"
        "n.nvmlInit()\n"
        "gpu = n.nvmlDeviceGetHandleByIndex(0)\n"
        "watts = n.nvmlDeviceGetPowerUsage(gpu) / 1000\n"
        "print('timestamp, index, uuid, power.draw [W]')\n"
        "print(f'2026/01/05 09:30:00.000, 0, {n.nvmlDeviceGetUUID(gpu)}, {watts} W')\n"
    )
    smi.chmod(0o755)
    machine.env.update(PATH=f"{machine.folder}:{machine.env['PATH']}", LD_LIBRARY_PATH=str(SIM))
    machine.call(*JOB, "busy=1", "sleep=1", "busy=0", "sleep=0.2")
    assert machine.json("doctor", "--json", "-")["gpus"][0]["metrics"]["power_w"]["agrees"]


def test_doctor_says_why_there_is_no_driver(machine):
    machine.script(init="version_mismatch")
    assert "needs a reboot" in " ".join(machine.gputape("doctor").stdout.split())


def test_demo_needs_no_set_up_and_says_that_it_is_simulated(machine):
    machine.env = {name: machine.env[name] for name in ("PATH", "TMPDIR")}
    result = machine.gputape("demo")
    assert result.returncode == 0
    assert "[simulated GPUs]" in result.stderr
    assert machine.report()["total"]["job_memory_peak_mib"] == 40960
    assert list((machine.folder / "tmp").iterdir()) == []
    assert machine.gputape("demo", "nonesuch").returncode == 2


def test_the_simulator_is_never_used_unasked(machine):
    del machine.env["GPUTAPE_NVML_LIBRARY"]
    assert not machine.record("true")["simulated"]
