"""tensorpack's `GPUUtilizationTracker`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from gputape import _core
from gputape._guard import guarded, warn_once
from gputape._marks import Span
from gputape._recording import Recording, record
from gputape.frameworks import _devices, _epoch

try:
    from tensorpack.callbacks import Callback
except ImportError:  # Any trainer that calls the same hooks will do.
    Callback = object


class GPUUtilizationTracker(Callback):
    """Puts `GPUUtil/<index>`, each epoch's mean utilization, to the trainer's monitors.

    `devices` are NVML's indices; by default, those that CUDA_VISIBLE_DEVICES shows. Under Horovod
    it is always the local rank's GPU.
    """

    _chief_only = False
    trainer: Any

    def __init__(self, devices: Iterable[int] | None = None) -> None:
        self._indices = None if devices is None else [int(device) for device in devices]
        if self._indices == [] or (devices is None and _devices.visible_count() == 0):
            raise ValueError(
                "there is no GPU to track: name one in devices or CUDA_VISIBLE_DEVICES"
            )
        self._local_rank: int | None = None
        self._recording: Recording | None = None
        self._span = Span("epoch")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_recording": None}

    @guarded
    def _setup_graph(self) -> None:
        if horovod := getattr(self.trainer, "hvd", None):
            self._local_rank, self._indices = horovod.local_rank(), None

    @guarded
    def _before_train(self) -> None:
        recorded = {gpu["index"] for gpu in _core.latest()}
        if self._indices is None or recorded.issuperset(self._indices):
            self._recording = record()
        else:
            self._recording = record(gpus=",".join(map(str, self._indices)))
        is_chosen = (self._indices, self._local_rank, _devices.visible_count()) != (None,) * 3
        if not is_chosen and len(_core.latest()) > 1:
            warn_once("neither devices nor CUDA_VISIBLE_DEVICES is set, so all GPUs are tracked")

    @guarded
    def _before_epoch(self) -> None:
        self._span.__enter__()

    @guarded
    def _after_epoch(self) -> None:
        self._span.__exit__()

    @guarded
    def _trigger_epoch(self) -> None:
        summary = self._span.summary()
        if summary is None:
            return
        for gpu in self._tracked():
            mean = _epoch.gpu_figures(summary, gpu, ["utilization_pct"]).get("utilization_pct")
            if mean is not None:
                self.trainer.monitors.put_scalar(f"GPUUtil/{gpu['index']}", mean)

    @guarded
    def _after_train(self) -> None:
        # tensorpack calls this after an exception too, with the epoch still open.
        self._span.__exit__()
        recording, self._recording = self._recording, None
        if recording is not None:
            recording.stop()

    def _tracked(self) -> list[_devices.Gpu]:
        gpus = _core.latest()
        if self._local_rank is not None:
            own = _devices.by_ordinal(gpus, _devices.own_ordinal(self._local_rank))
            return [] if own is None else [gpus[own]]
        if self._indices is not None:
            return [gpu for gpu in gpus if gpu["index"] in self._indices]
        return [gpus[at] for at in _devices.visible_positions(gpus)]
