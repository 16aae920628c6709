"""`report`, `import` and the files that they and `run` write."""

import csv
import json
import random
import re

import pytest
from machine import JOB, REPO, event_kinds

LOG = """timestamp, index, name, utilization.gpu [%], memory.used [MiB], power.draw [W]
2026/01/05 09:30:00.000, 0, Tesla T4, 0 %, 10 MiB, 20.00 W
2026/01/05 09:30:01.000, 0, Tesla T4, 50 %, 900 MiB, 40.00 W
2026/01/05 09:30:02.000, 0, Tesla T4, [Not Supported], 500 MiB, 60.00 W
2026/01/05 09:30:03.000, 0, Tesla T4, 80 %, 500 MiB, 80.00 W
"""
STEPS = ["hold=3000", "busy=1", "sleep=1", "hold=1000", "busy=0", "sleep=1.2"]


@pytest.fixture
def log(machine):
    (machine.folder / "gpu.csv").write_text(LOG)
    return "gpu.csv"


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_a_time_zone_may_be_west_of_greenwich(machine, log):
    assert machine.report(log, "--timezone", "-05:00")["started_at"] == "2026-01-05T14:30:00.000Z"


def test_a_log_is_reported_like_its_tape(machine, log):
    summary = machine.report(log, "--timezone", "UTC")
    assert (summary["source"], summary["started_at"]) == ("import", "2026-01-05T09:30:00.000Z")
    (gpu,) = summary["gpus"]
    assert (gpu["energy_j"], gpu["energy_method"]) == (180, "power")
    assert gpu["metrics"]["utilization_pct"]["count"] == 3
    assert (gpu["job_memory_peak_mib"], gpu["missing"]["fan_pct"]) == (None, "not in the log")
    assert (
        machine.gputape("import", "-", "-o", "a.tape", "--timezone=UTC", input=LOG).returncode == 0
    )
    assert machine.report("a.tape")["gpus"] == summary["gpus"]


def test_a_refused_log_leaves_no_tape(machine):
    result = machine.gputape("import", "-", "-o", "a.tape", input="No devices were found\n")
    assert result.returncode == 1
    assert "No devices were found" in result.stderr
    assert not (machine.folder / "a.tape").exists()


def test_a_log_from_a_real_gpu(machine):
    path = REPO.parent / "shared/logs/a5000-10ms-nounits.csv"
    if not path.exists():
        pytest.skip("the real logs are not beside this checkout")
    with path.open() as file:
        rows = list(csv.DictReader(file, skipinitialspace=True))
    power = [float(row["power.draw.instant [W]"]) for row in rows]
    (gpu,) = machine.report(str(path))["gpus"]
    assert gpu["metrics"]["power_w"]["max"] == max(power)
    assert gpu["metrics"]["power_w"]["mean"] == pytest.approx(sum(power) / len(power), rel=0.02)


def test_time_ranges(machine, log):
    assert machine.report(log, "--from", "1s", "--to", "2s")["total"]["energy_j"] == 60
    last = machine.report(log, "--last", "500ms")
    assert (last["duration_s"], last["total"]["energy_j"]) == (0.5, 40)
    assert machine.report(log, "--last", "1h")["duration_s"] == 3
    assert "past the end" in machine.gputape("report", log, "--from", "9s").stderr
    assert machine.gputape("report", log, "--from", "2s", "--to", "1s").returncode == 2


def test_csv_has_a_row_a_tick_and_reads_back(machine):
    machine.script(gpus=[{"model": "h100", "count": 2}])
    summary = machine.record("--csv", "deep/er/run.csv", *JOB, *STEPS)
    rows = rows_of(machine.folder / "deep/er/run.csv")
    power = [float(row["power_w"]) for row in rows if row["index"] == "0" and row["power_w"]]
    assert len(power) == summary["gpus"][0]["metrics"]["power_w"]["count"]
    assert len(rows) < 3 * len(power)
    assert {row["fan_pct"] for row in rows} == {""}
    again = machine.report("deep/er/run.csv")
    assert again["simulated"]
    # A busy machine can leave a gap.
    assert [event for event in again["events"] if "gap" not in event["message"]] == []
    for before, after in zip(summary["gpus"], again["gpus"]):
        assert (after["uuid"], after["energy_j"]) == (before["uuid"], before["energy_j"])
        assert (
            after["metrics"]["memory_used_mib"]["max"]
            == before["metrics"]["memory_used_mib"]["max"]
        )


@pytest.mark.parametrize(
    ("name", "begins"),
    [("a.png", b"\x89PNG"), ("a.JPG", b"\xff\xd8"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")],
)
def test_plot_formats(machine, log, name, begins):
    result = machine.gputape("report", log, "--plot", name)
    assert result.returncode == 0, result.stderr
    assert (machine.folder / name).read_bytes().startswith(begins)


def test_a_plot_can_lack_any_metric(machine):
    log = "timestamp, temperature.gpu\n2026/01/05 09:30:00.000, 40\n"
    assert machine.gputape("report", "-", "--plot", "a.svg", input=log).returncode == 0
    assert "not measured" in (machine.folder / "a.svg").read_text()


def test_the_memory_log_options(machine):
    machine.script(gpus=[{"model": "h100", "count": 2, "base_used_mib": 7}])
    options = ["--csv_loc", "out/m.csv", "--plot_loc", "plots/m.jpg", "--show_plot", "False"]
    machine.record(*options, *JOB, *STEPS)
    lines = (machine.folder / "out/m.csv").read_text().splitlines()
    assert lines[0] == "time,device_id,GPU_memory_usage"
    assert all(re.fullmatch(r"\d\d:\d\d:\d\d\.\d{6},[01],\d+\.0", line) for line in lines[1:])
    assert json.loads((machine.folder / "out/max.json").read_text()) == {"0": 3000.0, "1": 0.0}
    assert (machine.folder / "plots/m.jpg").read_bytes().startswith(b"\xff\xd8")


def test_ranks_get_their_own_tapes_and_merge_without_double_counting(machine):
    wrappers = []
    for rank in (0, 1):
        machine.env.update(RANK=str(rank), WORLD_SIZE="2")
        options = ["-o", "runs/a.tape", "--json", "a.json"]
        wrappers.append(machine.start(*options, *JOB, "hold=500", "print=up", "sleep=2"))
    assert [wrapper.wait() for wrapper in wrappers] == [0, 0]
    assert {path.name for path in machine.folder.glob("a.*")} == {"a.rank0.json", "a.rank1.json"}
    summary = machine.report("runs", "runs/a.rank1.tape")
    assert [job["rank"] for job in summary["jobs"]] == [0, 1]
    (gpu,) = summary["gpus"]
    assert gpu["job_memory_peak_mib"] == 1000
    idle_j = gpu["metrics"]["power_w"]["mean"] * summary["duration_s"]
    assert summary["total"]["energy_j"] == pytest.approx(idle_j, rel=0.15)


def test_the_title_leaves_out_the_programs_folder(machine):
    assert machine.record("/bin/sh", "-c", "true")["jobs"][0]["command"][0] == "/bin/sh"
    assert machine.gputape("report").stdout.startswith("gputape: sh -c true")


def test_with_no_argument_the_newest_tape_is_read(machine):
    assert "gputape run" in machine.gputape("report").stderr
    machine.env["GPUTAPE_DIR"] = "elsewhere"
    machine.record("echo", "old")
    machine.record("sleep", "0.05")
    assert machine.report()["jobs"][0]["command"][0] == "sleep"
    assert len(list((machine.folder / "elsewhere").iterdir())) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"SQLite format 3\0" + bytes(range(256)) * 9, "not a gputape tape"),
        (b"\x89GPUTAPE\x09\0\0\0", "upgrade"),
    ],
)
def test_what_is_no_tape_gets_a_clear_message(machine, content, cause):
    if content is not None:
        (machine.folder / "a.tape").write_bytes(content)
    result = machine.gputape("report", "a.tape")
    assert (result.returncode, result.stdout) == (1, "")
    assert "a.tape" in result.stderr
    assert cause in result.stderr


def test_a_damaged_tape_gives_its_sound_part(machine):
    whole = machine.record("-o", "a.tape", *JOB, *STEPS)["gpus"][0]["metrics"]["power_w"]
    tape = (machine.folder / "a.tape").read_bytes()
    chance = random.Random(1)
    reported = 0
    for _ in range(60):
        damaged = bytearray(tape)
        damaged[chance.randrange(len(tape))] ^= 0x55
        (machine.folder / "b.tape").write_bytes(damaged)
        result = machine.gputape("report", "b.tape", "--json", "b.json", "--csv", "b.csv")
        assert result.returncode == 0 or "upgrade" in result.stderr, result.stderr
        summary = json.loads((machine.folder / "b.json").read_text())
        reported += "damaged" in event_kinds(summary)
        assert summary["gpus"][0]["metrics"]["power_w"]["max"] <= whole["max"]
    assert reported > 50


@pytest.mark.parametrize("name", ["complete", "cut-off", "later-release"])
def test_golden_tapes_are_reported(machine, name):
    summary = machine.report(str(REPO / f"tests/golden/{name}.tape"))
    assert summary["gpus"]
    assert summary["complete"] == (name != "cut-off")


def test_one_damaged_byte_does_not_make_simulated_gpus_real(machine):
    machine.record("-o", "run.tape", "true")
    tape = machine.folder / "run.tape"
    tape.write_bytes(tape.read_bytes().replace(b"simulated", b"Simulated", 1))
    summary = machine.report("run.tape")
    assert (summary["simulated"], summary["events"][0]["kind"]) == (True, "damaged")
