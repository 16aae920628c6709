"""What the callbacks of all frameworks share: the recording, the marks and the values to log."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any, NamedTuple

from gputape import _core
from gputape._guard import guarded, warn_once
from gputape._marks import Span, joint_summary
from gputape._recording import Recording, record
from gputape._tape import load
from gputape.frameworks import _devices, _epoch
from gputape.frameworks._hook import Hook
from gputape.frameworks._pace import Pace
from gputape.frameworks._trackers import Leave

DEFAULT_METRICS = ("utilization_pct", "memory_used_mib", "power_w", "temperature_c")

# The recorder may list a GPU late, and torch may set up CUDA late.
_LOOK_AGAIN_S = 1.0
_IDENTITY = {
    "host",
    "index",
    "mig_index",
    "cuda_index",
    "uuid",
    "name",
    "simulated",
    "vendor",
    "power_includes_cpu",
}

_this_thread = threading.local()


class Place(NamedTuple):
    """Where a rank trains, as its framework tells it."""

    rank: int | None = None  # None: a lone process, or one whose launcher says
    local_rank: int = 0
    ordinal: int | None = None  # its CUDA device number
    # The device numbers of ranks 1, 2... of this node, for a logger that hears only rank 0.
    peers: Sequence[int] = ()


class _Watched(NamedTuple):
    infix: str
    position: int
    keys: list[str]
    gpu: _devices.Gpu


class Monitor:
    def __init__(self, metrics: Sequence[str]) -> None:
        if isinstance(metrics, str):
            raise TypeError(f'metrics is a list of names, as in metrics=["{metrics}"]')
        self._asked = tuple(metrics)
        self._metrics: tuple[str, ...] = ()
        self._place = Place()
        self._pid = 0
        self._recording: Recording | None = None
        self._fetch_hook: Hook | None = None
        self._is_in_step = False
        self._stretch: Span | None = None
        self._stretches: list[Span] = []
        self._validation: Span | None = None
        self._watched: list[_Watched] = []
        self._ordinal = 0
        self._slow_values: dict[str, float] = {}
        self._look_again_at = 0.0
        self._means = _core.RunningMeans()
        self._pace: Pace | None = None  # from the first epoch on
        self.epoch_keys: dict[str, None] = {}  # of this training so far, known or not, in order

    def __reduce__(self) -> tuple[type[Monitor], tuple[tuple[str, ...]]]:
        return Monitor, (self._asked,)

    @property
    def is_started(self) -> bool:
        return self._recording is not None

    @property
    def sees_fetches(self) -> bool:
        return self._fetch_hook is not None

    def start(self, place: Place) -> None:
        # Keras and Transformers tell no callback of an exception, so a training may be left over.
        getattr(_this_thread, "monitor", self).stop()
        self.stop()
        _this_thread.monitor = self
        self._place, self._pid, self._look_again_at = place, os.getpid(), 0.0
        self.epoch_keys, self._means, self._pace = {}, _core.RunningMeans(), None
        if place.rank is not None:
            _core.set_rank(place.rank)
        self._recording = record()
        atexit.register(self.stop)

    def stop(self) -> None:
        recording, self._recording = self._recording, None
        if recording is None:
            return
        atexit.unregister(self.stop)
        if self._fetch_hook is not None:
            self._fetch_hook.remove()
            self._fetch_hook = None
        # A forked child has copies of its parent's spans, which are not its to end.
        if self._pid == os.getpid():
            self.end_validation()
            self._pause_epoch()
            recording.stop()
        self._stretch, self._stretches, self._validation = None, [], None

    def wait_at(
        self,
        owner: Any,
        method: str,
        is_after: bool = False,
        take: Callable[[Any], None] | None = None,
    ) -> None:
        """Names the method at which the framework turns to its data.

        Loggers and syncs come between that and a step's end, and are no wait for data. `take` is
        shown what the method returns.
        """
        if hasattr(owner, method):
            self._fetch_hook = Hook(owner, method, self.begin_wait, is_after, take)

    def begin_epoch(self) -> None:
        self._pause_epoch()
        self._stretches = []
        self._resume_epoch()
        if self._pace is None and self.is_started:
            # The first means are from here on.
            self.step_values()
            self._pace = Pace()

    def begin_wait(self) -> None:
        # A step may fetch its own batches.
        if self.is_started and not self._is_in_step:
            _core.wait_begin()

    def begin_step(self) -> None:
        # Only a further step shows that the epoch goes on after a validation.
        if self._stretch is None:
            self._resume_epoch()
        if self._recording is not None:
            self._is_in_step = True
            _core.step_begin()
            if self._pace is not None:
                self._pace.begin_step()

    def end_step(self, samples: float = 0, tokens: float = 0) -> None:
        if self._is_in_step:
            _core.count_batch(samples, tokens)
            if self._pace is not None:
                self._pace.end_step()
        self._is_in_step = False
        _core.step_end()

    def begin_validation(self) -> None:
        if self._validation is None and self.is_started:
            self._pause_epoch()
            self._validation = Span("validation").__enter__()
            self._means.pause()
            if self._pace is not None:
                self._pace.pause()

    def end_validation(self) -> None:
        if self._validation is not None:
            self._validation.__exit__()
            self._validation = None
            self._means.resume()
            if self._pace is not None:
                self._pace.resume()

    def step_values(self) -> dict[str, float]:
        if monotonic() >= self._look_again_at:
            self._look()
        values = self._slow_values.copy()
        for _, position, keys, _ in self._watched:
            for key, value in zip(keys, self._means.take(position, self._metrics)):
                if value is not None:
                    values[key] = value
        if self._pace is not None:
            values.update(self._pace.take())
        return values

    @guarded
    def leave_texts(self, find: Callable[[], list[Leave]], is_over: bool = False) -> None:
        """Tells trackers where the tape is, and once the training is over, what it shows."""
        if self._recording is None or self._place.rank or not (trackers := find()):
            return
        if path := self._recording.path:
            texts = {"gputape/tape": os.path.abspath(path)}
            if is_over:
                try:
                    tape = self._recording.tape()
                except _core.Error:
                    # On a slow disk, the tape is read without its last moments.
                    tape = load(path)
                texts = tape._native.tracker_texts()
            for leave in trackers:
                for key, text in texts.items():
                    leave(key, text)

    def end_epoch(self) -> dict[str, float]:
        self._pause_epoch()
        stretches, self._stretches = self._stretches, []
        summary = joint_summary(stretches)
        if summary is None:
            return {}
        self._look()
        figures = _epoch.step_figures(summary)
        for infix, _, _, gpu in self._watched:
            for name, value in _epoch.gpu_figures(summary, gpu, self._metrics).items():
                figures[infix + name] = value
        figures.update(self._slow_figures())
        values = {f"gpu_epoch/{name}": value for name, value in figures.items()}
        self.epoch_keys.update(dict.fromkeys(values))
        return {key: value for key, value in values.items() if value is not None}

    def _resume_epoch(self) -> None:
        self.end_validation()
        # Of two callbacks in one training, the later has stopped the earlier, and marks alone.
        if self.is_started:
            self._stretch = Span("epoch").__enter__()
            self._stretches.append(self._stretch)

    def _pause_epoch(self) -> None:
        if self._stretch is not None:
            self.end_step()
            self._stretch.__exit__()
            self._stretch = None

    def _look(self) -> None:
        self._look_again_at = monotonic() + _LOOK_AGAIN_S
        gpus, place = _core.latest(), self._place
        own = place.ordinal
        self._ordinal = _devices.own_ordinal(place.local_rank) if own is None else own
        self._metrics = _known_metrics(self._asked, gpus[0]) if gpus else ()
        self._watched = []
        for rank, ordinal in enumerate([self._ordinal, *place.peers]):
            infix = f"rank{rank}/" if rank else ""
            position = _devices.by_ordinal(gpus, ordinal)
            if position is not None:
                keys = [f"gpu/{infix}{metric}" for metric in self._metrics]
                self._watched.append(_Watched(infix, position, keys, gpus[position]))
            elif gpus and not rank and _devices.visible_count() != 0:
                warn_once(
                    f"cuda:{ordinal} is not known to be one of the recorded GPUs, so it is not "
                    "logged; check --gpus"
                    + (
                        ""
                        if gpus[0]["vendor"] == "amd"
                        else ", or set CUDA_DEVICE_ORDER=PCI_BUS_ID"
                    )
                )
        self._slow_values = {f"gpu/{name}": value for name, value in self._slow_figures().items()}

    def _slow_figures(self) -> dict[str, float]:
        figures = {}
        if (peak_mib := _devices.allocator_peak_mib(self._ordinal)) is not None:
            figures["allocator_peak_mib"] = peak_mib
        if any(watched.gpu["simulated"] for watched in self._watched):
            figures["simulated"] = 1.0
        return figures


def _known_metrics(asked: Sequence[str], gpu: _devices.Gpu) -> tuple[str, ...]:
    names = [name for name in gpu if name not in _IDENTITY]
    for name in asked:
        if name not in names:
            warn_once(f"there is no metric {name!r}; choose from {', '.join(names)}")
    return tuple(name for name in asked if name in names)
