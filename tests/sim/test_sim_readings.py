"""What the simulated GPUs report while all is well."""

import json
import os
import subprocess
import sys

import pytest

from .simulation import (
    BUSY_NEIGHBOUR,
    MIB,
    NO_PERMISSION,
    NOT_FOUND,
    NOT_SUPPORTED,
    SIM,
    Simulation,
)


@pytest.fixture
def sim(tmp_path):
    return Simulation(tmp_path)


def exports(variant):
    command = ["nm", "-D", "--defined-only", "-j", SIM / variant / "libnvidia-ml.so.1"]
    return set(subprocess.check_output(command, text=True).split())


def test_each_variant_exports_what_its_driver_series_does():
    current, legacy, r535 = exports("."), exports("legacy"), exports("r535")
    assert not (SIM / "libnvidia-ml.so.1").is_symlink()
    assert {name for name in current if not name.startswith("nvml")} == {"gputapeSimulated"}
    assert legacy < current and r535 < current
    newer = ("Processes_v", "MemoryInfo_v2", "TemperatureV", "EventReasons", "Gpm", "Mig")
    assert not [name for name in legacy if any(part in name for part in newer)]
    assert {name[-3:] for name in r535 if "RunningProcess" in name} == {"_v3"}
    assert "nvmlDeviceGetConfComputeMemSizeInfo" in r535


@pytest.mark.parametrize("variant", [".", "legacy", "r535"])
def test_nvitop_finds_the_process_layout_of_each_variant(sim, variant):
    def probe(rig):
        import nvitop

        rig.hold(2048)
        device = nvitop.Device(0)
        held = {pid: process.gpu_memory() for pid, process in device.processes().items()}
        return [held[77], held[os.getpid()], device.memory_used(), device.temperature() > 40]

    sim.script(gpus=[{"neighbours": [BUSY_NEIGHBOUR]}])
    sim.environment["LD_LIBRARY_PATH"] = str(SIM / variant)
    reserved = 479 if variant == "legacy" else 0
    assert sim.probe(probe) == [100 * MIB, 2048 * MIB, (2148 + reserved) * MIB, True]


def test_gpustat_and_nvitop_show_the_scenario(sim):
    display = {"kind": "graphics", "timeline": [{"memory_mib": 4096}]}
    sim.script(gpus=[{"neighbours": [display]}, {"model": "rtx4080"}])
    gpus = json.loads(sim.output(sys.executable, "-m", "gpustat", "--json"))["gpus"]
    keys = ("name", "memory.used", "memory.total", "power.draw", "fan.speed")
    assert [[gpu[key] for key in keys] for gpu in gpus] == [
        ["NVIDIA H100 80GB HBM3", 4096, 81559, 70, None],
        ["NVIDIA GeForce RTX 4080 SUPER", 0, 16376, 26, 30],
    ]
    screen = sim.output(sys.executable, "-m", "nvitop", "-1")
    assert "70W / 700W" in screen and "4096MiB" in screen


def test_memory_versions_differ_by_the_reserve(sim):
    def probe(rig):
        rig.hold(1000)
        v1, v2 = rig.get("MemoryInfo"), rig.get("MemoryInfo", rig.nvml.nvmlMemory_v2)
        return [v1.used, v2.used, v2.reserved, v2.free, rig.get("MemoryInfo", 2), rig.hold(90000)]

    assert sim.probe(probe) == [1479 * MIB, 1000 * MIB, 479 * MIB, 80080 * MIB, "error 25", -1]


def test_sensors_follow_the_load_and_the_counter_moves_in_steps(sim):
    def probe(rig):
        idle = [rig.get("PowerUsage"), rig.get("ClockInfo", 1), rig.get("Temperature", 0)]
        rig.busy(0.5)
        rig.until(lambda: rig.get("PowerUsage") == 355_000)
        first = rig.get("TotalEnergyConsumption")
        step = rig.until(lambda: rig.get("TotalEnergyConsumption") - first)
        busy = [rig.field(186), rig.get("ClockInfo", 1), rig.get("UtilizationRates").gpu]
        return idle, busy, step, rig.get("Temperature", 0)

    idle, busy, step_mj, celsius = sim.probe(probe)
    assert idle == [70_000, 345, 41]
    assert busy == [355_000, 1980, 50]
    assert step_mj == pytest.approx(35_500 * max(1, round(step_mj / 35_500)), abs=1)
    assert 42 <= celsius < 54


def test_effort_scales_everything_but_utilization(sim):
    def probe(rig):
        rig.busy(1)
        rig.effort(0.2)
        rig.until(lambda: rig.get("PowerUsage") == 214_000)
        rig.until(lambda: rig.get("UtilizationRates").gpu == 100)
        sm, tensor = rig.gpm(2, 5)
        return [rig.get("UtilizationRates").memory, sm, tensor, rig.effort(1.5)]

    sim.script(gpus=[{"tensor_active_pct": 20}])
    assert sim.probe(probe) == [10, 16, 4, -1]


def test_a_context_keeps_the_clocks_up_and_a_spin_draws_little_more(sim):
    def probe(rig):
        def readings(milliwatts, percent):
            rig.until(lambda: rig.field(186) == milliwatts)
            rig.until(lambda: rig.get("UtilizationRates").gpu == percent)
            clocks = [rig.get("ClockInfo", 1), rig.get("CurrentClocksEventReasons")]
            return [*clocks, rig.get("UtilizationRates").memory, *rig.gpm(2, 5, 10)]

        found = [readings(70_000, 0)]
        rig.hold(500)
        found.append(readings(120_000, 0))
        rig.busy(0.5)
        rig.job.gputape_sim_spin(0, 1)
        found.append(readings(150_000, 100))
        rig.job.gputape_sim_spin(0, 0)
        rig.until(lambda: rig.field(186) == 355_000)
        return found

    assert sim.probe(probe) == [[345, 1, 0, 0, 0, 0], [1980, 0, 0, 0, 0, 0], [1980, 0, 0, 18, 0, 0]]


def test_utilization_updates_once_a_period(sim):
    def probe(rig):
        def next_update(since):
            rig.until(lambda: not isinstance(rig.get("ProcessUtilization", since), str))
            return rig.get("ProcessUtilization", since)[0].timeStamp

        first = next_update(0)
        return next_update(first) - first, rig.get("UtilizationRates").gpu

    sim.script(gpus=[{"utilization_period_s": 0.7, "neighbours": [BUSY_NEIGHBOUR]}])
    apart_us, percent = sim.probe(probe)
    assert (apart_us % 700_000, percent) == (0, 25)


def test_the_sample_buffers_give_each_update_once(sim):
    def probe(rig):
        def since(kind, stamp):
            found = rig.get("Samples", kind, stamp)
            samples = [] if isinstance(found, str) else found[1]
            return [[sample.timeStamp, sample.sampleValue.uiVal] for sample in samples]

        first = rig.until(lambda: since(1, 0))
        later = rig.until(lambda: since(1, first[-1][0]))
        return first[-1], later[0], since(0, 0)[-2:], rig.get("Samples", 5, 0)

    powers = {"idle_w": 100, "busy_w": 500}
    sim.script(gpus=[{"utilization_period_s": 0.2, "neighbours": [BUSY_NEIGHBOUR], **powers}])
    first, later, power, clock = sim.probe(probe)
    assert (later[0] - first[0], later[1]) == (pytest.approx(200_000, abs=2), 25)
    assert (power[1][0] - power[0][0], power[1][1]) == (pytest.approx(20_000, abs=2), 200_000)
    assert clock == NOT_SUPPORTED


def test_power_noise_is_bounded_and_fixed_for_each_update(sim):
    def probe(rig):
        by_update = {}
        while len(by_update) < 6:
            energy, power = rig.get("FieldValues", [83, 186])
            by_update.setdefault(energy.value.ullVal, set()).add(power.value.uiVal)
        return [list(readings) for readings in by_update.values()]

    sim.script(gpus=[{"power_noise_w": 5}])
    readings = [milliwatts for (milliwatts,) in sim.probe(probe)]
    assert len(set(readings)) > 1
    assert all(65_000 <= milliwatts <= 75_000 for milliwatts in readings)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("h200", [NOT_SUPPORTED, 40, 1, 1, True]),
        ("a100", [NOT_SUPPORTED, 38, 1, 0, True]),
        ("rtx2080", [30, NOT_SUPPORTED, NOT_SUPPORTED, 0, True]),
        ("gb10", [NOT_SUPPORTED, NOT_SUPPORTED, NOT_SUPPORTED, 0, False]),
    ],
)
def test_models_have_their_own_sensors(sim, model, expected):
    def probe(rig):
        rig.hold(64)
        assert rig.processes() == [[os.getpid(), 64 << 20]]
        gpm = rig.nvml.nvmlGpmQueryDeviceSupport(rig.gpu()).isSupportedDevice
        has_memory = not isinstance(rig.get("MemoryInfo"), str)
        return [rig.get("FanSpeed"), rig.field(82), rig.get("NvLinkState", 0), gpm, has_memory]

    sim.script(gpus=[{"model": model}])
    assert sim.probe(probe) == expected


def test_mig_instances_have_memory_processes_and_gpm_only(sim):
    def probe(rig):
        import time

        nvml, instance = rig.nvml, rig.get("MigDeviceHandleByIndex", 0)
        rig.hold(512)
        rig.busy(0.5)
        request = nvml.c_nvmlGpmMetricsGet_t()
        request.version, request.numMetrics, request.metrics[0].metricId = 1, 1, 2
        instance_id = rig.get("GpuInstanceId", device=instance)
        for name in ("sample1", "sample2"):
            sample = nvml.nvmlGpmMigSampleGet(rig.gpu(), instance_id, nvml.nvmlGpmSampleAlloc())
            setattr(request, name, sample)
            time.sleep(0.11)
        return {
            "parent": [rig.get("MemoryInfo"), rig.processes(), rig.get("UtilizationRates")],
            "empty slot": rig.get("MigDeviceHandleByIndex", 3),
            "name": rig.get("Name", device=instance),
            "memory": [
                rig.get("MemoryInfo", device=instance).used,
                rig.processes(device=instance)[0][1],
            ],
            "power": rig.get("PowerUsage", device=instance),
            "sm activity": round(nvml.nvmlGpmMetricsGet(request).metrics[0].value, 3),
        }

    sim.environment["GPUTAPE_SIM_SCENARIO"] = "mig"
    assert sim.probe(probe) == {
        "parent": [NO_PERMISSION, NO_PERMISSION, NOT_SUPPORTED],
        "empty slot": NOT_FOUND,
        "name": "NVIDIA H100 80GB HBM3 MIG 3g.40gb",
        "memory": [512 * MIB, 512 * MIB],
        "power": NOT_SUPPORTED,
        "sm activity": 40,
    }


@pytest.mark.parametrize("launcher", [(), ("unshare", "-Urpf", "--mount-proc")])
def test_killed_jobs_leave_no_memory_and_no_lock(sim, launcher):
    def probe(rig):
        for _ in range(20):
            # The loop spends much of its time holding the lock.
            steps = ["hold=300", "repeat=1000000000", "busy=0.9", "busy=0.1", "end"]
            job = subprocess.Popen([rig.tool, "job", *steps])
            try:
                assert rig.until(rig.processes) == [[job.pid, 300 << 20]]
            finally:
                job.kill()
            os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)
            assert rig.processes() == []
            job.wait()
        return rig.get("MemoryInfo", rig.nvml.nvmlMemory_v2).used

    if launcher and sim.run(*launcher, "true").returncode != 0:
        pytest.skip("user namespaces are not available")
    assert sim.probe(probe, launcher) == 0


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ({"pids": "host", "pid_offset": 30000}, ["host", 8 * MIB]),
        ({"pids": "thread", "process_memory": "zero"}, ["thread", 0]),
        ({"process_memory": "unavailable"}, ["local", None]),
    ],
)
def test_process_identity_and_memory_can_be_distorted(sim, scenario, expected):
    def probe(rig):
        import threading

        thread = threading.Thread(target=rig.hold, args=[8])
        thread.start()
        thread.join()
        views = {os.getpid(): "local", os.getpid() + 30000: "host", thread.native_id: "thread"}
        ((pid, memory),) = rig.processes()
        return [views[pid], memory]

    sim.script(**scenario)
    assert sim.probe(probe) == expected


def test_neighbours_are_listed_by_kind_unless_hidden(sim):
    def probe(rig):
        used = rig.get("MemoryInfo", rig.nvml.nvmlMemory_v2).used
        return [used] + [rig.processes(kind) for kind in ("Compute", "Graphics", "MPSCompute")]

    variants = [{"hidden": True}, {"pid": 2, "kind": "graphics"}, {"pid": 3, "kind": "mps"}]
    sim.script(gpus=[{"neighbours": [BUSY_NEIGHBOUR | variant for variant in variants]}])
    assert sim.probe(probe) == [300 * MIB, [], [[2, 100 * MIB]], [[3, 100 * MIB]]]


@pytest.mark.parametrize(("support", "classic"), [("both", [[77, 25]]), ("info_only", NOT_FOUND)])
def test_process_utilization_counts_from_the_last_timestamp(sim, support, classic):
    def probe(rig):
        import time

        def samples(name, since):
            found = rig.get(name, since)
            return [] if isinstance(found, str) else found

        seen = rig.until(lambda: samples("ProcessesUtilizationInfo", 0))[0].timeStamp
        assert abs(seen / 1e6 - time.time()) < 30
        info = rig.until(lambda: samples("ProcessesUtilizationInfo", seen))
        found = [info, rig.get("ProcessUtilization", seen), rig.get("ProcessUtilization", 2 * seen)]
        return [f if isinstance(f, str) else [[s.pid, s.smUtil] for s in f] for f in found]

    sim.script(process_utilization=support, gpus=[{"neighbours": [BUSY_NEIGHBOUR]}])
    assert sim.probe(probe) == [[[77, 25]], classic, NOT_FOUND]


def test_nvitop_shows_mig_instances(sim):
    sim.environment["GPUTAPE_SIM_SCENARIO"] = "mig"
    screen = sim.output(sys.executable, "-m", "nvitop", "-1")
    assert all(profile in screen for profile in ("3g.40gb", "2g.20gb", "1g.10gb"))
