"""Olympus's `NvGpuMonitor`. Its statistics count observations, where a summary weighs by time."""

from __future__ import annotations

import contextlib
import statistics
import threading
from time import monotonic
from typing import Any

from gputape import _core
from gputape._recording import record
from gputape.frameworks import _devices

# nvidia-smi's name, to ours and the unit.
_METRICS = {
    "temperature.gpu": ("temperature_c", "C"),
    "utilization.gpu": ("utilization_pct", "%"),
    "utilization.memory": ("memory_busy_pct", "%"),
    "memory.total": ("memory_total_mib", "MiB"),
    "memory.free": ("memory_free_mib", "MiB"),
    "memory.used": ("memory_used_mib", "MiB"),
}
_WARM_UP_OBSERVATIONS = 2
_USUAL_INTERVAL_S = 0.1
_EXIT_CHECK_S = 0.5

_observers: set[threading.Thread] = set()


def _program_goes_on() -> bool:
    """A training that raised never calls `stop`, and Python would wait for the observer forever."""
    return threading.main_thread().is_alive() or any(
        thread.is_alive() and not thread.daemon and thread not in _observers
        for thread in threading.enumerate()
    )


class Stream:
    """Statistics of some observations. Each is None while `count` is 0."""

    def __init__(self, values: list[float], unit: str) -> None:
        self.avg = statistics.fmean(values) if values else None
        self.min = min(values, default=None)
        self.max = max(values, default=None)
        self.sd = statistics.pstdev(values) if values else None
        self.count = len(values)
        self.unit = unit

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


class NvGpuMonitor:
    """Observes GPUs every `loop_interval` ms, from `run()` until `stop()`.

    `device_id` is NVML's index or a UUID, or None for all GPUs. `ts["utilization.gpu0"]` lists the
    values of one metric on one GPU.
    """

    def __init__(self, loop_interval: float = 1000, device_id: int | str | None = None) -> None:
        if not loop_interval >= 1:
            raise ValueError(f"loop_interval is in ms and must be 1 or more, not {loop_interval}")
        if not (device_id is None or isinstance(device_id, str) or str(device_id).isdecimal()):
            raise ValueError(f"device_id is one GPU's index or UUID, or None, not {device_id!r}")
        self.loop_interval = loop_interval
        self.device_id = device_id
        self.ts: dict[str, list[float]] = {}
        self._labels: dict[str, None] = {}
        self._stopped = threading.Event()

    def run(self) -> None:
        """Blocks until another thread calls `stop`, or the rest of the program has ended."""
        interval_s = self.loop_interval / 1000
        wanted = "all" if self.device_id is None else str(self.device_id)
        if interval_s < _USUAL_INTERVAL_S:
            recording = record(interval_s=interval_s, gpus=wanted)
        else:
            recording = record() if self._among(_core.latest()) else record(gpus=wanted)
        _observers.add(threading.current_thread())
        due_s = 0.0
        try:
            while not self._stopped.is_set() and _program_goes_on():
                if monotonic() >= due_s:
                    self._observe()
                    due_s = monotonic() + interval_s
                self._stopped.wait(min(due_s - monotonic(), _EXIT_CHECK_S))
        finally:
            recording.stop()
            _observers.discard(threading.current_thread())

    def stop(self) -> None:
        self._stopped.set()

    @property
    def running(self) -> bool:
        """True until `stop`, which setting it to False also does."""
        return not self._stopped.is_set()

    @running.setter
    def running(self, goes_on: bool) -> None:
        if goes_on:
            self._stopped.clear()
        else:
            self.stop()

    @property
    def n_gpu(self) -> int:
        """How many GPUs it observes."""
        self._find_gpus()
        return len(self._labels)

    @property
    def streams(self) -> dict[str, list[Stream]]:
        """As `metrics()`, and with `n_gpu` streams even before the first observation."""
        self._find_gpus()
        return self.metrics()

    @property
    def overall(self) -> dict[str, Stream]:
        """By metric, one stream of all GPUs."""
        return {
            name: Stream([value for values in self._counted(name) for value in values], unit)
            for name, (_, unit) in _METRICS.items()
        }

    def metrics(self) -> dict[str, list[Stream]]:
        """By metric, a stream for each GPU."""
        return {
            name: [Stream(values, unit) for values in self._counted(name)]
            for name, (_, unit) in _METRICS.items()
        }

    def to_json(self, overall: bool = True, extended: bool = False) -> dict[str, Any]:
        """By metric, the mean or all statistics: over all GPUs, or as a list with each GPU's."""

        def show(stream: Stream) -> Any:
            return stream.to_json() if extended else stream.avg

        if overall:
            return {name: show(stream) for name, stream in self.overall.items()}
        return {name: list(map(show, streams)) for name, streams in self.metrics().items()}

    def _counted(self, name: str) -> list[list[float]]:
        return [self.ts[name + label][_WARM_UP_OBSERVATIONS:] for label in list(self._labels)]

    def _among(self, gpus: list[_devices.Gpu]) -> list[_devices.Gpu]:
        if self.device_id is None:
            return gpus
        names = {name.strip() for name in str(self.device_id).split(",")}
        return [
            gpu for gpu in gpus if names & {str(gpu["index"]), _devices.label(gpu), gpu["uuid"]}
        ]

    def _find_gpus(self) -> None:
        """Before the first observation, this takes a look of its own."""
        if not self._labels:
            with contextlib.suppress(_core.Error):
                for gpu in self._among(_core.latest()) or self._among(_core.status_of_all()):
                    self._enrol(gpu)

    def _enrol(self, gpu: _devices.Gpu) -> str:
        label = _devices.label(gpu)
        for name in _METRICS:
            self.ts.setdefault(name + label, [])
        # Last, so that a reader in another thread finds every list of a listed GPU.
        self._labels[label] = None
        return label

    def _observe(self) -> None:
        for gpu in self._among(_core.latest()):
            label = self._enrol(gpu)
            for name, (metric, _) in _METRICS.items():
                if gpu[metric] is not None:
                    self.ts[name + label].append(gpu[metric])
