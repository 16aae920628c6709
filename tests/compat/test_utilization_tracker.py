"""The tracker under the calls that tensorpack's trainer makes."""

import pytest
from pytest import approx

TRAIN = """
    import pickle
    from types import SimpleNamespace
    import gputape
    from gputape.compat import GPUUtilizationTracker

    result = {{}}
    tracker = pickle.loads(pickle.dumps(GPUUtilizationTracker({devices})))
    tracker.trainer = SimpleNamespace(monitors=SimpleNamespace(put_scalar=result.__setitem__))
    if {horovod}:
        tracker.trainer.hvd = SimpleNamespace(local_rank=lambda: 1)
    tracker._setup_graph()
    tracker._before_train()
    time.sleep(0.4)
    tracker._before_epoch()
    time.sleep(0.6)
    tracker._after_epoch()
    tracker._trigger_epoch()
    tracker._after_train()
    assert gputape.latest() == []
"""


@pytest.mark.parametrize(
    ("devices", "visible", "horovod", "expected"),
    [
        (None, None, False, {0: 10, 1: 50, 2: 90}),
        (None, "2,1", False, {1: 50, 2: 90}),
        ([0], "2", False, {0: 10}),
        ([1], "0,2", True, {2: 90}),
    ],
)
def test_which_gpus_are_tracked(evaluate, machine, devices, visible, horovod, expected):
    variables = {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
    result = evaluate(TRAIN.format(devices=devices, horovod=horovod), **variables)
    assert result == approx({f"GPUUtil/{index}": mean for index, mean in expected.items()}, abs=1)
    assert ("all GPUs are tracked" in machine.stderr) == (visible is None)


def test_a_uuid_is_reported_by_index(evaluate, machine):
    program = TRAIN.format(devices=None, horovod=False)
    result = evaluate(program, CUDA_VISIBLE_DEVICES=machine.truth()[1]["uuid"])
    assert result == approx({"GPUUtil/1": 50}, abs=1)


def test_no_visible_gpu_is_an_error(evaluate):
    program = """
        from gputape.compat import GPUUtilizationTracker
        try:
            GPUUtilizationTracker()
        except ValueError as error:
            result = str(error)
    """
    assert "no GPU to track" in evaluate(program, CUDA_VISIBLE_DEVICES="")
