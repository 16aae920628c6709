"""Where a live tape's bytes go, and what its readings would take in longer blocks."""

from __future__ import annotations

import runpy
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

READER = runpy.run_path(str(Path(__file__).resolve().parents[1] / "tests/support/tape_reader.py"))
SAMPLES, PROCESS_LIST = 16, 17

# Source, interval and times, with the values by metric.
Group = tuple[int, int, list[int], dict[int, list[int]]]


def uvar_bytes(number: int) -> int:
    return max(1, -(-number.bit_length() // 7))


def svar_bytes(number: int) -> int:
    return uvar_bytes(2 * number if number >= 0 else -2 * number - 1)


def packed_bytes(values: list[int]) -> tuple[int, int]:
    """Those of the first value, base and width, and those of the fields."""
    steps = [later - earlier for earlier, later in zip(values, values[1:])]
    if not steps:
        return svar_bytes(values[0]), 0
    width = (max(steps) - min(steps)).bit_length()
    return svar_bytes(values[0]) + svar_bytes(min(steps)) + 1, -(-len(steps) * width // 8)


def groups_in(payload: Any) -> Iterator[Group]:
    for _ in payload.items():
        source, interval, count = payload.uvar(), payload.time(), payload.uvar()
        times = payload.packed(count)
        yield (
            source,
            interval,
            times,
            {payload.uvar(): payload.packed(count) for _ in payload.items()},
        )


def parts_of(groups: list[Group]) -> Counter[str]:
    parts: Counter[str] = Counter()
    for source, interval, times, columns in groups:
        counts = (source, interval, len(times), len(columns))
        parts["times"] += sum(map(uvar_bytes, counts)) + sum(packed_bytes(times))
        for values in columns.values():
            start, fields = packed_bytes(values)
            parts["the start of each column"] += 1 + start
            parts["changes within a block"] += fields
    return parts


def in_blocks(groups: list[Group], block_ms: int) -> list[Group]:
    series = defaultdict(list)
    for source, interval, times, columns in groups:
        for metric, values in columns.items():
            for time, value in zip(times, values):
                series[time // block_ms, source, interval, metric].append((time, value))
    joined: dict[tuple[int, int, tuple[int, ...]], dict[int, list[int]]] = defaultdict(dict)
    for (_, source, interval, metric), readings in series.items():
        shared = tuple(time for time, _ in readings)
        joined[source, interval, shared][metric] = [value for _, value in readings]
    return [(source, interval, list(at), of) for (source, interval, at), of in joined.items()]


def breakdown(tape: Path, block_ms: int) -> tuple[Counter[str], int]:
    """The bytes by part, and their sum if the same readings were written every `block_ms`.

    Facts are left out, as a day has no more of them than a minute.
    """
    groups: list[Group] = []
    sizes: Counter[int] = Counter()
    for offset, end, kind, payload in READER["sound_records"](tape.read_bytes()):
        sizes[kind] += end - offset if kind >= SAMPLES else 0
        if kind == SAMPLES:
            groups += groups_in(READER["Payload"](payload))
    parts = parts_of(groups)
    saved = sum(parts.values()) - sum(parts_of(in_blocks(groups, block_ms)).values())
    parts["process lists"] = sizes[PROCESS_LIST]
    parts["framing"] = sum(sizes.values()) - sum(parts.values())
    return parts, sum(sizes.values()) - saved
