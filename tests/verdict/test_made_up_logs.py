"""Small logs with invented values, in the shape of real ones."""

from pathlib import Path

import pytest
from pytest import approx
from verdict import finding, kinds

LOGS = Path(__file__).with_name("logs")


@pytest.fixture
def report(machine):
    return lambda name, *options: machine.report(LOGS / name, *options)


def test_ranks_spin_while_rank_0_saves(machine, report):
    summary = report("rank0-checkpoint.csv")
    assert kinds(summary) == ["periodic_stall"]
    stall = finding(summary, "periodic_stall")
    numbers = [stall["evidence"][key] for key in ("count", "stall_s", "period_s")]
    assert numbers == approx([8, 20, 24], abs=0.5)
    assert stall["waited_for"] == {"gpus": [0], "ranks": []}
    assert summary["wasted"]["time_pct"] == approx(83, abs=2)
    assert summary["spinning"]["time_s"] == approx(3 * 8 * 20, rel=0.05)
    assert sum(part["time_pct"] for part in summary["breakdown"].values()) == approx(100)
    text = " ".join(machine.gputape("report", LOGS / "rank0-checkpoint.csv").stdout.split())
    assert "GPUs 1 to 3 spun meanwhile, waiting for GPU 0" in text
    assert f"spinning {summary['spinning']['time_pct']:.0f}%" in text


def test_pauses_that_differ_are_not_periodic(report):
    summary = report("one-long-pause.csv")
    assert kinds(summary) == ["gpu_waiting"]
    evidence = finding(summary, "gpu_waiting")["evidence"]
    assert (evidence["pattern"], evidence["longest_pause_s"]) == (
        "long_pause",
        approx(1620, abs=30),
    )


def test_a_shared_server_read_every_half_hour_has_no_trouble(report):
    summary = report("shared-server.csv")
    assert kinds(summary, "trouble") == []
    assert {"periodic_stall", "input_bound", "imbalance"} <= set(summary["unchecked"])


def test_gpus_that_take_turns_get_no_advice_on_loaders(report):
    (found,) = report("split-model.csv")["findings"]
    assert (found["severity"], found["evidence"]["pattern"]) == ("hint", "turns")
    assert "loader" not in found["advice"]


def test_long_uneven_waits_are_found(report):
    summary = report("starved-long-waits.csv")
    assert kinds(summary, "trouble") == ["gpu_waiting"]
    assert finding(summary, "gpu_waiting")["evidence"]["waiting_pct"] == approx(95, abs=2)


def test_a_card_that_cools_at_100_percent_hangs(report):
    evidence = finding(report("hang-without-power.csv"), "hang")["evidence"]
    assert evidence["duration_s"] == approx(5 * 3600, rel=0.01)
    assert evidence["cooled_c"] == approx(14, abs=1.5)


def test_a_power_cap_is_found_without_reasons(report):
    evidence = finding(report("power-cap-no-reasons.csv"), "throttled")["evidence"]
    clocks = [evidence["sm_clock_mhz"], evidence["unthrottled_sm_clock_mhz"]]
    assert clocks == approx([1100, 2620], abs=20)


def test_a_leak_is_found_after_it_has_filled_the_card(report):
    evidence = finding(report("leak-to-full.csv"), "memory_growth")["evidence"]
    assert [evidence["from_mib"], evidence["to_mib"]] == approx([4000, 8100], rel=0.1)


def test_a_home_made_header_is_read(report):
    metrics = report("own-header.csv")["gpus"][0]["metrics"]
    means = [
        metrics[key]["mean"] for key in ("utilization_pct", "memory_used_mib", "temperature_c")
    ]
    assert means == approx([88, 12_000, 60], rel=0.01)


def test_the_graphics_clock_stands_in(report):
    assert report("graphics-clock.csv")["gpus"][0]["metrics"]["sm_clock_mhz"]["mean"] == 1100


def test_power_far_over_its_limit_is_rejected(report):
    (gpu,) = report("laptop-752w.csv")["gpus"]
    assert [gpu["metrics"]["power_w"]["mean"], gpu["energy_j"]] == approx([55, 660], rel=0.01)


def test_a_loop_of_tables_is_read(report):
    metrics = report("table-loop.txt")["gpus"][0]["metrics"]
    peaks = [metrics[key]["max"] for key in ("utilization_pct", "memory_used_mib", "power_w")]
    assert (metrics["power_w"]["count"], peaks) == (3, [100, 9500, 290])


@pytest.mark.parametrize(("name", "tool"), [("gpustat-loop", "gpustat"), ("tegrastats",) * 2])
def test_another_tools_display_is_refused_by_name(machine, name, tool):
    (machine.folder / "log.txt").write_bytes((LOGS / f"{name}.txt").read_bytes())
    result = machine.gputape("report", "log.txt")
    assert result.returncode != 0 and tool in result.stderr


def write_log(machine, gpus, readings):
    rows = [
        ",".join(map(str, (1_770_000_000 + s, gpu, *readings(s, gpu), 80_000)))
        for s in range(1900)
        for gpu in range(gpus)
    ]
    header = "timestamp,gpu,gpu_util_pct,power_w,mem_used_mib,mem_total_mib"
    (machine.folder / "gpu.csv").write_text("\n".join([header, *rows, ""]))
    return machine.report("gpu.csv")


def test_a_leak_is_found_in_a_job_that_is_started_again_and_again(machine):
    def readings(s, _):
        return (98, 550 + s % 9, 30_000 + s % 640 * 82) if s % 640 < 600 else (0, 70, 1)

    growth = finding(write_log(machine, 1, readings), "memory_growth")
    assert growth["evidence"]["growth_mib_per_min"] == approx(60 * 82, rel=0.05)


def test_a_hang_is_blamed_on_the_gpu_whose_rank_died(machine):
    def readings(s, gpu):
        if s < 600:
            return 98, 550 + s % 9, 40_000
        return (0, 70, 1) if gpu == 2 else (100, 150 + s % 3, 40_000)

    assert finding(write_log(machine, 4, readings), "hang")["waited_for"]["gpus"] == [2]
