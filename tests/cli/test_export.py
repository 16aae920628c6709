"""`export`: each format through its own reader, and what it refuses."""

import json
import os
import resource
import signal
import subprocess

import h5py
import numpy as np
import pandas as pd
import pytest
from machine import GPUTAPE, JOB, REPO, Machine, until
from pyarrow import parquet
from tape_reader import read_tape

LOG = """timestamp, index, uuid, utilization.gpu [%], memory.used [MiB], power.draw [W]
2026/01/05 09:30:00.000, 0, GPU-a, 0 %, 10 MiB, 0.05 W
2026/01/05 09:30:00.002, 1, GPU-b, 7 %, 20 MiB, [N/A]
2026/01/05 09:30:01.000, 0, GPU-a, [Not Supported], 900 MiB, 40.25 W
2026/01/05 09:30:01.002, 1, GPU-b, 8 %, 20 MiB, [N/A]
2026/01/05 09:30:02.000, 0, GPU-a, 80 %, 500 MiB, 80.00 W
2026/01/05 09:30:02.002, 1, GPU-b, 9 %, 25 MiB, [N/A]
"""
START_S = 1767605400
FORMULA = '=GPU("é")'
NAMES = ["a.csv", "a.jsonl", "a.parquet", "a.h5", "a.trace.json"]


def export(machine, *arguments):
    result = machine.gputape("export", *arguments)
    assert result.returncode == 0, result.stderr
    return machine.folder / arguments[arguments.index("-o") + 1]


def read_hdf5(path):
    with h5py.File(path) as file:
        frames = [
            pd.DataFrame({**{name: values[:] for name, values in gpu.items()}, **gpu.attrs})
            for gpu in file.values()
        ]
    frame = pd.concat(frames)
    return frame.assign(time=pd.to_datetime(frame["time"], unit="s", utc=True).dt.round("ms"))


def read_table(path):
    readers = {
        ".csv": pd.read_csv,
        ".jsonl": lambda path: pd.read_json(path, lines=True, precise_float=True),
        ".parquet": pd.read_parquet,
        ".h5": read_hdf5,
    }
    return readers[path.suffix](path).sort_values(["elapsed_s", "index"], ignore_index=True)


def long_log(rows):
    times = pd.date_range("2026-01-05", periods=rows, freq="s").strftime("%Y/%m/%d %H:%M:%S.000")
    lines = (f"{time}, {gpu}, {i + gpu}\n" for i, time in enumerate(times) for gpu in (0, 1))
    return "timestamp, index, memory.used\n" + "".join(lines)


@pytest.fixture
def log(machine):
    machine.env["TZ"] = "UTC"
    (machine.folder / "gpu.csv").write_text(LOG)
    return "gpu.csv"


@pytest.fixture(scope="module")
def tape(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("recorded"))
    machine.script(gpus=[{"model": "h100", "uuid": FORMULA}, {"model": "rtx4080"}])
    machine.record("-o", "run.tape", *JOB, "hold=3000", "busy=1", "sleep=1.2")
    return str(machine.folder / "run.tape")


@pytest.mark.parametrize("name", NAMES[:4])
def test_a_table_has_the_logs_values_and_its_holes(machine, log, name):
    table = read_table(export(machine, log, "-o", name))
    elapsed_s = [0, 0.002, 1, 1.002, 2, 2.002]
    assert table["elapsed_s"].tolist() == elapsed_s
    times = pd.to_datetime(table["time"], utc=True)
    assert [time.timestamp() - START_S for time in times] == pytest.approx(elapsed_s, abs=1e-4)
    assert table["index"].tolist() == [0, 1] * 3
    assert table["uuid"].tolist() == ["GPU-a", "GPU-b"] * 3
    np.testing.assert_array_equal(table["utilization_pct"], [0, 7, np.nan, 8, 80, 9])
    np.testing.assert_array_equal(table["power_w"], [0.05, np.nan, 40.25, np.nan, 80, np.nan])
    assert table["fan_pct"].isna().all()
    assert not table["simulated"].any()


@pytest.mark.parametrize("name", NAMES[:4])
def test_a_table_has_what_another_reader_finds_on_the_tape(machine, tape, name):
    table = read_table(export(machine, tape, "-o", name))
    series = read_tape(tape).series
    for index in (0, 1):
        for metric in ("power_w", "memory_used_mib", "temperature_c", "energy_j"):
            values = table[table["index"] == index][metric].dropna().tolist()
            assert values == pytest.approx([value for _, value in series[index + 1, metric]])
    assert table["simulated"].all()
    assert set(table[table["index"] == 0]["uuid"]) == {"'" * (name == "a.csv") + FORMULA}


def test_json_lines_have_the_csvs_names_and_their_own_types(machine, log):
    header = machine.gputape("export", log, "-o", "-").stdout.splitlines()[0]
    lines = machine.gputape("export", log, "-o", "-", "--format", "jsonl").stdout.splitlines()
    row = json.loads(lines[2])
    assert list(row) == header.split(",")
    assert row["time"] == "2026-01-05T09:30:01.000Z"
    assert [row[key] for key in ("host", "utilization_pct", "power_w")] == [None, None, 40.25]
    assert row["simulated"] is False and type(row["index"]) is type(row["memory_used_mib"]) is int


def test_parquet_has_types_units_and_nulls_even_through_a_pipe(machine, log):
    result = machine.gputape("export", log, "-o", "-", "--format", "parquet", text=False)
    (machine.folder / "piped").write_bytes(result.stdout)
    table = parquet.read_table(machine.folder / "piped")
    types = [str(table[name].type) for name in ("time", "utilization_pct", "power_w")]
    assert types == ["timestamp[ms, tz=UTC]", "int64", "double"]
    assert table["power_w"].null_count == 3
    assert table.schema.field("power_w").metadata[b"unit"] == b"W"


@pytest.mark.parametrize("name", ["a.parquet", "a.h5"])
def test_a_long_table_is_whole_across_batches(machine, name):
    (machine.folder / "long.csv").write_text(long_log(40_000))
    table = read_table(export(machine, "long.csv", "--timezone", "UTC", "-o", name))
    np.testing.assert_array_equal(table["memory_used_mib"], table["elapsed_s"] + table["index"])
    assert len(table) == 80_000


@pytest.mark.parametrize("offsets_ms", [(0, 100), (0, 0, 0), (0, 10, 20, 700), (0, 2000, 2001)])
def test_a_log_at_an_uneven_pace_comes_out_row_for_row(machine, offsets_ms):
    period_ms = 1000 + offsets_ms[-1] // 1000 * 1000
    times_ms = [period_ms * period + ms for period in range(300) for ms in offsets_ms]
    lines = (f"{START_S * 1000 + ms}, 0, {i}, {i + 1}\n" for i, ms in enumerate(times_ms))
    (machine.folder / "a.log").write_text("time, index, memory.used, power.draw\n" + "".join(lines))
    table = pd.read_csv(export(machine, "a.log", "-o", "a.csv"))
    assert (table["elapsed_s"] * 1000).round().tolist() == times_ms
    assert table["memory_used_mib"].tolist() == list(range(len(times_ms)))
    assert (table["power_w"] - 1).tolist() == list(range(len(times_ms)))


def test_a_logs_notes_are_told(machine, log):
    assert "Left out 1 cell" in machine.gputape("export", log, "-o", "a.csv").stderr


def test_gpus_that_a_table_cannot_tell_apart_are_told_of(machine):
    for name in ("n1.csv", "n2.csv"):
        (machine.folder / name).write_text(long_log(3))
    assert machine.gputape("export", "n1.csv", "-o", "a.csv").stderr == ""
    assert "told apart" in machine.gputape("export", "n1.csv", "n2.csv", "-o", "a.csv").stderr


def test_mig_instances_are_told_from_their_gpu(machine):
    machine.script(gpus=[{"model": "h100", "mig": [{"memory_total_mib": 9984}] * 2}])
    machine.record("--gpus", "all", "true")
    lines = export(machine, "-o", "a.jsonl").read_text().splitlines()
    assert {json.loads(line)["index"] for line in lines} >= {"0:0", "0:1"}
    table = parquet.read_table(export(machine, "-o", "a.parquet")).to_pydict()
    assert set(zip(table["index"], table["mig_index"])) >= {(0, 0), (0, 1)}


@pytest.mark.parametrize("name", NAMES[:4])
def test_a_log_without_dates_gets_none(machine, name):
    (machine.folder / "bare.csv").write_text("index, memory.used\n0, 5\n0, 6\n")
    table = read_table(export(machine, "bare.csv", "--interval", "2s", "-o", name))
    assert table["time"].isna().all() and table["elapsed_s"].tolist() == [0, 2]


def test_a_run_without_gpus_gives_files_without_rows(machine):
    machine.script(init="no_driver")
    machine.record("true")
    assert parquet.read_table(export(machine, "-o", "a.parquet")).num_rows == 0
    with h5py.File(export(machine, "-o", "a.h5", "--layout", "nv-gpu-stat")) as file:
        assert file["power_draw"].shape == (0, 0)


def test_another_run_of_a_folder_can_be_chosen(machine):
    for name, used_mib in (("old", 5), ("new", 9)):
        machine.script(gpus=[{"base_used_mib": used_mib}])
        machine.record("-o", f"runs/{name}.tape", "true")
    table = read_table(export(machine, "runs", "--job", "old.tape", "-o", "a.csv"))
    assert set(table["memory_used_mib"].dropna()) == {5}


def test_damage_is_told_of(machine):
    damaged = bytearray((REPO / "tests/golden/complete.tape").read_bytes())
    damaged[len(damaged) // 2] ^= 0x55
    (machine.folder / "a.tape").write_bytes(damaged)
    result = machine.gputape("export", "a.tape", "-o", "a.csv")
    assert result.returncode == 0 and "damaged" in result.stderr, result.stderr


def test_the_memory_log_layout(machine, log):
    path = export(machine, log, "-o", "out/m.csv", "--layout", "memory-log")
    assert path.read_text().splitlines()[:3] == [
        "time,device_id,GPU_memory_usage",
        "09:30:00.000000,0,10.0",
        "09:30:00.002000,1,20.0",
    ]
    assert json.loads(path.with_name("max.json").read_text()) == {"0": 890, "1": 5}


def test_the_nv_gpu_stat_layout(machine, log):
    with h5py.File(export(machine, log, "-o", "collect.h5", "--layout", "nv-gpu-stat")) as file:
        assert {values.dtype.name for values in file.values()} == {"float64"}
        np.testing.assert_equal(
            {name: values[:] for name, values in file.items()},
            {
                "timestamp": [START_S, START_S + 1, START_S + 2],
                "utilization_gpu": [[0, 7], [np.nan, 8], [80, 9]],
                "memory_used": [[10, 20], [900, 20], [500, 25]],
                "power_draw": [[0.05, np.nan], [40.25, np.nan], [80, np.nan]],
                "temperature_gpu": np.full((3, 2), np.nan),
            },
        )


def test_the_layouts_say_that_they_are_simulated(machine, tape):
    with h5py.File(export(machine, tape, "-o", "a.h5", "--layout", "nv-gpu-stat")) as file:
        assert file.attrs["simulated"]
    assert "simulated" in machine.gputape("export", tape, "-o", "-", "--layout=memory-log").stderr


@pytest.mark.parametrize(
    ("arguments", "code", "says"),
    [
        (["gpu.csv"], 2, "-o FILE"),
        (["gpu.csv", "-o", "a.json"], 2, ".trace.json"),
        (["gpu.csv", "-o", "a", "--format", "xls"], 2, "parquet"),
        (["gpu.csv", "-o", "a.csv", "--layout", "wide"], 2, "memory-log"),
        (["gpu.csv", "-o", "a.csv", "--layout", "nv-gpu-stat"], 2, ".h5"),
        (["gpu.csv", "-o", "./gpu.csv"], 2, "overwrite the input"),
        (["-", "-o", "gpu.csv"], 2, "overwrite the input"),
        (["gpu.csv", "-o", "tape.csv"], 2, "overwrite the tape"),
        (["max.json", "-o", "a.csv", "--layout", "memory-log"], 2, "overwrite the input max.json"),
        (["absent.tape", "-o", "old.h5"], 1, "absent.tape"),
        (["max.json", "--interval=1s", "-o", "old.h5", "--layout=nv-gpu-stat"], 1, "needs dates"),
        (["gpu.csv", "-o", "gpu.csv/a.parquet"], 1, "cannot write gpu.csv/a.parquet"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(machine, log, arguments, code, says):
    (machine.folder / "tape.csv").write_bytes((REPO / "tests/golden/complete.tape").read_bytes())
    (machine.folder / "max.json").write_text("index, memory.used\n0, 5\n0, 6\n")
    with h5py.File(machine.folder / "old.h5", "w", track_order=True) as old:
        old.attrs["simulated"] = False
    before = contents(machine)
    with (machine.folder / log).open() as source:
        result = machine.gputape("export", *arguments, stdin=source)
    assert result.returncode == code and says in result.stderr, result.stderr
    assert contents(machine) == before


def contents(machine):
    return {path.name: path.read_bytes() for path in machine.folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("a.parquet", "pyarrow", "parquet"), ("a.h5", "h5py", "hdf5")]
)
def test_a_missing_library_is_named_with_its_extra(machine, tape, name, module, extra):
    (machine.folder / f"tmp/{module}.py").write_text("raise ImportError('it is not installed')")
    machine.env["PYTHONPATH"] = str(machine.folder / "tmp")
    result = machine.gputape("export", tape, "-o", name)
    assert result.returncode == 1 and f"gputape[{extra}]" in result.stderr, result.stderr
    assert list(contents(machine)) == ["scenario.json"]


@pytest.mark.parametrize("name", NAMES)
def test_a_failed_write_leaves_the_old_file(machine, tape, log, name):
    def allow_only_small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    export(machine, log, "-o", name)
    before = contents(machine)
    machine.env["PYTHONDONTWRITEBYTECODE"] = "1"
    result = machine.gputape("export", tape, "-o", name, preexec_fn=allow_only_small_files)
    assert result.returncode == 1 and f"cannot write {name}" in result.stderr, result.stderr
    assert "too large" in result.stderr
    assert contents(machine) == before


def test_ctrl_c_leaves_the_old_file_and_no_other(machine, tape, log):
    export(machine, log, "-o", "a.h5")
    # The helper waits in this module, and so the export is surely under way.
    stalling = "import time\nopen('tmp/stalled', 'w')\ntime.sleep(60)"
    (machine.folder / "tmp/h5py.py").write_text(stalling)
    machine.env["PYTHONPATH"] = str(machine.folder / "tmp")
    before = contents(machine)
    process = machine.spawn(GPUTAPE, "export", tape, "-o", "a.h5", stderr=subprocess.DEVNULL)
    until((machine.folder / "tmp/stalled").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == -signal.SIGINT
    assert contents(machine) == before
