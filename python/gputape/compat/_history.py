"""What `nv_gpu_stat` reads: the GPUs now, and a history in tapes or in the old script's file."""

from __future__ import annotations

import contextlib
import io
import json
import math
import os
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

from gputape import _core, _table, compat
from gputape._guard import warn_once

if TYPE_CHECKING:
    import pandas as pd

CollectFile = Union[str, "os.PathLike[str]", None]

_STAT_COLUMNS = {
    " temperature.gpu": "temperature_c",
    " utilization.gpu [%]": "utilization_pct",
    " power.draw [W]": "power_w",
    " memory.used [MiB]": "memory_used_mib",
    " memory.total [MiB]": "memory_total_mib",
}
_END_OF_TIME_S = 1e12
_PREAMBLE_BYTES = 12
# A file server's clock may differ from ours.
_CLOCK_SLACK_S = 120


class History(dict[str, Any]):
    """The five arrays, and what the old dict had no key for."""

    def __init__(self, arrays: Any, labels: list[str], hosts: list[str], simulated: bool) -> None:
        super().__init__(arrays)
        self.labels = labels
        self.hosts = hosts
        self.simulated = simulated


def smi_environment() -> dict[str, str]:
    """For a `gputape` whose power is nvidia-smi's `power.draw`, and not the instant reading."""
    return {**os.environ, "GPUTAPE_POWER_READING": "usual"}


def _status() -> list[dict[str, Any]]:
    look = subprocess.run(
        [_core.executable(), "status", "--json", "--gpus", "all"],
        env=smi_environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if not look.stdout:
        said = look.stderr.decode(errors="replace").splitlines() or ["gputape status was killed"]
        raise _core.Error("; ".join(line.removeprefix("gputape: ") for line in said))
    gpus: list[dict[str, Any]] = json.loads(look.stdout)
    return gpus


def nv_gpu_stat() -> pd.DataFrame:
    """A row for each GPU, under nvidia-smi's headings. What is unknown is NaN."""
    pandas = _table.require("pandas")
    gpus = [gpu for gpu in _status() if gpu["mig_index"] is None]
    columns = {"index": [gpu["index"] for gpu in gpus], " name": [gpu["name"] for gpu in gpus]}
    for heading, metric in _STAT_COLUMNS.items():
        number = float if metric == "power_w" else int
        columns[heading] = [
            math.nan if gpu[metric] is None else number(gpu[metric]) for gpu in gpus
        ]
    frame = pandas.DataFrame(columns)
    frame.attrs["simulated"] = any(gpu["simulated"] for gpu in gpus)
    if frame.attrs["simulated"]:
        warn_once("these GPUs are simulated")
    return frame


def nv_gpu_stat_query(
    time_up_to: float | None = None, collect_file: CollectFile = None
) -> dict[str, Any] | None:
    """The history up to a time in epoch seconds (None or 0: all), newest last. None if empty.

    `timestamp` has a value for each row, and `temperature_gpu`, `utilization_gpu`, `power_draw`
    and `memory_used` a column for each GPU.
    """
    history = read_history(collect_file, 0, time_up_to or _END_OF_TIME_S)
    return history if history and len(history["timestamp"]) else None


def collect_path(collect_file: CollectFile) -> Path:
    return Path(os.path.expanduser(collect_file or compat.NV_GPU_STAT_COLLECT_FILE)).absolute()


def tape_folder(collect_file: CollectFile) -> Path:
    """Where the collector of that file writes. The old script's file itself is left alone."""
    path = collect_path(collect_file)
    return path if path.is_dir() else path.with_name(path.name + ".tapes")


def read_history(collect_file: CollectFile, from_s: float, to_s: float) -> History | None:
    """From the file or its collector's tapes, whichever was written last. None with neither."""
    path, folder = collect_path(collect_file), tape_folder(collect_file)
    written_s = {}
    for candidate in [path, *folder.glob("*.tape")]:
        # The collector deletes expired tapes meanwhile, and a new one begins with nothing on it.
        empty_bytes = 0 if candidate == path else _PREAMBLE_BYTES
        with contextlib.suppress(FileNotFoundError):
            if candidate.is_file() and (status := candidate.stat()).st_size > empty_bytes:
                written_s[candidate] = status.st_mtime
    if not written_s:
        return None
    newest = max(written_s, key=written_s.__getitem__)
    if newest == path:
        if path.suffix == ".tape":
            return _read_tapes([path], from_s, to_s)
        return _read_hdf5(path, from_s, to_s)
    written_s.pop(path, None)
    recent = [tape for tape, time_s in written_s.items() if time_s >= from_s - _CLOCK_SLACK_S]
    try:
        return _read_tapes(recent or [newest], from_s, to_s)
    except _core.Error:
        # Of a folder, the tapes that cannot be read are left out.
        return _read_tapes([folder], from_s, to_s)


def _read_tapes(paths: list[Path], from_s: float, to_s: float) -> History:
    import numpy as np

    tape = _core.Tape([os.fsencode(path) for path in paths])
    limits_ms = (round(1000 * min(max(time_s, 0), _END_OF_TIME_S)) for time_s in (from_s, to_s))
    table = io.BytesIO(tape.tick_table(*limits_ms))
    heading = json.loads(table.readline())
    rows = np.frombuffer(table.read()).reshape(-1, _table.tick_width(heading))
    return History(
        {name: values.copy() for name, values in _table.tick_arrays(heading, rows).items()},
        [gpu["label"] for gpu in heading["gpus"]],
        [gpu["host"] or "" for gpu in heading["gpus"]],
        heading["simulated"],
    )


def _read_hdf5(path: Path, from_s: float, to_s: float) -> History:
    h5py = _table.require("h5py")
    try:
        # The old collector may have it open.
        with h5py.File(path, "r", locking=False) as file:
            times = file["timestamp"][:]
            wanted = (times >= from_s) & (times <= to_s)
            arrays = {"timestamp": times[wanted]}
            for name in _table.NV_GPU_STAT_NAMES.values():
                arrays[name] = file[name][:][wanted, :]
            labels = file.attrs.get("gpus", range(arrays["memory_used"].shape[1]))
            return History(
                arrays,
                [str(label) for label in labels],
                list(file.attrs.get("hosts", [])),
                bool(file.attrs.get("simulated", False)),
            )
    except (OSError, KeyError, IndexError, TypeError, ValueError) as error:
        raise _core.Error(
            f"cannot read {path} as nv_gpu_stat's history ({error}); "
            "`gputape export TAPE -o FILE.h5 --layout nv-gpu-stat` writes one"
        ) from None
