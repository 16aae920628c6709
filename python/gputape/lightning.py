"""A callback for the `Trainer` of `lightning` or `pytorch_lightning`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gputape._guard import guarded, warn_once
from gputape._marks import Steps
from gputape.frameworks import _trackers
from gputape.frameworks._lightning_base import Callback, log
from gputape.frameworks._monitor import DEFAULT_METRICS, Monitor, Place
from gputape.frameworks._pace import size_of

__all__ = ["GpuMonitor"]


class GpuMonitor(Callback):
    """Records `fit`, marks its steps, epochs and validation, and logs `metrics` of the rank's GPU.

    It logs `gpu/METRIC` every `log_every_n_steps`, and `gpu_epoch/METRIC` after each epoch.
    """

    def __init__(self, metrics: Sequence[str] = DEFAULT_METRICS) -> None:
        self._monitor = Monitor(metrics)
        self._logged_step = -1

    @guarded
    def on_fit_start(self, trainer: Any, pl_module: Any) -> None:
        self._logged_step = -1
        self._monitor.start(_place(trainer))
        self._monitor.wait_at(trainer.fit_loop.epoch_loop, "_on_before_fetch")
        self._monitor.leave_texts(lambda: _trackers.of_lightning(trainer.loggers))

    @guarded
    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        if isinstance(trainer.train_dataloader, Steps):
            warn_once("steps count twice: with GpuMonitor, do not wrap the loader in gputape.steps")
        self._monitor.begin_epoch()

    def on_train_batch_start(self, trainer: Any, *args: Any, **kwargs: Any) -> None:
        self._monitor.begin_step()

    @guarded
    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, *args: Any, **kwargs: Any
    ) -> None:
        self._monitor.end_step(*size_of(batch))
        step, every = _logger_step(trainer), trainer.log_every_n_steps
        # The batches of one accumulated step have one number.
        if every and (step + 1) % every == 0 and step != self._logged_step:
            self._logged_step = step
            log(trainer, self._monitor.step_values(), step)

    @guarded
    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        self._monitor.begin_validation()

    @guarded
    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        self._monitor.end_validation()

    @guarded
    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        if values := self._monitor.end_epoch():
            values["epoch"] = trainer.current_epoch
            log(trainer, values, max(0, _logger_step(trainer) - 1))

    @guarded
    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._monitor.leave_texts(lambda: _trackers.of_lightning(trainer.loggers), is_over=True)

    @guarded
    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        self._monitor.stop()

    @guarded
    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._monitor.end_validation()
        self._monitor.stop()


def _logger_step(trainer: Any) -> int:
    """The axis of `self.log`. `global_step` runs ahead of it with several optimizers."""
    step: int = trainer.fit_loop.epoch_loop._batches_that_stepped
    return step


def _place(trainer: Any) -> Place:
    device = trainer.strategy.root_device
    devices = getattr(trainer.strategy, "parallel_devices", None) or []
    ordinals = [each.index if each.type == "cuda" else at for at, each in enumerate(devices)]
    return Place(
        rank=trainer.global_rank if trainer.world_size > 1 else None,
        local_rank=trainer.local_rank,
        ordinal=device.index if device.type == "cuda" else None,
        peers=ordinals[1:] if trainer.is_global_zero else (),
    )
