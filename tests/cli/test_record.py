"""`gputape record`: the whole machine, and its rolling history."""

import os
import shutil
import signal
import time

import pytest
from machine import GPUTAPE, JOB, until

BUSY = {"model": "h100", "neighbours": [{"timeline": [{"at_s": 0, "memory_mib": 900, "busy": 1}]}]}


def segments(machine):
    return sorted((machine.folder / "history").glob("*-keep*.tape"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_it_can_be_read_meanwhile_and_a_signal_ends_it_whole(machine, number):
    recording = machine.spawn(GPUTAPE, "record", "-o", "run.tape")
    until(lambda: machine.recorded_s() > 0)
    assert not machine.report("run.tape")["complete"]
    recording.send_signal(number)
    assert recording.wait() == 0
    summary = machine.report("run.tape")
    assert summary["complete"]
    assert summary["jobs"] == []
    assert "gputape report run.tape" in recording.stderr.read()


def test_it_sees_any_process_memory(machine):
    job = machine.spawn(*JOB, "hold=4096", "print=held", "sleep=60")
    job.stdout.readline()
    assert machine.gputape("record", "--duration", "300ms").returncode == 0
    assert machine.report()["gpus"][0]["metrics"]["memory_used_mib"]["max"] >= 4096


@pytest.mark.parametrize("duration", ["1ms", "300ms"])
def test_it_says_where_it_records_and_where_an_older_tape_went(machine, duration):
    def lines():
        result = machine.gputape("record", "--duration", duration, "-o", "a.tape")
        return [line.removeprefix("gputape: ").split(";")[0] for line in result.stderr.splitlines()]

    assert lines() == ["recording to a.tape", "stopped"]
    older = (machine.folder / "a.tape").read_bytes()
    assert lines() == ["the older a.tape is kept as a.1.tape", "recording to a.tape", "stopped"]
    assert (machine.folder / "a.1.tape").read_bytes() == older


def test_segments_cover_all_the_time_once(machine):
    machine.script(gpus=[BUSY])
    recording = machine.spawn(GPUTAPE, "record", "--keep", "30s", "-o", "history")
    until(lambda: len(segments(machine)) >= 3)
    recording.terminate()
    assert recording.wait() == 0
    summary = machine.report("history")
    (gpu,) = summary["gpus"]
    assert summary["complete"]
    assert summary["events"] == []
    covered_s = gpu["metrics"]["power_w"]["covered_s"]
    assert covered_s <= summary["duration_s"]
    assert covered_s == pytest.approx(summary["duration_s"], abs=0.8)
    assert gpu["energy_j"] == pytest.approx(gpu["metrics"]["power_w"]["mean"] * covered_s, rel=0.2)
    alone = machine.report(str(segments(machine)[1]))
    assert alone["simulated"]
    assert alone["gpus"][0]["uuid"] == gpu["uuid"]


def test_it_deletes_only_its_own_expired_segments(machine):
    history = machine.folder / "history"
    machine.gputape("record", "--duration", "1ms", "-o", "machine.tape")
    machine.record("-o", "job.tape", "true")
    history.mkdir()
    kept = {
        "20200101-000000-keep2s-aaaaaa.tape": "job.tape",
        "20200101-000000-keep2s-bbbbbb.tape": "scenario.json",
        "20200101-000000-keep9000s-cccccc.tape": "machine.tape",
        "20200101-000000-keep2s-dddddd-precious.tape": "machine.tape",
        "20200101-000000-machine-eeeeee.tape": "machine.tape",
    }
    left_by_earlier = "20200101-000000-keep60s-ffffff.tape"
    for name, source in {**kept, left_by_earlier: "machine.tape"}.items():
        shutil.copy(machine.folder / source, history / name)
        os.utime(history / name, (time.time() - 3600,) * 2)

    machine.spawn(GPUTAPE, "record", "--keep", "2s", "-o", "history/")
    first = until(lambda: [path for path in segments(machine) if path.name > "2021"])[0]
    until(lambda: not first.exists())
    assert {path.name for path in history.glob("2020*")} == set(kept)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--keep", "1h", "-o", "one.tape"], 2, "-o takes a folder"),
        (["--keep", "1s"], 2, "at least 2s"),
        (["--keep", "24"], 2, "with its unit"),
        (["-o", "scenario.json"], 1, "is not a tape"),
        (["-o", "scenario.json/below/"], 1, "cannot write in"),
        (["--gpus", "7"], 1, "7"),
    ],
)
def test_what_cannot_work_is_refused(machine, arguments, code, words):
    result = machine.gputape("record", *arguments)
    assert result.returncode == code
    assert words in result.stderr


def test_without_a_driver_it_fails_and_leaves_no_tape(machine):
    machine.script(init="no_driver")
    result = machine.gputape("record")
    assert result.returncode == 1
    assert "no GPU figures" in result.stderr
    assert list(machine.folder.glob("gputape-runs/*")) == []
