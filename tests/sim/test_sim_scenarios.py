"""Scripted faults, jobs and their ground truth, and scenarios that are refused."""

import json
import signal
import sys

import pytest

from .simulation import (
    GPU_IS_LOST,
    NO_PERMISSION,
    REPO,
    TOOL,
    Simulation,
)


@pytest.fixture
def sim(tmp_path):
    return Simulation(tmp_path)


def test_faults_strike_only_their_gpu_and_call(sim):
    def probe(rig):
        try:
            lost = rig.gpu(1)
        except rig.nvml.NVMLError as error:
            lost = f"error {error.value}"
        readings = [rig.get("PowerUsage"), rig.field(186), rig.get("Temperature", 0)]
        throttle = [rig.get("CurrentClocksEventReasons"), rig.get("ClockInfo", 1)]
        energy = [rig.get("TotalEnergyConsumption") for _ in range(2)]
        return [lost, *readings, *throttle, energy[0], energy[1] >= 22e9]

    faults = [
        {"gpu": 1, "kind": "lost"},
        {"kind": "error", "call": "nvmlDeviceGetPower", "code": 4},
        {"kind": "value", "metric": "temperature", "value": 65535},
        {"kind": "throttle", "reasons": ["sw_thermal", "sw_power_cap"]},
        {"kind": "counter_glitch"},
    ]
    sim.script(gpus=[{"count": 2}], faults=faults)
    assert sim.probe(probe) == [GPU_IS_LOST, NO_PERMISSION, 70_000, 65535, 0x24, 241, 200_000, True]


def test_hangs_end_counters_reset_and_latency_is_accounted(sim):
    def probe(rig):
        rig.get("Name")
        return rig.get("TotalEnergyConsumption") / 1e3

    faults = [
        {"kind": "hang", "call": "TotalEnergy", "until_s": 0.5},
        {"kind": "counter_reset", "at_s": 0.2},
    ]
    sim.script(latency_ms={"nvml": 0, "nvmlDeviceGetName": 50}, faults=faults)
    since_reset_j = sim.probe(probe)
    truth = sim.truth()
    assert 70 * 0.2 <= since_reset_j <= 70 * (truth["elapsed_s"] - 0.2)
    assert truth["gpus"][0]["calls"] == 4
    assert truth["gpus"][0]["driver_s"] >= 0.05


def test_an_xid_arrives_once(sim):
    def probe(rig):
        import contextlib

        events, found = rig.nvml.nvmlEventSetCreate(), []
        rig.nvml.nvmlDeviceRegisterEvents(rig.gpu(), 0x8, events)
        for timeout_ms in (20_000, 0):
            with contextlib.suppress(rig.nvml.NVMLError_Timeout):
                found.append(rig.nvml.nvmlEventSetWait_v2(events, timeout_ms).eventData)
        return found

    sim.script(faults=[{"kind": "xid", "xid": 13}, {"kind": "xid", "xid": 79, "at_s": 0.8}])
    assert sim.probe(probe) == [79]


@pytest.mark.parametrize(
    ("init", "status"),
    [("no_driver", 9), ("stub", 9), ("version_mismatch", 18), ("crash", -signal.SIGABRT)],
)
def test_initialisation_can_fail(sim, init, status):
    sim.script(init=init)
    program = "import ctypes; exit(ctypes.CDLL('libnvidia-ml.so.1').nvmlInit_v2())"
    result = sim.run(sys.executable, "-c", program)
    assert result.returncode == status
    assert ("WARNING" in result.stdout) == (init == "stub")


def test_truth_accounts_for_a_job_with_children(sim):
    steps = "gpu=1 hold=100 repeat=2 fork hold=50 busy=0.5 sleep=0.1 print=hi end wait end exit=7"
    result = sim.run(TOOL, "job", *steps.split())
    assert (result.returncode, result.stdout) == (7, "hi\nhi\n")
    truth = sim.truth()
    idle, used = truth["gpus"]
    assert (idle["busy_s"], used["job_memory_peak_mib"]) == (0, 150)
    assert 0.1 <= used["busy_s"] <= truth["elapsed_s"] / 2
    assert used["job_busy_s"] == pytest.approx(used["busy_s"])
    idle_j = used["energy_j"] - 470 * used["busy_s"] - 50 * used["awake_s"]
    assert idle["energy_j"] <= idle_j <= 70 * truth["elapsed_s"]


@pytest.mark.parametrize(
    ("steps", "effort"),
    [
        ("effort=0.25 busy=1 busy=0 busy=1 sleep=0.1", 0.25),
        ("effort=0.25 fork busy=1 sleep=0.1 end wait", 1),
        ("gpu=1 effort=0.25 gpu=0 busy=1 sleep=0.1", 1),
    ],
)
def test_effort_stays_with_its_process_and_gpu(sim, steps, effort):
    sim.script(gpus=[{"count": 2, "idle_w": 0, "busy_w": 100}])
    sim.output(TOOL, "job", *steps.split())
    gpu = sim.truth()["gpus"][0]
    assert gpu["busy_s"] >= 0.1
    assert gpu["energy_j"] == pytest.approx(100 * effort * gpu["busy_s"])


@pytest.mark.parametrize(
    ("powers", "resting_w", "spin_w"),
    [
        ({"idle_w": 0, "resting_w": 40, "spin_w": 55}, 40, 55),
        ({"idle_w": 0, "busy_w": 47}, 0, 3),
    ],
)
def test_a_scenario_sets_the_resting_and_spinning_draw(sim, powers, resting_w, spin_w):
    sim.script(gpus=[powers])
    sim.output(TOOL, "job", "hold=1", "spin=1", "sleep=0.05", "spin=0", "sleep=0.05")
    (gpu,) = sim.truth()["gpus"]
    rested_s = gpu["awake_s"] - gpu["spin_s"]
    assert gpu["spin_s"] == gpu["busy_s"] >= 0.05 and rested_s >= 0.05
    assert gpu["energy_j"] == pytest.approx(resting_w * rested_s + spin_w * gpu["spin_s"])


def test_uuids_differ_in_their_first_digits(sim):
    sim.script(gpus=[{"count": 64}])
    assert len({gpu["uuid"][:12] for gpu in sim.truth()["gpus"]}) == 64


@pytest.mark.parametrize("path", sorted((REPO / "sim/scenarios").iterdir()), ids=lambda p: p.stem)
def test_shipped_jobs_run(sim, path):
    sim.environment["GPUTAPE_SIM_SCENARIO"] = path.stem
    job = json.loads(path.read_text())["job"]
    steps = [step for step in job if not step.startswith(("sleep=", "launch="))]
    result = sim.run(TOOL, "job", *steps)
    fails = path.stem == "out-of-memory"
    assert (result.returncode, bool(result.stderr)) == (int(fails), fails)
    assert sim.truth()["gpus"][0]["job_memory_peak_mib"] >= 12288


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"gpu": []}, "gpu: unknown key"),
        ({"gpus": [{"model": "h300"}]}, "gpus[0].model: expected one of h100"),
        ({"gpus": [{"count": 1.5}]}, "gpus[0].count: expected a whole number"),
        ({"gpus": [{"name_hex": "4x"}]}, "gpus[0].name_hex: expected pairs of hex digits"),
        ({"faults": [{"kind": "error"}]}, "faults[0].code: is required"),
        ({"faults": [{"kind": "lost", "gpu": 1}]}, "faults[0].gpu: expected a number from 0 to 0"),
        ({"job": ["busy=2"]}, 'step "busy=2": expected a number from 0 to 1'),
        ({"job": ["effort=2"]}, 'step "effort=2": expected a number from 0 to 1'),
        ({"gpus": [{"utilization_period_s": 0}]}, "period_s: expected a number from 0.01 to 1"),
        ({"gpus": [{"power_window_s": 3}]}, "power_window_s: expected a number from 0.01 to 2"),
        ({"job": ["all_reduce=0"]}, 'step "all_reduce=0": expected 1 rank or more'),
        ({"job": ["fork"]}, 'lacks its "end"'),
    ],
)
def test_a_bad_scenario_is_refused_with_its_key(sim, scenario, message):
    sim.script(**scenario)
    result = sim.run(TOOL, "job")
    assert result.returncode == 2
    assert message in result.stderr


def test_another_file_is_not_taken_for_the_state(sim):
    (sim.directory / "state").write_text("notes")
    assert "not a state file" in sim.run(TOOL, "truth").stderr
    assert (sim.directory / "state").read_text() == "notes"
