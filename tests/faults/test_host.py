"""A stepped clock, suspension, Ctrl-C and closed streams."""

import os
import signal
import subprocess
import time
from datetime import datetime

import psutil
import pytest
from machine import is_gone, own_group_with_default_signals, until
from recorded_job import troubles

DAY_S = 86_400


def test_a_wall_clock_stepped_back_and_forth_changes_no_figure(start, host_switch):
    began_at, began_s = time.time(), time.monotonic()
    job = start()
    job.hold(500)
    for step_s, pct in [(-DAY_S, 80), (DAY_S, 40)]:
        job.do("gputape.step_begin()")
        host_switch("clock-step").on(step_s)
        assert job.do("__import__('time').time()") == pytest.approx(time.time() + step_s, abs=600)
        job.work(pct)
        until(lambda pct=pct: abs((job.reading("job_utilization_pct") or 0) - pct) < 20)
        job.do("gputape.step_end()")
    summary = job.finish()
    took_s = time.monotonic() - began_s
    started_at = datetime.fromisoformat(summary["started_at"].replace("Z", "+00:00")).timestamp()
    assert began_at - 1 <= started_at <= began_at + took_s
    assert summary["steps"]["count"] == 2
    assert summary["steps"]["duration_ms"]["max"] / 1000 < summary["duration_s"] < took_s
    job.assert_true_energy(summary["gpus"][0])
    assert (troubles(summary), job.warnings) == ([], [])


def test_everything_stopped_and_resumed_leaves_a_gap_and_no_false_stall(start):
    job = start()
    job.work(100)
    for process in job.family:
        process.suspend()
    until(lambda: job.recorder.status() == psutil.STATUS_STOPPED)
    time.sleep(3.6)
    for process in job.family:
        process.resume()
    job.await_event("warning")
    job.hold(500)
    summary = job.finish()
    (gpu,) = summary["gpus"]
    assert troubles(summary) == ["warning"]
    assert job.was_warned("the recorder was suspended")
    assert gpu["metrics"]["power_w"]["covered_s"] < summary["duration_s"] - 3
    job.assert_true_energy(gpu)
    job.assert_true_peak(summary)


def test_a_job_that_is_stopped_and_resumed_is_recorded_meanwhile(machine, start):
    job = start()
    job.hold(500)
    os.killpg(job.process.pid, signal.SIGSTOP)
    until(lambda: job.family[0].status() == psutil.STATUS_STOPPED)
    before_s = until(machine.recorded_s)
    until(lambda: machine.recorded_s() > before_s)
    os.killpg(job.process.pid, signal.SIGCONT)
    summary = job.finish()
    job.assert_true_peak(summary)
    assert (troubles(summary), job.warnings) == ([], [])


def test_a_stopped_recorder_does_not_hold_up_the_exit(start):
    job = start()
    job.hold(500)
    job.recorder.suspend()
    job.end()
    assert job.was_warned("does not answer")
    job.recorder.resume()
    job.assert_true_peak(job.summary())


@pytest.mark.parametrize("driver", ["sound", "hung"])
def test_ctrl_c_that_reaches_the_recorder_too_ends_the_job_and_keeps_the_tape(
    machine, start, switch, driver
):
    machine.script(gpus=[{"model": "h100", "count": 2}], faults=[switch.fault("hang")])
    job = start()
    job.hold(500)
    if driver == "hung":
        switch.on()
        job.await_reading("power_w", None)
    job.recorder.send_signal(signal.SIGINT)
    os.killpg(job.process.pid, signal.SIGINT)
    _, stderr = job.process.communicate(timeout=60)
    assert job.process.returncode == -signal.SIGINT
    assert stderr.count("KeyboardInterrupt") == 1
    until(lambda: is_gone(job.recorder))
    summary = machine.report("run.tape")
    assert (summary["complete"], summary["total"]["job_memory_peak_mib"]) == (True, 500)


@pytest.mark.parametrize("closed", [[1], [2], [0, 1, 2]], ids=["stdout", "stderr", "all"])
def test_closed_streams_stay_closed_and_no_warning_lands_in_a_file(machine, start, switch, closed):
    def close_streams():
        own_group_with_default_signals()
        for descriptor in closed:
            os.close(descriptor)

    machine.script(faults=[switch.fault("lost")])
    first = "files = [open(f'data{n}', 'w') for n in range(3)]"
    job = start(preexec_fn=close_streams, first=first, stdout=subprocess.DEVNULL)
    assert set(closed) <= set(job.do("[file.fileno() for file in files]"))
    job.hold(500)
    switch.on()
    job.await_event("gpu_lost")
    summary = job.finish()
    job.assert_true_peak(summary)
    assert [path.read_text() for path in machine.folder.glob("data?")] == [""] * 3
    assert job.was_warned("GPU 0") == (2 not in closed)


@pytest.mark.parametrize("stream", ["a pipe with no reader", "a full device"])
def test_a_warning_that_cannot_be_written_does_not_end_the_job(machine, launch, stream):
    machine.script(init="no_driver")
    if stream == "a full device":
        stderr = os.open("/dev/full", os.O_WRONLY)
    else:
        reader, stderr = os.pipe()
        os.close(reader)
    # As in a job that is not Python's.
    job = launch(
        stderr=stderr, first="import signal; signal.signal(signal.SIGPIPE, signal.SIG_DFL)"
    )
    os.close(stderr)
    job.await_event("no_driver")
    assert job.do("list(signal.pthread_sigmask(signal.SIG_BLOCK, []))") == []
    job.finish()
