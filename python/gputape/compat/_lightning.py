"""`GpuUsageLogger`, on the hooks of Lightning 2."""

from __future__ import annotations

from time import perf_counter
from typing import Any

from gputape import _core
from gputape._guard import guarded
from gputape._recording import Recording, record
from gputape.frameworks import _devices
from gputape.frameworks._lightning_base import Callback, log

# nvidia-smi's name, ours, and the unit as the key spells it.
_Field = tuple[str, str, str]
_UTILIZATION = [("utilization.gpu", "utilization_pct", "%")]
_MEMORY = [
    ("utilization.memory", "memory_busy_pct", "%"),
    ("memory.used", "memory_used_mib", "MB"),
    ("memory.free", "memory_free_mib", "MB"),
]
_FAN = [("fan.speed", "fan_pct", "%")]
_TEMPERATURE = [
    ("temperature.gpu", "temperature_c", "degrees C"),
    ("temperature.memory", "memory_temperature_c", "degrees C"),
]


class GpuUsageLogger(Callback):
    """Logs `GPU_<field>/gpu_id_<index> (<unit>)` of each visible GPU, around every batch."""

    def __init__(
        self,
        memory_utilisation: bool = True,
        gpu_utilisation: bool = True,
        intra_step_time: bool = False,
        inter_step_time: bool = False,
        fan_speed: bool = False,
        temperature: bool = False,
    ) -> None:
        self._at_start: list[_Field] = [
            *(_UTILIZATION if gpu_utilisation else ()),
            *(_MEMORY if memory_utilisation else ()),
        ]
        self._at_end: list[_Field] = [
            *self._at_start,
            *(_FAN if fan_speed else ()),
            *(_TEMPERATURE if temperature else ()),
        ]
        self._intra_step_time = intra_step_time
        self._inter_step_time = inter_step_time
        self._started_s: float | None = None
        self._ended_s: float | None = None
        self._recording: Recording | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_recording": None}

    @guarded
    def on_fit_start(self, trainer: Any, pl_module: Any) -> None:
        self._recording = record()

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._started_s = self._ended_s = None

    @guarded
    def on_train_batch_start(self, trainer: Any, *args: Any, **kwargs: Any) -> None:
        now_s = perf_counter()
        values = _read(self._at_start)
        if self._inter_step_time and self._ended_s is not None:
            values["Batch_Time/inter_step (ms)"] = 1000 * (now_s - self._ended_s)
        log(trainer, values, trainer.global_step)
        self._started_s = perf_counter()

    @guarded
    def on_train_batch_end(self, trainer: Any, *args: Any, **kwargs: Any) -> None:
        now_s = perf_counter()
        values = _read(self._at_end)
        if self._intra_step_time and self._started_s is not None:
            values["Batch_Time/intra_step (ms)"] = 1000 * (now_s - self._started_s)
        log(trainer, values, trainer.global_step)
        self._ended_s = perf_counter()

    @guarded
    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        recording, self._recording = self._recording, None
        if recording is not None:
            recording.stop()

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self.on_fit_end(trainer, pl_module)


def _read(fields: list[_Field]) -> dict[str, float]:
    gpus = _core.latest()
    return {
        f"GPU_{name}/gpu_id_{_devices.label(gpus[at])} ({unit})": gpus[at][metric]
        for at in _devices.visible_positions(gpus)
        for name, metric, unit in fields
        if gpus[at][metric] is not None
    }
