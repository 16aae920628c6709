"""Which of the recorded GPUs this process means by a CUDA device number.

A recorder's `cuda_index` follows its own CUDA_VISIBLE_DEVICES, which a rank may have changed since.
A GPU is named here by its position in `latest()`.
"""

from __future__ import annotations

import sys
from typing import Any

from gputape import _core

Gpu = dict[str, Any]


def label(gpu: Gpu) -> str:
    """The driver's index, as `--gpus` takes it."""
    mig_index = gpu.get("mig_index")
    return f"{gpu['index']}" if mig_index is None else f"{gpu['index']}:{mig_index}"


def _initialised_cuda() -> Any:
    """`torch.cuda`, but only once the job has set it up: that takes GPU memory and bars fork."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda is not None and cuda.is_initialized() else None


def _is_rocm() -> bool:
    return bool(getattr(getattr(sys.modules.get("torch"), "version", None), "hip", None))


def visible_count() -> int | None:
    """How many GPUs this process's variables name. None if none is set."""
    return _core.visible_count(_core.latest(), _is_rocm())


def visible_positions(gpus: list[Gpu]) -> list[int]:
    """Those that this process can use, or all where that cannot be told."""
    return _core.visible_positions(gpus, _is_rocm())


def own_ordinal(local_rank: int) -> int:
    """This process's CUDA device number, for when its framework names none."""
    if cuda := _initialised_cuda():
        return int(cuda.current_device())
    # A launcher may show each rank its own GPU alone.
    return 0 if visible_count() == 1 else local_rank


def by_ordinal(gpus: list[Gpu], ordinal: int) -> int | None:
    """The GPU that is `cuda:ordinal` to this process. None rather than a guess."""
    cuda = _initialised_cuda()
    uuid = ""
    if cuda and ordinal < cuda.device_count():
        uuid = str(getattr(cuda.get_device_properties(ordinal), "uuid", ""))
    return _core.position_of(gpus, _is_rocm(), ordinal, uuid)


def allocator_peak_mib(ordinal: int) -> float | None:
    """`torch.cuda.max_memory_allocated`, without its flattening of a hundred other figures."""
    cuda = _initialised_cuda()
    statistics = cuda.memory_stats_as_nested_dict(ordinal) if cuda else None
    return statistics["allocated_bytes"]["all"]["peak"] / 2**20 if statistics else None
