"""A driver that is absent, old, slow, hung or wrong."""

import time

import pytest
from machine import SIM, until
from recorded_job import peak, troubles

NEIGHBOUR = {"timeline": [{"memory_mib": 8000}]}


def h100s(count):
    return [{"model": "h100", "count": count}]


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
def test_a_driver_that_does_not_start_costs_only_the_gpu_figures(machine, launch, init, cause):
    if init:
        machine.script(init=init)
    else:
        machine.env["GPUTAPE_NVML_LIBRARY"] = "/nonexistent/libnvidia-ml.so.1"
    job = launch()
    job.mark_steps(3)
    summary = job.finish()
    assert job.stderr.count("no GPU figures") == 1
    assert job.was_warned(cause)
    assert (summary["source"], summary["gpus"], troubles(summary)) == ("none", [], ["no_driver"])
    assert summary["total"]["energy_j"] is None
    assert summary["steps"]["count"] == 3
    assert summary["jobs"][0]["rss_peak_mib"] > 0


def test_a_driver_that_starts_late_is_recorded_from_then(machine, launch, switch):
    machine.script(faults=[switch.fault("hang", call="Count")])
    switch.on()
    job = launch()
    until(job.so_far)
    time.sleep(0.3)
    switch.off()
    job.hold(500)
    job.assert_true_peak(job.finish())
    assert "the GPU figures lack the first" in job.report_text()


def test_a_driver_that_would_hang_in_shutdown_does_not_hold_up_the_end(machine, start):
    machine.script(faults=[{"kind": "hang", "call": "Shutdown"}])
    job = start()
    job.hold(500)
    summary = job.finish()
    job.assert_true_peak(summary)
    assert (troubles(summary), job.warnings) == ([], [])


@pytest.mark.parametrize("driver", ["legacy", "r535"], ids=["missing symbols", "wider entries"])
def test_an_old_drivers_process_list_gives_the_same_peak(machine, start, driver):
    machine.env["GPUTAPE_NVML_LIBRARY"] = str(SIM / driver / "libnvidia-ml.so.1")
    neighbours = [{"pid": 1, **NEIGHBOUR}, {"pid": 2, **NEIGHBOUR}]
    machine.script(gpus=[{"model": "a100", "neighbours": neighbours}])
    job = start()
    job.hold(120)
    summary = job.finish()
    job.assert_true_peak(summary)
    job.assert_true_energy(summary["gpus"][0])
    assert job.warnings == []


@pytest.mark.parametrize("when", ["from the start", "midway"])
@pytest.mark.parametrize(("kind", "event"), [("lost", "gpu_lost"), ("hang", "driver_stall")])
def test_beside_a_lost_or_hung_gpu_the_other_is_recorded(machine, start, switch, kind, event, when):
    machine.script(gpus=h100s(2), faults=[switch.fault(kind, gpu=0)])
    if when == "from the start":
        switch.on()
    job = start()
    switch.on()
    job.await_event(event)
    job.hold(800, gpu=1)
    summary = job.finish()
    assert troubles(summary) == [event]
    assert job.was_warned("GPU 0")
    job.assert_true_peak(summary, 1)
    job.assert_true_energy(summary["gpus"][1])
    if when == "from the start":
        assert (summary["gpus"][0]["metrics"], summary["gpus"][0]["energy_j"]) == ({}, None)


def test_gpus_that_were_lost_or_hung_are_recorded_when_they_return(machine, start, switch):
    later = machine.folder / "later"
    faults = [switch.fault("lost", gpu=0), switch.fault("hang", gpu=1)]
    machine.script(
        gpus=h100s(3), faults=[*faults, {"kind": "lost", "gpu": 2, "while_file": str(later)}]
    )
    switch.on()
    job = start()
    later.touch()
    job.await_event("gpu_lost", 2)
    switch.off()
    later.unlink()
    for gpu in range(3):
        job.hold(100 + gpu, gpu)
    uuids = [gpu["uuid"] for gpu in machine.truth()]
    assert [job.reading("uuid", gpu) for gpu in range(3)] == uuids
    summary = job.finish()
    assert troubles(summary).count("recovered") == 3
    assert [gpu["uuid"] for gpu in summary["gpus"]] == uuids
    for gpu in range(3):
        job.assert_true_peak(summary, gpu)
        assert "power_w" in summary["gpus"][gpu]["metrics"]
        assert "power_w" not in summary["gpus"][gpu]["missing"]


def test_all_gpus_hanging_at_once_leave_a_gap_but_lose_no_energy(machine, start, switch):
    machine.script(gpus=h100s(2), faults=[switch.fault("hang", gpu=gpu) for gpu in (0, 1)])
    job = start()
    job.work(100)
    switch.on()
    job.await_event("driver_stall", 2)
    assert [job.reading("power_w", gpu) for gpu in (0, 1)] == [None, None]
    job.mark_steps(5)
    switch.off()
    job.await_event("recovered", 2)
    job.hold(300, gpu=1)
    summary = job.finish()
    assert job.was_warned("GPU 0 stopped answering") and job.was_warned("GPU 1 stopped answering")
    assert summary["steps"]["count"] == 5
    job.assert_true_peak(summary, 1)
    for gpu in summary["gpus"]:
        assert gpu["metrics"]["power_w"]["covered_s"] < summary["duration_s"] - 1
        job.assert_true_energy(gpu)


def test_a_driver_that_hangs_for_good_holds_up_neither_steps_nor_the_exit(machine, start, switch):
    machine.script(gpus=h100s(8), faults=[switch.fault("hang")])
    job = start()
    job.hold(400)
    switch.on()
    job.await_reading("power_w", None)
    job.mark_steps(1000)
    summary = job.finish()
    assert set(troubles(summary)) == {"driver_stall"}
    assert any("hang" in warning for warning in job.warnings)
    assert summary["steps"]["count"] == 1000
    job.assert_true_peak(summary)


def test_errors_that_pass_leave_a_gap_and_the_readings_come_back(machine, start, switch):
    machine.script(faults=[switch.fault("error", code=999)])
    job = start()
    job.work(100)
    switch.on()
    job.await_event("warning")
    job.await_reading("power_w", None)
    switch.off()
    job.work(30)
    job.hold(900)
    summary = job.finish()
    (gpu,) = summary["gpus"]
    assert job.was_warned("GPU 0 lacks some readings, as driver calls failed: NVML error 999")
    assert gpu["metrics"]["power_w"]["min"] > 0
    assert gpu["metrics"]["power_w"]["covered_s"] < summary["duration_s"] - 0.5
    job.assert_true_peak(summary)
    job.assert_true_energy(gpu)


def test_each_metric_fails_by_itself(machine, start, switch):
    faults = [
        {"kind": "value", "metric": "temperature", "value": 65535},
        {"kind": "error", "call": "ClockInfo", "code": 4},
        {"kind": "throttle", "reasons": ["sw_power_cap"]},
        switch.fault("xid", xid=48),
    ]
    machine.script(faults=faults)
    job = start()
    job.work(100)
    switch.on()
    job.await_event("xid")
    until(lambda: "throttled" in job.report_text())
    summary = job.finish()
    (gpu,) = summary["gpus"]
    assert "impossible" in gpu["missing"]["temperature_c"]
    assert gpu["rejected"]["temperature_c"] >= 2
    assert gpu["missing"]["sm_clock_mhz"] == "no permission"
    assert gpu["metrics"]["power_throttled_pct"]["mean"] == 100
    assert gpu["metrics"]["thermal_throttled_pct"]["max"] == 0
    assert summary["breakdown"]["throttled"]["time_s"] > 0
    assert not gpu["metrics"].keys() & gpu["missing"].keys()
    (xid,) = (event for event in summary["events"] if event["kind"] == "xid")
    assert (xid["code"], xid["gpu_uuid"]) == (48, gpu["uuid"])
    assert job.was_warned("Xid 48")
    assert "impossible readings" in job.report_text()


@pytest.mark.parametrize("kind", ["counter_reset", "counter_glitch"])
def test_an_energy_counter_that_goes_backwards_is_not_energy(machine, start, switch, kind):
    machine.script(faults=[switch.fault(kind)])
    job = start()
    job.work(100)
    switch.on()
    for pct in (90, 100):
        job.work(pct)
    if kind == "counter_reset":
        job.await_event(kind)
    summary = job.finish()
    job.assert_true_energy(summary["gpus"][0])
    assert summary["gpus"][0]["energy_method"] == "counter"
    assert ("restarted its energy counter" in job.report_text()) == (kind == "counter_reset")


def test_a_sentinel_from_the_driver_is_not_a_reading(machine, start):
    machine.script(faults=[{"kind": "value", "metric": "memory_temperature", "value": 2**31 - 16}])
    job = start()
    (gpu,) = job.finish()["gpus"]
    assert "impossible" in gpu["missing"]["memory_temperature_c"]
    assert "temperature_c" in gpu["metrics"]
    assert "impossible reading" in job.report_text()


@pytest.mark.parametrize(
    ("neighbours", "known"), [([], (30000, "device_delta")), ([NEIGHBOUR], (None, None))]
)
def test_a_peak_that_the_process_list_missed_is_not_passed_over(
    machine, start, switch, neighbours, known
):
    fault = switch.fault("error", code=999, call="ComputeRunning")
    machine.script(gpus=[{"model": "h100", "neighbours": neighbours}], faults=[fault])
    job = start()
    job.hold(1000)
    switch.on()
    job.do("hold(30000)")
    until(lambda: (job.reading("memory_used_mib") or 0) >= 30000)
    assert peak(job.finish()) == known


def test_the_drivers_text_may_be_any_bytes(machine, start):
    machine.script(gpus=[{"model": "h100", "name_hex": b"=\xf8\x1b[2J$x_{$".hex()}])
    job = start()
    job.hold(1)
    assert job.finish()["gpus"][0]["name"] == "=\ufffd\x1b[2J$x_{$"
    assert "\x1b" not in job.stderr + job.report_text() + machine.gputape("status").stdout
    assert ",'=" in machine.gputape("status", "--csv").stdout
    assert machine.gputape("report", "run.tape", "--plot", "run.svg").returncode == 0


def test_eight_gpus_take_few_threads_and_calls_and_the_cost_is_stated(machine, start):
    machine.script(gpus=h100s(8))
    job = start()
    job.work(100, gpu=7)
    assert job.recorder.num_threads() <= 5
    summary = job.finish()
    overhead, true_calls = summary["overhead"], sum(gpu["calls"] for gpu in machine.truth())
    assert true_calls <= overhead["driver_calls"] <= true_calls + 50 + 2 * summary["duration_s"]
    assert true_calls <= 8 * (100 + 60 * summary["duration_s"])
    assert overhead["cpu_s"] > 0
