"""A callback for Keras 3, on any backend."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from keras.callbacks import Callback, CallbackList
from keras.config import backend

from gputape import _core
from gputape._guard import guarded
from gputape.frameworks import _trackers
from gputape.frameworks._hook import caller_of_type, caller_variable
from gputape.frameworks._monitor import DEFAULT_METRICS, Monitor, Place

__all__ = ["GpuMonitor"]


class GpuMonitor(Callback):
    """Records `fit`, marks its steps, epochs and validation, and logs `metrics` of the rank's GPU.

    It adds `gpu/METRIC` to each batch's logs and `gpu_epoch/METRIC` to each epoch's, so list it
    before the callbacks that write them.
    """

    def __init__(self, metrics: Sequence[str] = DEFAULT_METRICS) -> None:
        super().__init__()
        self._monitor = Monitor(metrics)
        self._batch_size = self._first_batch = 0
        self._epoch_samples = math.inf

    @guarded
    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        self._monitor.start(Place(local_rank=_core.local_rank() or 0))
        if _fetches_between_steps():
            self._monitor.wait_at(caller_of_type(CallbackList), "on_train_batch_end", is_after=True)
        self._monitor.leave_texts(_trackers.of_process)
        self._batch_size, self._epoch_samples = _sizes(caller_variable("epoch_iterator"))

    @guarded
    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self._monitor.begin_epoch()
        if _fetches_between_steps():
            self._monitor.begin_wait()

    @guarded
    def on_train_batch_begin(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        self._first_batch = batch
        self._monitor.begin_step()

    @guarded
    def on_train_batch_end(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        until = min((batch + 1) * self._batch_size, self._epoch_samples)
        self._monitor.end_step(until - self._first_batch * self._batch_size)
        if logs is not None:
            logs.update(self._monitor.step_values())

    @guarded
    def on_test_begin(self, logs: dict[str, Any] | None = None) -> None:
        self._monitor.begin_validation()

    @guarded
    def on_test_end(self, logs: dict[str, Any] | None = None) -> None:
        self._monitor.end_validation()

    @guarded
    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        values = self._monitor.end_epoch()
        if logs is not None:
            # History and CSVLogger need every key in every epoch.
            logs.update({key: values.get(key, math.nan) for key in self._monitor.epoch_keys})

    @guarded
    def on_train_end(self, logs: dict[str, Any] | None = None) -> None:
        self._monitor.leave_texts(_trackers.of_process, is_over=True)
        self._monitor.stop()


def _sizes(batches: Any) -> tuple[int, float]:
    """The samples of a batch and of an epoch. Keras knows neither for a generator."""
    data: Any = getattr(batches, "data_adapter", None)
    size = getattr(data, "batch_size", None) or 0
    if not size or not data.partial_batch_size or batches.steps_per_epoch:
        return size, math.inf
    return size, (data.num_batches - 1) * size + data.partial_batch_size


def _fetches_between_steps() -> bool:
    """On JAX and TensorFlow the step is handed the loader, so its wait cannot be timed."""
    return bool(backend() == "torch")
