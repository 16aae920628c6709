"""A driver in which one call is costly. bench/budget.py measures the time that it is held."""

from machine import until
from recorded_job import RecordedJob


def test_a_costly_counter_is_slowed_alone_and_short_spans_then_go_by_power(machine):
    machine.script(latency_ms={"TotalEnergyConsumption": 30})
    job = RecordedJob(machine, "run").await_first_sample()
    job.work(100)
    until(
        lambda: (summary := job.so_far()) and summary["gpus"][0]["metrics"]["power_w"]["count"] > 8
    )
    job.do("import time\nwith gputape.span('short'): time.sleep(1)")
    summary = job.finish()
    (span,) = (each for each in summary["spans"] if each["name"] == "short")
    assert summary["gpus"][0]["energy_method"] == "counter"
    # With the counter in its call, power would be read every 2 s.
    assert summary["overhead"]["kept_interval_ms"] < 1000
    assert span["gpus"][0]["energy_method"] == "power"
