"""An epoch's figures, from the summaries of the spans into which validation cut it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any

from gputape._devices import Gpu

Summary = dict[str, Any]
Figures = dict[str, "float | None"]


def _mean(weighted: Iterable[tuple[float | None, float]]) -> float | None:
    known = [(value, weight) for value, weight in weighted if value is not None]
    total = sum(weight for _, weight in known)
    return sum(value * weight for value, weight in known) / total if total else None


def _peak(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def gpu_figures(summaries: Sequence[Summary], gpu: Gpu, metrics: Sequence[str]) -> Figures:
    parts = [part for each in summaries for part in each["gpus"] if part["uuid"] == gpu["uuid"]]

    def statistics(metric: str) -> list[dict[str, Any]]:
        return [part["metrics"][metric] for part in parts if metric in part["metrics"]]

    figures = {
        metric: _mean((each["mean"], each["covered_s"]) for each in statistics(metric))
        for metric in metrics
    }
    figures["memory_used_peak_mib"] = _peak(each["max"] for each in statistics("memory_used_mib"))
    energies_j = [part["energy_j"] for part in parts]
    is_whole = len(parts) == len(summaries) and parts and None not in energies_j
    figures["energy_j"] = sum(energies_j) if is_whole else None
    return figures


def step_figures(summaries: Sequence[Summary]) -> Figures:
    """Of this process alone: the tape may hold every rank's steps."""
    ranks = (rank for each in summaries if each["steps"] for rank in each["steps"]["ranks"])
    own = [rank for rank in ranks if rank["pid"] == os.getpid()]
    return {
        name: _mean((rank[key]["mean"], rank["count"]) for rank in own if rank[key])
        for name, key in (("step_ms", "duration_ms"), ("wait_ms", "wait_ms"))
    }
