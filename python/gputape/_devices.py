"""Which of the recorded GPUs this process means by a CUDA device number.

A recorder's `cuda_index` follows its own CUDA_VISIBLE_DEVICES, which a rank may have changed since.
A GPU is named here by its position in `latest()`.
"""

from __future__ import annotations

import os
import sys
from typing import Any

Gpu = dict[str, Any]

# torchrun comes first: under srun, all its workers inherit one SLURM_LOCALID.
_LOCAL_RANK_VARIABLES = (
    "LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "HOROVOD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "SLURM_LOCALID",
)


def launcher_local_rank() -> int:
    values = (os.environ.get(name, "") for name in _LOCAL_RANK_VARIABLES)
    return next((int(value) for value in values if value.isdecimal()), 0)


def label(gpu: Gpu) -> str:
    """NVML's index, as `--gpus` takes it."""
    mig_index = gpu.get("mig_index")
    return f"{gpu['index']}" if mig_index is None else f"{gpu['index']}:{mig_index}"


def visible_entries() -> list[str] | None:
    """CUDA_VISIBLE_DEVICES up to the entry at which CUDA stops reading. None if it is unset."""
    variable = os.environ.get("CUDA_VISIBLE_DEVICES")
    if variable is None:
        return None
    entries = []
    for entry in map(str.strip, variable.split(",")):
        if not (entry.isdecimal() or entry.startswith(("GPU-", "MIG-"))):
            break
        entries.append(entry)
    return entries


def _order_is_known(gpus: list[Gpu]) -> bool:
    """On a machine of mixed models, CUDA's numbers need not be NVML's."""
    by_bus = os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    return by_bus or any(gpu["cuda_index"] is not None for gpu in gpus)


def _find(gpus: list[Gpu], entry: str) -> int | None:
    if not entry.isdecimal():
        found = [at for at, gpu in enumerate(gpus) if (gpu["uuid"] or "").startswith(entry)]
    elif _order_is_known(gpus):
        found = [at for at, gpu in enumerate(gpus) if gpu["index"] == int(entry)]
    else:
        found = []
    return found[0] if len(found) == 1 else None


def visible(gpus: list[Gpu]) -> list[int]:
    """The GPUs that this process can use, or all of them where that cannot be told."""
    entries = visible_entries()
    if entries is None or (entries and entries[0].isdecimal() and not _order_is_known(gpus)):
        return list(range(len(gpus)))
    return [at for entry in entries if (at := _find(gpus, entry)) is not None]


def _initialised_cuda() -> Any:
    """`torch.cuda`, but only once the job has set it up: that takes GPU memory and bars fork."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda is not None and cuda.is_initialized() else None


def own_ordinal(local_rank: int) -> int:
    """This process's CUDA device number, for when its framework names none."""
    if cuda := _initialised_cuda():
        return int(cuda.current_device())
    # A launcher may show each rank its own GPU alone.
    return 0 if len(visible_entries() or ()) == 1 else local_rank


def by_ordinal(gpus: list[Gpu], ordinal: int) -> int | None:
    """The GPU that is `cuda:ordinal` to this process. None rather than a guess."""
    cuda = _initialised_cuda()
    uuid = None
    if cuda and ordinal < cuda.device_count():
        uuid = getattr(cuda.get_device_properties(ordinal), "uuid", None)
    if uuid is not None:
        for at, gpu in enumerate(gpus):
            if (gpu["uuid"] or "").endswith(str(uuid)):
                return at
    entries = visible_entries()
    if entries is not None and ordinal >= len(entries):
        return None
    found = _find(gpus, str(ordinal) if entries is None else entries[ordinal])
    # Only on a MIG instance may CUDA's UUID differ from NVML's.
    if found is not None and uuid is not None and gpus[found]["mig_index"] is None:
        return None
    return found


def allocator_peak_mib(ordinal: int) -> float | None:
    """`torch.cuda.max_memory_allocated`, without its flattening of a hundred other figures."""
    cuda = _initialised_cuda()
    statistics = cuda.memory_stats_as_nested_dict(ordinal) if cuda else None
    return statistics["allocated_bytes"]["all"]["peak"] / 2**20 if statistics else None
