"""Picks the values to log from an epoch's summary."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from gputape.frameworks._devices import Gpu

Summary = dict[str, Any]
Figures = dict[str, "float | None"]


def gpu_figures(summary: Summary, gpu: Gpu, metrics: Sequence[str]) -> Figures:
    for part in summary["gpus"]:
        if part["uuid"] == gpu["uuid"]:
            known = part["metrics"]
            return {
                **{metric: known.get(metric, {}).get("mean") for metric in metrics},
                "memory_used_peak_mib": known.get("memory_used_mib", {}).get("max"),
                "energy_j": part["energy_j"],
            }
    return {}


def step_figures(summary: Summary) -> Figures:
    """Of this process alone: the tape may hold every rank's steps."""
    ranks = summary["steps"]["ranks"] if summary["steps"] else ()
    own: dict[str, Any] = next((rank for rank in ranks if rank["pid"] == os.getpid()), {})
    keys = {"step_ms": "duration_ms", "wait_ms": "wait_ms"}
    return {name: (own.get(key) or {}).get("mean") for name, key in keys.items()}
