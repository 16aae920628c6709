"""Whatever fails, the job is unharmed, the rest is recorded, and the user is told."""

import json
import os
import resource
import shlex
import signal

import pytest
from machine import GPUTAPE, JOB, event_kinds, is_gone, until

TWO_GPUS = [{"model": "h100", "count": 2}]
WAITING_JOB = ["-o", "run.tape", *JOB, "hold=2000", "busy=1", "print=ready", "sleep=100"]


def warnings(stderr):
    return [line for line in stderr.splitlines() if line.startswith("gputape: ")]


@pytest.mark.parametrize(
    ("init", "cause"),
    [
        ("no_driver", "not loaded"),
        ("stub", "stub"),
        ("version_mismatch", "version mismatch"),
        ("crash", "crashed"),
        ("hang", "had not answered"),
        (None, "GPUTAPE_NVML_LIBRARY"),
    ],
)
def test_without_a_driver_the_job_runs_and_one_line_says_why(machine, init, cause):
    if init:
        machine.script(init=init)
    else:
        machine.env["GPUTAPE_NVML_LIBRARY"] = "/nonexistent/libnvidia-ml.so.1"
    result = machine.gputape("run", "sh", "-c", "echo out; exit 7")
    assert (result.returncode, result.stdout) == (7, "out\n")
    assert result.stderr.count("no GPU figures") == 1
    assert cause in result.stderr
    summary = machine.report()
    assert (summary["source"], summary["gpus"]) == ("none", [])
    assert event_kinds(summary) == ["no_driver"]
    assert summary["total"]["energy_j"] is None
    assert summary["jobs"][0]["rss_peak_mib"] > 0


def test_a_driver_that_starts_late_is_still_recorded(machine):
    machine.script(init_delay_s=1.5)
    summary = machine.record(*JOB, "hold=500", "sleep=2")
    assert summary["gpus"][0]["job_memory_peak_mib"] == 500
    assert "lack the first" in summary["events"][0]["message"]


@pytest.mark.parametrize(
    ("neighbours", "peak"),
    [([], (30000, "device_delta")), ([{"timeline": [{"memory_mib": 9}]}], (None, None))],
)
def test_a_peak_that_the_process_list_missed_is_not_passed_over(machine, neighbours, peak):
    fault = {"kind": "error", "code": 999, "call": "ComputeRunning", "at_s": 1}
    machine.script(gpus=[{"model": "h100", "neighbours": neighbours}], faults=[fault])
    (gpu,) = machine.record(*JOB, "hold=1000", "sleep=1.2", "hold=30000", "sleep=0.6")["gpus"]
    assert (gpu["job_memory_peak_mib"], gpu["job_memory_method"]) == peak


@pytest.mark.parametrize("at_s", [0, 1])
@pytest.mark.parametrize(("kind", "event"), [("lost", "gpu_lost"), ("hang", "driver_stall")])
def test_the_other_gpu_is_still_recorded(machine, kind, event, at_s):
    machine.script(gpus=TWO_GPUS, faults=[{"gpu": 0, "kind": kind, "at_s": at_s}])
    summary = machine.record(*JOB, "gpu=1", "sleep=3.5", "hold=800", "sleep=0.6")
    # A hang at the very start also makes the first readings late, which is a warning.
    (fault,) = (each for each in summary["events"] if each["kind"] != "warning")
    assert fault["kind"] == event
    assert summary["complete"]
    assert summary["gpus"][1]["job_memory_peak_mib"] == 800
    assert "GPU 0" in fault["message"]
    assert fault["message"] in machine.stderr


def test_a_stall_that_passes_leaves_a_gap_but_loses_no_energy(machine):
    machine.script(faults=[{"kind": "hang", "gpu": 0, "at_s": 1, "until_s": 3.5}])
    summary = machine.record(*JOB, "busy=1", "sleep=5")
    (gpu,) = summary["gpus"]
    assert event_kinds(summary) == ["driver_stall", "recovered"]
    assert gpu["metrics"]["power_w"]["covered_s"] < summary["duration_s"] - 2
    assert gpu["energy_j"] == pytest.approx(machine.truth()[0]["energy_j"], rel=0.1)


@pytest.mark.parametrize("kind", ["counter_reset", "counter_glitch"])
def test_a_jump_of_the_energy_counter_is_not_energy(machine, kind):
    machine.script(faults=[{"kind": kind, "at_s": 1}])
    summary = machine.record("sleep", "3")
    (gpu,) = summary["gpus"]
    idle_j = gpu["metrics"]["power_w"]["mean"] * summary["duration_s"]
    assert gpu["energy_j"] == pytest.approx(idle_j, rel=0.1)
    assert event_kinds(summary) == (["counter_reset"] if kind == "counter_reset" else [])


def test_each_metric_fails_by_itself(machine):
    faults = [
        {"kind": "value", "metric": "temperature", "value": 65535},
        {"kind": "error", "call": "ClockInfo", "code": 4},
        {"kind": "error", "call": "UtilizationRates", "code": 999, "until_s": 0.5},
        {"kind": "throttle", "reasons": ["sw_power_cap"]},
        {"kind": "xid", "xid": 48, "at_s": 1},
    ]
    machine.script(faults=faults)
    summary = machine.record(*JOB, "busy=1", "sleep=2")
    (gpu,) = summary["gpus"]
    assert "impossible" in gpu["missing"]["temperature_c"]
    assert gpu["rejected"]["temperature_c"] >= 2
    assert gpu["missing"]["sm_clock_mhz"] == "no permission"
    assert gpu["metrics"]["utilization_pct"]["max"] == 100
    assert gpu["metrics"]["power_throttled_pct"]["mean"] == 100
    assert gpu["metrics"]["thermal_throttled_pct"]["max"] == 0
    assert summary["breakdown"]["throttled"]["time_s"] > 0
    assert "throttled" in machine.stderr
    assert not gpu["metrics"].keys() & gpu["missing"].keys()
    assert [(event["code"], event["gpu_uuid"]) for event in summary["events"]] == [
        (48, gpu["uuid"])
    ]


def test_the_drivers_text_may_be_any_bytes(machine):
    machine.script(gpus=[{"model": "h100", "name_hex": b"=\xf8\x1b[2J$x_{$".hex()}])
    summary = machine.record("--plot", "run.svg", *JOB, "hold=1", "sleep=0.3")
    assert summary["gpus"][0]["name"] == "=\ufffd\x1b[2J$x_{$"
    assert "\x1b" not in machine.stderr + machine.gputape("status").stdout
    assert (machine.folder / "run.svg").exists()
    assert ",'=" in machine.gputape("status", "--csv").stdout


def test_the_job_killed(machine):
    wrapper = machine.start(*WAITING_JOB)
    until(lambda: machine.recorded_s() > 0.5)
    wrapper.job.kill()
    assert wrapper.wait() == -signal.SIGKILL
    until(lambda: is_gone(wrapper.recorder) and is_gone(wrapper.witness))
    summary = machine.report("run.tape", "--last", "60s")
    assert (summary["complete"], summary["jobs"][0]["signal"]) == (True, 9)
    assert summary["total"]["job_memory_peak_mib"] == 2000


def test_the_wrapper_killed_leaves_the_job_running_and_recorded(machine):
    wrapper = machine.start(*WAITING_JOB)
    until(machine.recorded_s)
    wrapper.kill()
    wrapper.wait()
    before_s = machine.recorded_s()
    until(lambda: machine.recorded_s() > before_s + 1.5)
    assert is_gone(wrapper.witness)
    assert not machine.report("run.tape")["complete"]
    wrapper.job.terminate()
    until(lambda: is_gone(wrapper.recorder))
    summary = machine.report("run.tape")
    assert (summary["complete"], summary["jobs"][0]["exit_code"]) == (True, None)
    assert summary["gpus"][0]["metrics"]["job_memory_mib"]["p50"] == 2000


def test_everything_killed_leaves_a_tape_that_shows_the_end(machine):
    wrapper = machine.start(*WAITING_JOB)
    written_s = until(lambda: (length := machine.recorded_s()) > 1.5 and length)
    wrapper.recorder.kill()
    os.killpg(wrapper.pid, signal.SIGKILL)
    wrapper.wait()
    summary = machine.report("run.tape", "--last", "60s")
    assert summary["duration_s"] >= written_s
    assert not summary["complete"]
    assert summary["gpus"][0]["metrics"]["job_memory_mib"]["last"] == 2000
    assert machine.report("run.tape", "--last", "300ms")["total"]["job_memory_peak_mib"] == 2000
    assert summary["jobs"][0]["cpu_s"] is not None
    assert "cut off" in machine.gputape("report", "run.tape").stdout


def test_the_recorder_killed_does_not_touch_the_job(machine):
    wrapper = machine.start("sh", "-c", "echo ready; read line; exit 5")
    wrapper.recorder.kill()
    _, stderr = wrapper.communicate("go\n")
    assert wrapper.returncode == 5
    assert stderr.count("gputape: the recorder was killed") == 1


def test_a_frozen_recorder_does_not_hold_up_the_exit(machine):
    wrapper = machine.start("sh", "-c", "echo ready; read line; exit 5")
    wrapper.recorder.suspend()
    _, stderr = wrapper.communicate("go\n")
    assert wrapper.returncode == 5
    assert "does not answer" in stderr
    wrapper.recorder.resume()
    until(lambda: is_gone(wrapper.recorder))
    assert machine.report()["jobs"][0]["exit_code"] == 5


def test_on_a_full_disk_the_tape_moves_with_one_warning(machine, namespaces):
    run = shlex.join([GPUTAPE, "run", "-q", "-i10ms", "-o", "small/a.tape", "--json", "-", *JOB])
    script = f"mkdir small; mount -t tmpfs -o size=4k none small && {run} hold=77 sleep=3"
    result = machine.call("unshare", "-Urm", "sh", "-c", script)
    (warning,) = warnings(result.stderr)
    assert "No space left on device" in warning
    summary = json.loads(result.stdout)
    assert (summary["complete"], summary["events"]) == (True, [])
    assert summary["total"]["job_memory_peak_mib"] == 77
    assert machine.report(warning.split()[-2]) == summary


def test_with_no_room_anywhere_the_job_goes_on_with_one_warning(machine):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    # The simulator could not make its own file under that limit.
    machine.truth()
    result = machine.gputape("run", "-q", "sh", "-c", "sleep 2.5; exit 4", preexec_fn=small_files)
    assert result.returncode == 4
    (warning,) = warnings(result.stderr)
    assert "the job goes on" in warning
    assert list((machine.folder / "tmp").iterdir()) == []


@pytest.mark.parametrize("place", ["/proc/nowhere/a.tape", "scenario.json", "/dev/null"])
def test_an_unusable_place_falls_back_with_one_warning(machine, place):
    before = (machine.folder / "scenario.json").read_text()
    assert machine.record("-q", "-o", place, "true")["complete"]
    (warning,) = warnings(machine.stderr)
    assert str(machine.folder / "tmp") in warning
    assert (machine.folder / "scenario.json").read_text() == before


def test_no_tape_is_ever_destroyed(machine):
    for word in ("first", "second", "third"):
        machine.record("-o", "a.tape", "echo", word)
    names = ["a.1.tape", "a.2.tape", "a.tape"]
    kept = [machine.report(name)["jobs"][0]["command"][1] for name in names]
    assert kept == ["first", "second", "third"]
    assert "would overwrite" in machine.gputape("run", "-ob", "--csv", "b", "true").stderr
    assert machine.gputape("report", "--json", "a.tape").returncode == 2
    assert machine.report("a.tape")["complete"] and machine.report("b")["complete"]


def test_two_runs_with_one_name_each_report_their_own(machine):
    first = machine.start("-o", "a.tape", "sh", "-c", "echo ready; read line")
    until(lambda: (machine.folder / "a.tape").exists())
    machine.record("-o", "a.tape", "true")
    _, stderr = first.communicate("go\n")
    assert "read line" in stderr
    assert stderr.endswith("a.1.tape\n")


def test_an_output_that_fails_does_not_change_the_exit_code(machine):
    outputs = ["--json", "/proc/x.json", "--plot", "a.bmp", "--csv", "a.csv"]
    result = machine.gputape("run", "-q", *outputs, "true")
    assert (result.returncode, len(warnings(result.stderr))) == (0, 2)
    assert (machine.folder / "a.csv").exists()
