"""`import` of gputape's own exports, and from a pipe that stays open."""

import gzip
import json
import os
import pty
import signal
import subprocess

import pytest
from machine import GPUTAPE, JOB, REPO, own_group_with_default_signals, until

HEADER = "timestamp, index, utilization.gpu [%], power.draw [W]\n"


def ticks(first, count, gpus=2):
    return "".join(
        f"2026/01/05 09:30:{second:02}.00{gpu}, {gpu}, {10 * gpu} %, 100.00 W\n"
        for second in range(first, first + count)
        for gpu in range(gpus)
    )


@pytest.fixture
def piped(machine):
    started = []

    def start(*options, stderr=subprocess.PIPE):
        process = subprocess.Popen(
            [GPUTAPE, "import", "-", "-o", "live.tape", *options],
            env=machine.env,
            cwd=machine.folder,
            stdin=subprocess.PIPE,
            stderr=stderr,
            bufsize=0,
            preexec_fn=own_group_with_default_signals,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


def counts(machine):
    result = machine.gputape("report", "--json", "-", "live.tape")
    gpus = json.loads(result.stdout)["gpus"] if result.returncode == 0 else []
    return [gpu["metrics"].get("power_w", {}).get("count") for gpu in gpus]


def test_the_tape_grows_while_the_pipe_is_open(machine, piped):
    process = piped()
    process.stdin.write((HEADER + ticks(0, 3)).encode())
    until(lambda: counts(machine) == [3, 3])
    assert not machine.report("live.tape")["complete"]
    # Half a row is waited for, and not taken as cut short.
    more = ticks(3, 2).encode()
    process.stdin.write(more[:-7])
    until(lambda: counts(machine) == [5, 4])
    process.stdin.write(more[-7:])
    process.stdin.close()
    assert process.wait() == 0
    summary = machine.report("live.tape")
    assert (summary["complete"], summary["events"]) == (True, [])
    assert summary["total"]["energy_j"] == 800


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_pipe_leaves_a_finished_tape(machine, piped, number):
    process = piped()
    process.stdin.write((HEADER + "No devices were found\n" + ticks(0, 3)).encode())
    until(lambda: counts(machine) == [3, 3])
    process.send_signal(number)
    assert process.wait() == -number
    assert b"wrote 6 rows of 2 GPUs" in process.stderr.read()
    summary = machine.report("live.tape")
    assert summary["complete"]
    assert "No devices were found" in summary["events"][0]["message"]


def test_progress_is_shown_on_a_terminal_and_erased(piped):
    screen, terminal = pty.openpty()
    process = piped(stderr=terminal)
    os.close(terminal)
    process.stdin.write((HEADER + ticks(0, 3)).encode())
    shown = b""
    while b"rows read: 6" not in shown:
        shown += os.read(screen, 4096)
    process.stdin.close()
    while b"wrote" not in shown:
        shown += os.read(screen, 4096)
    assert b"\r\x1b[Kgputape: wrote" in shown
    assert process.wait() == 0
    os.close(screen)


def test_a_failure_late_in_a_log_keeps_the_rows_before_it(machine):
    rows = "".join(f"{1767571200 + second}, 0, 5, 100\n" for second in range(5000))
    (machine.folder / "a.csv").write_text(HEADER + rows + "x" * (2 << 20))
    result = machine.gputape("import", "a.csv", "-o", "live.tape")
    assert result.returncode == 1
    assert "line 5002 is longer" in result.stderr
    assert "The rows before that are in" in result.stderr
    assert counts(machine) == [5000]


def readings(summary):
    return [
        {
            name: (figures["count"], figures["min"], figures["max"])
            for name, figures in gpu["metrics"].items()
            if not name.startswith("job_")
        }
        for gpu in summary["gpus"]
    ]


def test_exports_read_back(machine):
    machine.script(gpus=[{"model": "h100", "count": 2}])
    options = ["--csv", "a.csv", "--csv_loc", "memory.csv", "--show_plot", "false"]
    recorded = machine.record(*options, *JOB, "hold=3000", "busy=1", "sleep=0.5")
    assert machine.gputape("export", "-o", "a.jsonl").returncode == 0
    lines = (machine.folder / "a.jsonl").read_bytes()
    (machine.folder / "a.jsonl.gz").write_bytes(gzip.compress(lines))
    from_csv, from_json = machine.report("a.csv"), machine.report("a.jsonl.gz")
    assert from_json["gpus"] == from_csv["gpus"]
    # A busy machine can leave a gap.
    assert [event for event in from_json["events"] if "gap" not in event["message"]] == []
    assert from_json["simulated"]
    assert readings(from_json) == readings(recorded)
    memory = [{"memory_used_mib": gpu["memory_used_mib"]} for gpu in readings(recorded)]
    assert readings(machine.report("memory.csv")) == memory


def test_mig_instances_read_back_with_their_boards_energy_once(machine):
    machine.script(gpus=[{"model": "h100", "count": 2, "mig": [{"memory_total_mib": 9984}] * 3}])
    recorded = machine.record("--gpus", "all", "--csv", "a.csv", *JOB, "sleep=0.5")
    assert len(recorded["gpus"]) == 6
    boards_j = [
        max(gpu["energy_j"] for gpu in recorded["gpus"] if gpu["index"] == i) for i in (0, 1)
    ]
    assert machine.report("a.csv")["total"]["energy_j"] == pytest.approx(sum(boards_j))


def test_the_hosts_of_a_log_survive_an_export(machine):
    rows = (
        f"{host}, {1767571200 + second}, 0, 5, {watts}\n"
        for second in range(3)
        for host, watts in (("n1", 100), ("n2", 300))
    )
    (machine.folder / "hosts.csv").write_text("host, " + HEADER + "".join(rows))
    assert "several hosts" in machine.gputape("export", "hosts.csv", "-o", "a.csv").stderr
    gpus = machine.report("a.csv")["gpus"]
    assert [(gpu["host"], gpu["energy_j"]) for gpu in gpus] == [("n1", 200), ("n2", 600)]
    assert "n2/0" in machine.gputape("report", "a.csv").stdout


def test_an_export_without_dates_keeps_its_times(machine):
    log = "1, 50 W\n2, 70 W\n3, 90 W\n"
    options = ["--columns", "utilization.gpu,power.draw", "--interval", "2s", "--csv", "a.csv"]
    assert machine.gputape("report", "-", *options, input=log).returncode == 0
    summary = machine.report("a.csv")
    assert (summary["started_at"], summary["total"]["energy_j"]) == (None, 320)


def test_a_tape_is_not_imported(machine):
    result = machine.gputape("import", REPO / "tests/golden/complete.tape", "-o", "a.tape")
    assert (result.returncode, "is a tape already; give" in result.stderr) == (1, True)
    packed = gzip.compress((REPO / "tests/golden/complete.tape").read_bytes())
    (machine.folder / "a.gz").write_bytes(packed)
    assert "gunzip" in machine.gputape("import", "a.gz", "-o", "a.tape").stderr


@pytest.mark.parametrize(("name", "cause"), [("a.parquet", "Parquet"), ("a.h5", "HDF5")])
def test_binary_exports_are_refused_with_a_cure(machine, name, cause):
    exported = machine.gputape("export", REPO / "tests/golden/complete.tape", "-o", name)
    assert exported.returncode == 0, exported.stderr
    result = machine.gputape("report", name)
    assert result.returncode == 1
    assert cause in result.stderr and "use the tape that it came from" in result.stderr


def test_impossible_power_counts_toward_no_mean_and_no_energy(machine):
    rows = "".join(
        f"2026/01/05 09:30:{second:02}.000, {752 if second == 5 else 55}, 60\n"
        for second in range(13)
    )
    (machine.folder / "laptop.csv").write_text("timestamp, power.draw, power.limit\n" + rows)
    (gpu,) = machine.report("laptop.csv")["gpus"]
    assert gpu["metrics"]["power_w"]["mean"] == 55
    assert gpu["energy_j"] == 660
