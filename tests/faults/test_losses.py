"""Floods of marks, and a job that does away with its own tape."""

import re
import signal
import subprocess

import pytest
from machine import until
from recorded_job import RecordedJob, troubles
from tape_reader import read_tape


def test_a_flood_on_a_stalled_disk_costs_no_reading_and_no_mark_uncounted(machine, host_switch):
    job = RecordedJob(machine, "run").await_first_sample()
    host_switch("disk-stalled").on("/")
    # Each burst nearly fills a ring, and with these names they soon fill the queue for the disk.
    bursts, spans = 7, 6000
    for burst in range(bursts):
        job.do(f"for i in range({spans}):\n with gputape.span(f'{burst}{{i:0250}}'): last = i")
        job.do("with gputape.span('look') as look: pass")
        job.do("look.summary()")
    job.hold(900)
    job.hold(77)
    assert job.so_far() is None
    host_switch("disk-stalled").off()
    summary = job.finish()

    job.assert_true_peak(summary)
    assert job.was_warned("disk does not keep up")
    on_tape = sum(len(batch["marks"]) for batch in read_tape(machine.folder / job.tape).marks)
    assert summary["steps"]["dropped"] > 0
    assert on_tape + summary["steps"]["dropped"] == 2 * (bursts * (spans + 1) + 1)
    assert len(summary["spans"]) <= 1002
    assert 'count together as "(other spans)"' in job.report_text()
    gate = machine.gputape("check", job.tape, "--max", "spans.look.duration_s=1h")
    assert "among the first 1000 names" in " ".join(gate.stdout.split())


@pytest.mark.parametrize(
    "deed",
    [
        "rm -rf out; mkdir out",
        ": > out/run.tape",
        "yes mine | head -c 99999 > out/run.tape",
        "echo mine > out/new; mv out/new out/run.tape",
    ],
)
def test_a_job_that_destroys_its_tape_has_it_moved_whole(machine, start, deed):
    job = start(tape="out/run.tape")
    job.hold(900)
    job.mark_steps(3)
    until(job.so_far)
    job.recorder.suspend()
    subprocess.run(deed, shell=True, cwd=machine.folder, check=True)
    left = {path: path.read_bytes() for path in (machine.folder / "out").iterdir()}
    job.recorder.resume()
    job.hold(77)
    job.end()

    (warning,) = job.warnings
    assert warning.endswith(" instead")
    summary = job.summary(warning.split()[-2])
    job.assert_true_peak(summary)
    assert (summary["steps"]["count"], troubles(summary)) == (3, [])
    assert {path: path.read_bytes() for path in (machine.folder / "out").iterdir()} == left


def test_what_a_late_truncation_destroys_is_reported(machine):
    job = RecordedJob(machine, "run").await_first_sample()
    job.do("for i in range(3000):\n with gputape.span(f'{i:0250}'): pass")
    until(job.so_far)
    (machine.folder / job.tape).write_bytes(b"")
    job.hold(900)
    job.end()
    (warning,) = job.warnings
    assert "may have destroyed all but its beginning" in warning
    summary = job.summary(warning.split()[-2])
    job.assert_true_peak(summary)
    assert troubles(summary) == ["damaged"]


@pytest.mark.parametrize("place", [["out/machine.tape"], ["out", "--keep", "1h"]])
def test_record_outlives_the_removal_of_its_folder(machine, place):
    record = machine.spawn(machine.executable, "record", "-o", *place)
    (tape,) = until(lambda: [t for t in machine.folder.glob("out/*.tape") if t.stat().st_size])
    header = until(lambda: tape.stat().st_size > 4000 and read_tape(tape).header)
    subprocess.run(["rm", "-r", "out"], cwd=machine.folder, check=True)
    record.send_signal(signal.SIGTERM)
    stderr = record.communicate(timeout=60)[1]
    (warning,) = [line for line in stderr.splitlines() if "was removed" in line]
    moved = machine.folder / warning.split()[-2]
    assert read_tape(moved).header == header
    assert machine.report(moved)["complete"]


def test_record_says_how_much_of_its_history_a_full_disk_cost(machine, host_switch):
    host_switch("disk-full").on("/")
    record = machine.spawn(machine.executable, "record", "-o", "out", "--keep", "1m")
    until(lambda: len(list(machine.folder.glob("out/*.tape"))) > 1)
    host_switch("disk-full").off()
    until(lambda: any(tape.stat().st_size for tape in machine.folder.glob("out/*.tape")))
    record.send_signal(signal.SIGTERM)
    stderr = record.communicate(timeout=60)[1]
    assert re.search(r"written again, but it lacks [\d,]+ bytes", stderr)
