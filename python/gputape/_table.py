#!/usr/bin/env python3
"""Turns the table that `gputape` sends on standard input into Parquet or HDF5 on standard output.

Private to gputape. It imports nothing of its package, so that it also works as a lone script.
src/views/number_table.hpp describes the input.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Numbers = NDArray[np.float64]

EXTRAS = {"pyarrow": "parquet", "h5py": "hdf5"}
BATCH_BYTES = 16 << 20
CHUNK_ROWS = 4096

# nv-gpu-stat's datasets besides `timestamp`, by metric.
NV_GPU_STAT_NAMES = {
    "temperature_c": "temperature_gpu",
    "utilization_pct": "utilization_gpu",
    "power_w": "power_draw",
    "memory_used_mib": "memory_used",
}


def require(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        cure = f"{sys.executable} -m pip install {module}"
        extra = f"gputape[{EXTRAS.get(module, module)}]"
        raise ImportError(f"{error}; install the extra {extra}, or run {cure}") from None


def batches(source: IO[bytes], width: int) -> Iterator[Numbers]:
    import numpy as np

    row_bytes = 8 * width
    while data := source.read(max(1, BATCH_BYTES // row_bytes) * row_bytes):
        yield np.frombuffer(data).reshape(-1, width)


def tick_width(heading: Any) -> int:
    return 1 + len(heading["metrics"]) * len(heading["gpus"])


def tick_arrays(heading: Any, rows: Numbers) -> dict[str, Numbers]:
    count = len(heading["gpus"])
    arrays = {"timestamp": rows[:, 0]}
    for i, metric in enumerate(heading["metrics"]):
        arrays[NV_GPU_STAT_NAMES[metric["name"]]] = rows[:, 1 + i * count : 1 + (i + 1) * count]
    return arrays


def write_parquet(heading: Any, source: IO[bytes], target: IO[bytes]) -> None:
    pa = require("pyarrow")
    import numpy as np
    from pyarrow import parquet

    def of_gpus(key: str, kind: Any) -> Any:
        return pa.array([gpu[key] for gpu in heading["gpus"]], kind)

    kinds = {"host": pa.string(), "index": pa.int32(), "mig_index": pa.int32(), "uuid": pa.string()}
    identities = [of_gpus(key, kind) for key, kind in kinds.items()]
    simulated = of_gpus("simulated", pa.bool_())
    time = pa.field("time", pa.timestamp("ms", "UTC"))
    metrics = [
        pa.field(
            metric["name"],
            pa.int64() if metric["is_whole"] else pa.float64(),
            metadata={"unit": metric["unit"]},
        )
        for metric in heading["metrics"]
    ]
    schema = pa.schema(
        [time, ("elapsed_s", pa.float64()), *kinds.items(), *metrics, ("simulated", pa.bool_())]
    )
    started_ms = heading["started_unix_ms"]
    with parquet.ParquetWriter(target, schema, compression="zstd") as writer:
        for rows in batches(source, 2 + len(metrics)):
            elapsed_ms, gpus, *readings = np.ascontiguousarray(rows.T)
            positions = pa.array(gpus.astype(np.int32))
            columns = [
                pa.nulls(len(rows), time.type)
                if started_ms is None
                else pa.array(elapsed_ms.astype(np.int64) + started_ms, time.type),
                pa.array(elapsed_ms / 1000),
                *(identity.take(positions) for identity in identities),
                *(
                    pa.array(values, mask=np.isnan(values)).cast(metric.type)
                    for values, metric in zip(readings, metrics)
                ),
                simulated.take(positions),
            ]
            writer.write_table(pa.table(columns, schema=schema))


def open_hdf5(heading: Any, target: IO[bytes]) -> Any:
    # Each dataset has a cache of its own, and there are many.
    file = require("h5py").File(target, "w", rdcc_nbytes=0, track_order=True)
    file.attrs["simulated"] = heading["simulated"]
    return file


def new_dataset(group: Any, name: str, *width: int) -> Any:
    return group.create_dataset(
        name,
        shape=(0, *width),
        maxshape=(None, *(None for _ in width)),
        chunks=(CHUNK_ROWS, *(1 for _ in width)),
        dtype="f8",
        fillvalue=float("nan"),
        shuffle=True,
        compression="gzip",
        compression_opts=1,
    )


def append(dataset: Any, values: Numbers) -> None:
    import numpy as np

    length = len(dataset)
    dataset.resize(length + len(values), axis=0)
    # What is never written takes no room, and reads as NaN.
    if not np.isnan(values).all():
        dataset[length:] = values


def storable(value: Any) -> Any:
    """HDF5's strings cannot hold a NUL."""
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


class GpuGroup:
    """One GPU's datasets. They are written in whole chunks, as a compressed one cannot grow."""

    def __init__(self, file: Any, heading: Any, position: int) -> None:
        group = file.create_group(f"gpu{position}", track_order=True)
        for key, value in heading["gpus"][position].items():
            if key != "label" and value is not None:
                group.attrs[key] = storable(value)
        times = [{"name": "time", "unit": "s"}, {"name": "elapsed_s", "unit": "s"}]
        self.datasets = []
        for column in times + heading["metrics"]:
            self.datasets.append(new_dataset(group, column["name"]))
            self.datasets[-1].attrs["unit"] = column["unit"]
        self.started_ms = heading["started_unix_ms"] or float("nan")
        self.waiting: list[Numbers] = []

    def write(self, unit_rows: int) -> None:
        """Writes what is waiting, down to a multiple of `unit_rows`."""
        import numpy as np

        if sum(map(len, self.waiting)) < unit_rows:
            return
        rows = np.concatenate(self.waiting)
        length = len(rows) - len(rows) % unit_rows
        self.waiting = [rows[length:].copy()]
        elapsed_ms, _, *readings = rows[:length].T
        columns = [(self.started_ms + elapsed_ms) / 1000, elapsed_ms / 1000, *readings]
        for dataset, values in zip(self.datasets, columns):
            append(dataset, values)


def write_hdf5(heading: Any, source: IO[bytes], target: IO[bytes]) -> None:
    with open_hdf5(heading, target) as file:
        groups = [GpuGroup(file, heading, position) for position in range(len(heading["gpus"]))]
        for rows in batches(source, 2 + len(heading["metrics"])):
            for position, group in enumerate(groups):
                group.waiting.append(rows[rows[:, 1] == position])
                group.write(CHUNK_ROWS)
        for group in groups:
            group.write(1)


def write_nv_gpu_stat(heading: Any, source: IO[bytes], target: IO[bytes]) -> None:
    with open_hdf5(heading, target) as file:
        file.attrs["gpus"] = [gpu["label"] for gpu in heading["gpus"]]
        file.attrs["hosts"] = [storable(gpu["host"] or "") for gpu in heading["gpus"]]
        new_dataset(file, "timestamp")
        for name in NV_GPU_STAT_NAMES.values():
            new_dataset(file, name, len(heading["gpus"]))
        for rows in batches(source, tick_width(heading)):
            for name, values in tick_arrays(heading, rows).items():
                append(file[name], values)


def versions() -> str:
    from importlib import metadata

    found = []
    for module, extra in EXTRAS.items():
        try:
            found.append(f"{module} {metadata.version(module)}")
        except metadata.PackageNotFoundError:
            found.append(f"no {module} (the extra gputape[{extra}])")
    return ", ".join(found)


def main() -> None:
    writers = {"parquet": write_parquet, "h5": write_hdf5, "nv-gpu-stat": write_nv_gpu_stat}
    if sys.argv[1:] == ["--version"]:
        print(versions())
        return
    if len(sys.argv) != 2 or sys.argv[1] not in writers:
        sys.exit("gputape-table is gputape's own helper; use `gputape export`")
    source = sys.stdin.buffer
    try:
        with open(sys.stdout.fileno(), "r+b", closefd=False) as target:
            writers[sys.argv[1]](json.loads(source.readline()), source, target)
    except (ImportError, OSError) as error:
        print(error, file=sys.stderr, flush=True)
        # After a failed write, HDF5 may crash while it tidies up.
        os._exit(1)


if __name__ == "__main__":
    main()
