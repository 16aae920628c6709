"""The independent reader on the golden tapes; golden_test.cpp expects the same values."""

from pathlib import Path

import pytest
from tape_reader import read_tape

GOLDEN = Path(__file__).parents[1] / "golden"
COMPLETE = (GOLDEN / "complete.tape").read_bytes()


def known_series(ticks):
    def series(value, wanted=lambda i: True):
        return [(100 * i + i % 3, value(i)) for i in range(ticks) if wanted(i)]

    return {
        (1, "utilization_pct"): series(lambda i: i * 7 % 101),
        (1, "power_w"): series(lambda i: (25000 + i * i) / 100),
        (1, "energy_j"): series(lambda i: 25001 * i / 1000),
        (2, "memory_used_mib"): series(lambda i: 1000 + i // 10 * 100, lambda i: i // 10 != 3),
        (1, "clock_event_reasons"): series(
            lambda i: {20: 4, 50: 64}.get(i, 0), lambda i: i % 10 == 0
        ),
        (0, "job_cpu_s"): series(lambda i: 9 * i / 100, lambda i: i % 10 == 0),
    }


@pytest.fixture
def tape():
    return read_tape(GOLDEN / "complete.tape")


@pytest.fixture
def read_bytes(tmp_path):
    def read(data):
        (tmp_path / "test.tape").write_bytes(data)
        return read_tape(tmp_path / "test.tape")

    return read


def test_facts(tape):
    assert tape.header["id"] == "0123456789abcdef" * 2
    assert (tape.header["host"], tape.header["started_unix_ms"]) == ("nœud-1", 1767605400000)
    assert (tape.driver["version"], tape.driver["simulated"]) == ("550.54.15", True)
    gpu, mig = tape.devices[1], tape.devices[2]
    assert (gpu["uuid"], gpu["cuda_index"], gpu["job_memory_method"]) == ("GPU-aaaa", 0, "process")
    assert (gpu["missing"], gpu["rejected"]) == ({"fan_pct": "not supported"}, {"power_w": 2})
    assert (mig["index"], mig["mig_index"], mig["parent_uuid"]) == (4, 1, "GPU-cccc")
    assert tape.job["command"] == ["python", "訓練.py"]
    assert (tape.job["exit_code"], tape.job["cpu_s"]) == (3, 7.25)
    assert [(e["code"], e["message"]) for e in tape.events] == [(79, "Xid 79 — fell off the bus")]
    assert tape.ending["time_ms"] == 9000
    assert tape.ending["overhead"]["calls"]["nvmlDeviceGetPowerUsage"]["count"] == 90
    assert not tape.damaged


def test_bulk(tape):
    assert tape.series == known_series(90)
    [listing], [batch] = tape.processes, tape.marks
    assert (listing["time_ms"], listing["source"]) == (1500, 1)
    assert listing["processes"] == [
        {"pid": 4242, "memory_mib": 6000, "in_job": True, "name": "pythön"},
        {"pid": 77, "memory_mib": None, "in_job": False, "name": ""},
    ]
    assert (batch["pid"], batch["rank"], batch["dropped"]) == (4242, 2, 3)
    assert [tuple(mark.values()) for mark in batch["marks"]] == [
        (2_000_000, "span_begin", 7, "époque 🚀"),
        (2_000_100, "wait_begin", 0, ""),
        (2_000_350, "step_begin", 0, ""),
        (2_400_000, "step_end", 0, ""),
        (2_399_999, "span_end", 7, ""),
    ]


def statistics_by_the_page(readings, kind, interval):
    values = [value for _, value in readings]
    pairs = [(t - s, a, b) for (s, a), (t, b) in zip(readings, readings[1:])]
    pairs = [(w, a, b) for w, a, b in pairs if (b >= a if kind == "counter" else w <= 5 * interval)]
    held = [(w, b if kind == "window" else a) for w, a, b in pairs if kind in ("window", "level")]
    bins = {}
    for w, value in held:
        dropped = max(0, value.bit_length() - 7)
        top, weight = bins.get(value >> dropped << dropped, (value, 0))
        bins[value >> dropped << dropped] = (max(top, value), weight + w)
    increase = sum(b - a for _, a, b in pairs)
    bits = sum(1 << bit for bit in range(63) if any(value >> bit & 1 for value in values))
    return {
        "count": len(values),
        "first": (*readings[0], interval),
        "last": (*readings[-1], interval),
        "lowest": min(values),
        "highest": bits if kind == "mask" else max(values),
        "covered": sum(w for w, _, _ in pairs),
        "plain_sum": sum(values),
        "weighted_sum": increase if kind == "counter" else sum(w * value for w, value in held),
        "weighted_squares": sum(w * value**2 for w, value in held),
        "bins": sorted(bins.values()),
    }


def test_rollups_hold_the_statistics_that_the_page_defines(tape):
    metrics = {name: (decimals, kind) for name, _, decimals, kind in tape.header["metrics"]}
    seconds = [(0, 2), (2, 4), (0, 4), (4, 6), (6, 8), (4, 8), (0, 8)]
    assert [rollup["level"] for rollup in tape.rollups] == [0, 0, 1, 0, 0, 1, 2]
    for rollup, (start, stop) in zip(tape.rollups, seconds):
        assert rollup["counts"][16] == stop - start
        for (source, name), series in tape.series.items():
            decimals, kind = metrics[name]
            stored = [(t, round(v * 10**decimals)) for t, v in series if start <= t / 1000 < stop]
            interval = 1000 if len(series) == 9 else 100
            assert rollup["series"][source, name] == statistics_by_the_page(stored, kind, interval)


def test_rollups_link_back(tape):
    numbers = {rollup["end"]: i for i, rollup in enumerate(tape.rollups)} | {0: None}
    assert [numbers[r["previous"]] for r in tape.rollups] == [None, 0, None, 2, 3, 2, None]
    assert [numbers[r["last_child"]] for r in tape.rollups] == [None, None, 1, None, None, 4, 5]
    assert [COMPLETE[offset + 4] for offset in tape.rollups[-1]["facts"]] == [1, 1, 2, 3, 3, 4, 5]


def test_cut_off():
    cut = read_tape(GOLDEN / "cut-off.tape")
    assert cut.series == known_series(70)
    assert cut.ending is None
    assert "exit_code" not in cut.job
    assert not cut.damaged


def test_later_release():
    later = read_tape(GOLDEN / "later-release.tape")
    assert later.series[1, "power_w"] == [(0, 100), (100, 100.5), (200, 101)]
    assert later.series[1, "coolant_l_per_min"] == [(0, 1.5), (100, 0.5), (200, -0.5)]
    processes = [tuple(process.values()) for process in later.processes[0]["processes"]]
    assert processes == [(42, 10, True, "a"), (43, None, False, "b")]
    marks = [(mark["time_us"], mark["kind"]) for mark in later.marks[0]["marks"]]
    assert marks == [(1000, "step_begin"), (2000, "step_end")]
    assert later.rollups[0]["series"][1, "power_w"]["weighted_sum"] == 2_015_000
    assert [event["kind"] for event in later.events] == ["later_kind"]
    assert later.ending["time_ms"] == 250
    assert not later.damaged


def test_damage_is_reported_and_costs_one_block(tape, read_bytes):
    at = tape.rollups[0]["end"] - 10
    read = read_bytes(COMPLETE[:at] + b"??" + COMPLETE[at + 2 :])
    power = tape.series[1, "power_w"]
    assert read.series[1, "power_w"] == power[:10] + power[20:]
    assert read.damaged


@pytest.mark.parametrize(
    ("tail", "damaged"),
    [(bytes(99), False), (b"some other text", True), (COMPLETE, True)],
    ids=["zeros", "text", "tape"],
)
def test_what_follows_a_tape_is_left_out(tape, read_bytes, tail, damaged):
    read = read_bytes(COMPLETE + tail)
    assert (read.series, read.damaged) == (tape.series, damaged)


@pytest.mark.parametrize(
    "data",
    [b"", b"a,b\n", COMPLETE[:99], COMPLETE[:8] + b"\2" + COMPLETE[9:]],
    ids=["empty", "foreign", "headless", "newer"],
)
def test_refuses_what_it_cannot_read(read_bytes, data):
    with pytest.raises(ValueError, match="tape"):
        read_bytes(data)


def test_stacks():
    tape = read_tape(GOLDEN / "stacks.tape")
    saving = [sample for sample in tape.stacks if sample["frames"][0]["call"] == "write_record"]
    assert sum(sample["weight_ms"] for sample in saving) == 34_000
    assert [frame["function"] for frame in saving[0]["frames"]][:3] == ["_save", "save", "keep"]
    assert saving[0]["thread"] == {
        "pid": 100,
        "parent_pid": 1,
        "id": 100,
        "is_main": True,
        "rank": 3,
    }
    assert tape.stacks[-1]["frames"] == [
        {"file": "訓練.py", "function": "größe", "line": 136, "call": ""}
    ]
    assert (saving[0]["has_written"], tape.stacks[-1]["has_written"]) == (False, True)
    first = tape.rollups[0]
    covered = [sample for sample in tape.stacks if sample["time_ms"] < 64_000]
    assert len(first["stacks"]) < len(covered)
    assert sum(of["weight_ms"] for of in first["stacks"]) == sum(of["weight_ms"] for of in covered)
    assert all(first["begin"] <= offset < first["end"] for offset in first["definitions"])


def test_usage():
    tape = read_tape(GOLDEN / "usage.tape")
    assert [(of["pid"], of["user"]) for of in tape.described] == [(4242, "üser")]
    assert [of["processes"][0]["idle_ms"] for of in tape.usage] == [60_000, 120_000, 180_000]
    accounts = tape.rollups[0]["usage"]["accounts"]
    assert [(of["uid"], of["held_ms"]) for of in accounts] == [(None, 30_000), (1000, 90_000)]
