"""The names and keys of tools that gputape replaces, so that moving over is a change of import.

A framework is imported only when its callback is asked for.
"""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

from gputape.compat._charts import nv_gpu_plot_values, nv_gpu_stat_draw
from gputape.compat._collector import nv_gpu_stat_collect, nv_gpu_stat_monitor
from gputape.compat._history import nv_gpu_stat, nv_gpu_stat_query
from gputape.compat._olympus import NvGpuMonitor

if TYPE_CHECKING:
    from gputape.compat._lightning import GpuUsageLogger as GpuUsageLogger
    from gputape.compat._tensorpack import GPUUtilizationTracker as GPUUtilizationTracker

# What `collect_file=None` stands for. A program may assign another.
NV_GPU_STAT_COLLECT_FILE = os.path.expanduser("~/.nv_gpu_stat/collect.h5")

# Without the callbacks, or `import *` would need every framework.
__all__ = [
    "NV_GPU_STAT_COLLECT_FILE",
    "NvGpuMonitor",
    "nv_gpu_plot_values",
    "nv_gpu_stat",
    "nv_gpu_stat_collect",
    "nv_gpu_stat_draw",
    "nv_gpu_stat_monitor",
    "nv_gpu_stat_query",
]

_CALLBACK_MODULES = {
    "GpuUsageLogger": "gputape.compat._lightning",
    "GPUUtilizationTracker": "gputape.compat._tensorpack",
}


def __getattr__(name: str) -> Any:
    if name not in _CALLBACK_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_CALLBACK_MODULES[name]), name)
