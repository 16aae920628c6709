"""A sensor that vanishes, blocks, is empty or holds garbage: NVIDIA's call, or AMD's file."""

import pytest
from machine import until
from recorded_job import RecordedJob, troubles

# The model, and what a fault calls its sensors of memory and of temperature.
VENDORS = {"nvidia": ("h100", "MemoryInfo", "Temperature"), "amd": ("mi300x", "mem_info", "temp")}


@pytest.fixture(params=VENDORS)
def vendor(request):
    return VENDORS[request.param]


@pytest.mark.parametrize("kind", ["vanish", "empty", "garbage", "hang", "lost"])
def test_a_sensor_that_fails_leaves_a_gap_and_comes_back(machine, switch, vendor, kind):
    model, memory, _ = vendor
    call = {} if kind == "lost" else {"call": memory}
    machine.script(gpus=[{"model": model, "count": 2}], faults=[switch.fault(kind, gpu=0, **call)])
    job = RecordedJob(machine, "run").await_first_sample()
    job.hold(500)
    switch.on()
    job.await_reading("memory_used_mib", None)
    job.hold(800, gpu=1)
    until(
        lambda: (summary := job.so_far()) and (troubles(summary) or summary["gpus"][0]["rejected"])
    )
    switch.off()
    job.hold(600)
    job.await_reading("memory_used_mib", 600)
    summary = job.finish()
    used = summary["gpus"][0]["metrics"]["memory_used_mib"]
    assert used["max"] == 600 and used["covered_s"] < summary["duration_s"] - 0.4
    job.assert_true_peak(summary, 0)
    job.assert_true_peak(summary, 1)
    job.assert_true_energy(summary["gpus"][1])
    expected = {"hang": ["driver_stall", "recovered"], "lost": ["gpu_lost", "recovered"]}
    assert set(troubles(summary)) - {"warning"} == set(expected.get(kind, []))
    assert "\x1b" not in job.stderr + job.report_text()


@pytest.mark.parametrize("kind", ["vanish", "empty", "garbage"])
def test_a_sensor_that_never_works_is_unknown_and_not_zero(machine, vendor, kind):
    model, _, temperature = vendor
    machine.script(gpus=[{"model": model}], faults=[{"kind": kind, "call": temperature}])
    (gpu,) = machine.json("status", "--json")
    assert gpu["temperature_c"] is None and gpu["missing"]["temperature_c"]
    assert gpu["power_w"] > 0


def test_sensors_that_block_for_good_do_not_hold_up_the_end(machine, switch, vendor, way):
    machine.script(gpus=[{"model": vendor[0], "count": 2}], faults=[switch.fault("hang")])
    job = RecordedJob(machine, way).await_first_sample()
    job.hold(400)
    switch.on()
    job.await_reading("power_w", None)
    job.mark_steps(100)
    summary = job.finish()
    assert set(troubles(summary)) == {"driver_stall"}
    assert summary["steps"]["count"] == 100
    job.assert_true_peak(summary)
