"""Traces that are served through NVML's interface."""

import gzip
import os
import subprocess

import pytest
from machine import JOB, REPO
from tape_reader import read_tape

from .simulation import MIB, NOT_FOUND, NOT_SUPPORTED, TOOL, Simulation

CHECKPOINT_LOG = REPO.parent / "shared/labelled-logs/h100-8gpu-ckpt10.csv.gz"
HEADER = "elapsed_s,index,power_w\n"


@pytest.fixture
def sim(tmp_path):
    return Simulation(tmp_path)


def replay(sim, text, gpus=None, **keys):
    (sim.directory / "trace.csv").write_text(text)
    sim.script(replay={"trace": "trace.csv", **keys}, **({"gpus": gpus} if gpus else {}))


def steady(**readings):
    """For much longer than a test takes."""
    rows = [",".join(map(str, [second, 0, *readings.values()])) for second in (0, 1000)]
    return "\n".join([",".join(["elapsed_s", "index", *readings]), *rows])


def test_every_reading_is_the_traces(sim):
    def probe(rig):
        rates, memory = rig.get("UtilizationRates"), rig.get("MemoryInfo", rig.nvml.nvmlMemory_v2)
        first = rig.get("TotalEnergyConsumption")
        step_mj = rig.until(lambda: rig.get("TotalEnergyConsumption") - first)
        return {
            "rates": [rates.gpu, rates.memory],
            "memory": [memory.used >> 20, memory.free >> 20, memory.total >> 20],
            "power": [rig.get("PowerUsage"), rig.field(186), rig.get("EnforcedPowerLimit")],
            "energy beyond whole steps": step_mj % 32_150,
            "heat": [rig.get("Temperature", 0), rig.field(82), rig.get("FanSpeed")],
            "clocks": [rig.get("ClockInfo", 1), rig.get("ClockInfo", 2)],
            "reasons": rig.get("CurrentClocksEventReasons"),
            "activity": rig.gpm(2, 5, 10),
        }

    trace = steady(
        **{"utilization_pct": 87, "memory_busy_pct": 33, "power_w": 321.5, "power_limit_w": 400},
        **{"memory_used_mib": 900, "memory_free_mib": 3000, "memory_total_mib": 4000},
        **{"temperature_c": 61, "memory_temperature_c": 55, "fan_pct": 44},
        **{"sm_clock_mhz": 1234, "memory_clock_mhz": 877, "clock_event_reasons": 4},
        **{"sm_active_pct": 63.8, "tensor_active_pct": 19.3},
    )
    replay(sim, trace)
    assert sim.probe(probe) == {
        "rates": [87, 33],
        "memory": [900, 3000, 4000],
        "power": [321_500, 321_500, 400_000],
        "energy beyond whole steps": 0,
        "heat": [61, 55, 44],
        "clocks": [1234, 877],
        "reasons": 4,
        "activity": [63.8, 19.3, NOT_SUPPORTED],
    }


def test_what_a_trace_lacks_is_not_supported(sim):
    def probe(rig):
        names = ["MemoryInfo", "PowerUsage", "TotalEnergyConsumption", "EnforcedPowerLimit"]
        found = [rig.get(name) for name in [*names, "CurrentClocksEventReasons"]]
        found += [rig.get("Temperature", 0), rig.get("ClockInfo", 1), rig.field(82)]
        gpm = rig.nvml.nvmlGpmQueryDeviceSupport(rig.gpu()).isSupportedDevice
        return [found, gpm, rig.get("UtilizationRates").memory]

    replay(sim, steady(utilization_pct=87))
    assert sim.probe(probe) == [[NOT_SUPPORTED] * 8, 0, 2**32 - 1]
    assert sim.truth()["gpus"][0]["energy_j"] is None


def test_a_gap_has_no_readings_and_leaves_no_energy_counter(sim):
    def probe(rig):
        return [rig.get("PowerUsage"), rig.get("TotalEnergyConsumption")]

    replay(sim, HEADER + "".join(f"{s},0,100\n" for s in (0, 1, 2, 1000, 1001)), from_s=3)
    assert sim.probe(probe) == [NOT_FOUND, NOT_SUPPORTED]


def test_owners_share_the_traces_memory_and_load(sim):
    def probe(rig):
        unowned = rig.processes()
        rig.job.gputape_sim_own(0)
        alone = rig.processes() == [[os.getpid(), 900 << 20]]
        with subprocess.Popen([rig.tool, "job", "own", "sleep=60"]) as other:
            try:
                rig.until(lambda: len(rig.processes()) == 2)
                rig.until(lambda: not isinstance(rig.get("ProcessUtilization", 0), str))
                loads = [sample.smUtil for sample in rig.get("ProcessUtilization", 0)]
                return [unowned, alone, [held for _, held in rig.processes()], loads, rig.busy(1)]
            finally:
                other.kill()

    replay(sim, steady(utilization_pct=80, memory_used_mib=900))
    assert sim.probe(probe) == [[], True, [450 * MIB] * 2, [40, 40], -1]


def test_a_stretch_is_played_at_its_speed_with_gpus_in_order_of_index(sim):
    rows = [f'{s},"a,b",{gpu},{gpu * s}\n' for s in range(5) for gpu in (10, 9)]
    replay(sim, "elapsed_s,host,index,power_w\n" + "".join(rows), from_s=2, speed=20)
    sim.output(TOOL, "job")
    # A power describes the second before it, which is played in a twentieth of that.
    energies_j = [gpu["energy_j"] for gpu in sim.truth()["gpus"]]
    assert energies_j == pytest.approx([gpu * (3 + 4) / 20 for gpu in (9, 10)])


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("timestamp, power.draw [W]\n", {}, "convert it with: gputape report FILE --csv"),
        (HEADER, {}, "needs rows at two times"),
        (HEADER, {"trace": "none.csv"}, "none.csv: No such file"),
        (HEADER + "0,0,1\n1,0\n", {}, "line 3: expected 3 cells, got 2"),
        (HEADER + "0,0,nan\n", {}, "line 2: power_w: expected a number"),
        (HEADER + "1,0,1\n0,0,1\n", {}, "line 3: elapsed_s goes back"),
        (HEADER + "0,0:1,1\n", {}, "a MIG instance cannot be replayed"),
        (steady(power_w=1), {"from_s": 1000}, "replay.from_s: must be before the trace's end"),
        (steady(power_w=1), {"from_s": 5, "until_s": 5}, "until_s: must be later than from_s"),
        (steady(power_w=1), {"speed": 0}, "replay.speed: expected a number from 0.01"),
        (steady(power_w=1), {"gpus": [{"count": 2}]}, "gpus: the trace has 1"),
        (steady(power_w=1), {"gpus": [{"neighbours": [{}]}]}, "remove mig, neighbours"),
        (steady(memory_used_mib=90000), {}, "give it a larger model or memory_total_mib"),
    ],
    ids=lambda value: "" if isinstance(value, dict) or "\n" in value else value,
)
def test_a_bad_replay_is_refused_with_its_cause(sim, text, keys, message):
    replay(sim, text, **keys)
    result = sim.run(TOOL, "job")
    assert result.returncode == 2
    assert message in result.stderr


def is_sampled_from(values, source):
    """In order; a sampler may miss a value or read it twice."""
    position = 0
    for value in values:
        if value not in source[position:]:
            return False
        position = source.index(value, position)
    return True


@pytest.mark.skipif(not CHECKPOINT_LOG.exists(), reason="../shared is absent")
def test_a_recording_of_a_real_log_has_its_readings(machine):
    machine.report(CHECKPOINT_LOG, "--csv", "trace.csv")
    machine.script(replay={"trace": "trace.csv", "from_s": 115, "until_s": 195, "speed": 16})
    summary = machine.record("-o", "run.tape", "--interval", "20ms", *JOB)
    tape = read_tape(machine.folder / "run.tape")
    with gzip.open(CHECKPOINT_LOG, "rt") as log:
        rows = [line.split(",") for line in log][1:]
    # The log has no index: its rows take the GPUs in turn.
    assert len(summary["gpus"]) == 8
    for source, device in tape.devices.items():
        own_rows = [row for row in rows[device["index"] :: 8] if row[0][11:] >= "23:55:25"]
        for place, metric in enumerate(["power_w", "utilization_pct", "memory_used_mib"], 1):
            logged = [float(row[place].split()[0]) for row in own_rows]
            recorded = [round(value, 2) for _, value in tape.series[source, metric]]
            assert len(recorded) >= 10 and is_sampled_from(recorded, logged), (source, metric)
    for gpu in summary["gpus"]:
        assert (gpu["used_by_job"], gpu["job_memory_method"]) == (True, "process")
        assert gpu["job_memory_peak_mib"] == pytest.approx(41250, abs=70)
        assert gpu["missing"]["temperature_c"] == gpu["missing"]["memory_busy_pct"]
        assert gpu["missing"]["temperature_c"] == "not supported"
    medians = [gpu["metrics"]["utilization_pct"]["p50"] for gpu in summary["gpus"]]
    assert medians[0] < 10 and medians[1:] == [100] * 7
