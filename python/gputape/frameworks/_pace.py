"""A rank's step time and throughput since they were last logged."""

from __future__ import annotations

from collections.abc import Mapping
from time import perf_counter
from typing import Any

from gputape import _core


class Pace:
    def __init__(self) -> None:
        self._since = self._step_began = perf_counter()
        self._paused_at: float | None = None
        self._steps, self._step_s = 0, 0.0
        self._counted = _core.counted()

    def begin_step(self) -> None:
        self._step_began = perf_counter()

    def end_step(self) -> None:
        self._steps += 1
        self._step_s += perf_counter() - self._step_began

    def pause(self) -> None:
        self._paused_at = self._paused_at or perf_counter()

    def resume(self) -> None:
        if self._paused_at is not None:
            self._since += perf_counter() - self._paused_at
            self._paused_at = None

    def take(self) -> dict[str, float]:
        now, counted = self._paused_at or perf_counter(), _core.counted()
        if not self._steps:
            return {}
        values = {"gpu/step_ms": 1000 * self._step_s / self._steps}
        keys = ("gpu/samples_per_s", "gpu/tokens_per_s")
        for key, total, before in zip(keys, counted, self._counted):
            if total > before:
                values[key] = (total - before) / (now - self._since)
        self._since, self._counted, self._steps, self._step_s = now, counted, 0, 0.0
        return values


def size_of(batch: Any) -> tuple[int, int]:
    """Its samples and tokens, or 0 for unknown. It reads only shapes, which waits for no GPU."""
    while isinstance(batch, (list, tuple)) and batch:
        if isinstance(batch[0], (str, int, float)):
            return len(batch), 0
        batch = batch[0]
    if shape := getattr(batch, "shape", None):
        return shape[0], 0
    if not isinstance(batch, Mapping):
        return 0, 0
    shape = getattr(batch.get("input_ids"), "shape", None)
    if shape is not None and len(shape) == 2:
        return shape[0], shape[0] * shape[1]
    return next(filter(any, map(size_of, batch.values())), (0, 0))
