"""A load on GPU 0 that is 80% whenever the job trains, and falls to 0 within each validation."""

import ctypes
import json
import os
import time
from pathlib import Path

import gputape

STEP_S = 0.1
LOGGING_S = 0.1
_SETTLE_S = 0.4


def _set_busy(fraction):
    assert ctypes.CDLL(os.environ["SIMJOB"]).gputape_sim_busy(0, ctypes.c_double(fraction)) == 0


def launch(seconds):
    assert ctypes.CDLL(os.environ["SIMJOB"]).gputape_sim_launch(0, ctypes.c_double(seconds)) == 0


def synchronize():
    assert ctypes.CDLL(os.environ["SIMJOB"]).gputape_sim_synchronize(0) == 0


def _until_seen(percent):
    deadline = time.monotonic() + 30
    while [gpu["utilization_pct"] for gpu in gputape.latest()[:1]] != [percent]:
        assert time.monotonic() < deadline, gputape.latest()
        time.sleep(0.01)


def start():
    _set_busy(0.8)
    time.sleep(_SETTLE_S)


def validate():
    time.sleep(_SETTLE_S)
    _set_busy(0)
    _until_seen(0)
    _set_busy(0.8)
    _until_seen(80)


def save(value, name="result"):
    Path(f"{name}.json").write_text(json.dumps(value))


def read_tensorboard(folder):
    """By tag, a list of steps and values."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    (events,) = Path(folder).rglob("events.out.*")
    accumulator = EventAccumulator(str(events)).Reload()
    return {
        tag: [(event.step, event.value) for event in accumulator.Scalars(tag)]
        for tag in accumulator.Tags()["scalars"]
    }
