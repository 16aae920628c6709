"""Which GPU a callback takes for its own. A stand-in plays torch, as CUDA is not simulated."""

import pytest

VALUES = """
    import os
    from types import SimpleNamespace
    import gputape
    from gputape.frameworks._monitor import Monitor, Place

    gputape.record()
    {change}
    monitor = Monitor(["utilization_pct", "fan_pct"])
    monitor.start(Place(local_rank=1))
    time.sleep(0.5)
    result = monitor.step_values()
"""

TORCH = """cuda = SimpleNamespace(
        is_initialized=lambda: True,
        current_device=lambda: 0,
        device_count=lambda: 3,
        get_device_properties=lambda _: SimpleNamespace(uuid=gputape.latest()[2]["uuid"][4:]),
        memory_stats_as_nested_dict=lambda _: {"allocated_bytes": {"all": {"peak": 3 << 20}}},
    )
    sys.modules["torch"] = SimpleNamespace(cuda=cuda)"""


@pytest.mark.parametrize(
    ("visible", "expected"), [(None, 50), ("1,2", 90), ("2,0", 10), ("2", 90), ("", None)]
)
def test_the_rank_s_own_variable_counts_and_not_the_recorder_s(evaluate, visible, expected):
    change = "" if visible is None else f"os.environ['CUDA_VISIBLE_DEVICES'] = {visible!r}"
    result = evaluate(VALUES.format(change=change))
    assert result.get("gpu/utilization_pct") == expected
    assert "gpu/fan_pct" not in result


def test_torch_names_the_gpu_and_adds_its_peak(evaluate):
    result = evaluate(VALUES.format(change=TORCH))
    assert result == {"gpu/utilization_pct": 90, "gpu/allocator_peak_mib": 3, "gpu/simulated": 1}


def test_mixed_models_are_not_guessed_at(evaluate, machine):
    machine.script(gpus=[{"model": "a100"}, {"model": "h100"}])
    assert evaluate(VALUES.format(change="")) == {}
    assert "CUDA_DEVICE_ORDER" in machine.stderr


@pytest.mark.parametrize(("fault", "event"), [("lost", "gpu_lost"), ("hang", "driver_stall")])
def test_nothing_is_logged_of_a_gpu_once_it_has_stopped_answering(evaluate, machine, fault, event):
    machine.script(gpus=[{}], faults=[{"kind": fault, "while_file": str(machine.folder / "down")}])
    step, epoch = evaluate(f"""
        import gputape
        from gputape.frameworks._monitor import DEFAULT_METRICS, Monitor, Place

        # At this interval a reading would not expire by itself for 10 s.
        recording = gputape.record(interval_s=2)
        monitor = Monitor(DEFAULT_METRICS)
        monitor.start(Place())
        while "gpu/temperature_c" not in monitor.step_values():
            time.sleep(0.01)
        open("down", "w").close()
        while {event!r} not in [event["kind"] for event in recording.summary()["events"]]:
            time.sleep(0.05)
        monitor.begin_epoch()
        step = monitor.step_values()
        time.sleep(0.2)
        result = step, monitor.end_epoch()
    """)
    assert (step, epoch) == ({"gpu/simulated": 1}, {"gpu_epoch/simulated": 1})
