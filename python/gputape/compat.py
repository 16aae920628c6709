"""The names and keys of tools that gputape replaces, so that moving over is a change of import.

A framework is imported only when its callback is asked for.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from gputape._compat_olympus import NvGpuMonitor

if TYPE_CHECKING:
    from gputape._compat_lightning import GpuUsageLogger
    from gputape._compat_tensorpack import GPUUtilizationTracker

__all__ = ["GPUUtilizationTracker", "GpuUsageLogger", "NvGpuMonitor"]

_CALLBACK_MODULES = {
    "GpuUsageLogger": "gputape._compat_lightning",
    "GPUUtilizationTracker": "gputape._compat_tensorpack",
}


def __getattr__(name: str) -> Any:
    if name not in _CALLBACK_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_CALLBACK_MODULES[name]), name)
