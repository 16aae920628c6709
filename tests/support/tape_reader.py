"""A reader of tapes that follows docs/tape-format.md and shares no code with gputape."""

from __future__ import annotations

import itertools
import json
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path

MAGIC = b"\x89GPUTAPE"
PREAMBLE = MAGIC + struct.pack("<I", 1)
SYNC = b"\xffGTR"
LARGEST_PAYLOAD = 2**24
LONGEST_TIME = 2**46
MARK_KINDS = {1: "wait_begin", 2: "step_begin", 3: "step_end", 4: "span_begin", 5: "span_end"}
MARK_KINDS[7] = "step_off"
MALFORMED = (ValueError, LookupError, TypeError)


@dataclass
class Tape:
    """Facts are their JSON objects. The other dicts take their keys from the format's page."""

    header: dict = field(default_factory=dict)
    driver: dict | None = None
    devices: dict[int, dict] = field(default_factory=dict)
    job: dict | None = None
    events: list[dict] = field(default_factory=list)
    ending: dict | None = None
    # (source, metric name) -> [(time_ms, value in the metric's unit)]
    series: dict[tuple[int, str], list[tuple[int, float]]] = field(default_factory=dict)
    # {time_ms, source, processes: [{pid, memory_mib, in_job, name}]}
    processes: list[dict] = field(default_factory=list)
    described: list[dict] = field(default_factory=list)
    usage: list[dict] = field(default_factory=list)
    # {pid, rank, dropped, marks: [{time_us, kind, id, name}]}, with the kind by name
    marks: list[dict] = field(default_factory=list)
    # {time_ms, weight_ms, has_written, thread: {pid, parent_pid, id, is_main, rank},
    #  frames: [{file, function, line, call}]}, with the innermost frame first
    stacks: list[dict] = field(default_factory=list)
    # By their numbers. A node is the tuple of its frames.
    texts: dict[int, str] = field(default_factory=lambda: {0: ""})
    nodes: dict[int, tuple] = field(default_factory=lambda: {0: ()})
    threads: dict[int, dict] = field(default_factory=dict)
    # Their tallies, under "series", hold stored integers.
    rollups: list[dict] = field(default_factory=list)
    damaged: bool = False


def wrap(value):
    return (value + 2**63) % 2**64 - 2**63


class Payload:
    def __init__(self, data):
        self.data, self.at = data, 0

    def take(self, count):
        self.at += count
        if self.at > len(self.data):
            raise ValueError("the payload ends early")
        return self.data[self.at - count : self.at]

    def skip(self, expected):
        return self.data.startswith(expected, self.at) and self.take(len(expected))

    def uvar(self, highest=2**64 - 1):
        value = 0
        for shift in range(0, 70, 7):
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            if value > highest:
                break
            if byte < 0x80:
                return value
        raise ValueError("a number is too large")

    def svar(self):
        value = self.uvar()
        return (value >> 1) ^ -(value & 1)

    def opt(self):
        value = self.uvar()
        return value - 1 if value else None

    def time(self):
        return self.uvar(LONGEST_TIME)

    def text(self):
        return self.take(self.uvar()).decode()

    def items(self):
        return range(self.uvar())

    def packed(self, count):
        values = [self.svar()]
        if count > 1:
            base, width = self.svar(), self.uvar(64)
            data = self.take(((count - 1) * width + 7) // 8)
            for i in range(count - 1):
                start, shift = divmod(i * width, 8)
                bits = int.from_bytes(data[start : start + 9], "little") >> shift
                values.append(wrap(values[-1] + base + bits % 2**width))
        return values


def read_samples(tape, payload):
    metrics = tape.header["metrics"]
    for _ in payload.items():
        source, _interval, count = payload.uvar(4096), payload.time(), payload.uvar(65536)
        times = payload.packed(count)
        if not count or times[0] < 0 or times[-1] > LONGEST_TIME or times != sorted(times):
            raise ValueError("impossible times")
        for _ in payload.items():
            number, stored = payload.uvar(), payload.packed(count)
            if number < len(metrics):
                name, _unit, decimals = metrics[number][:3]
                values = [value / 10**decimals for value in stored] if decimals else stored
                tape.series.setdefault((source, name), []).extend(zip(times, values))


def read_processes(payload):
    listing = {"time_ms": payload.time(), "source": payload.uvar(4096), "processes": []}
    for _ in payload.items():
        pid, memory, flags, name = payload.uvar(), payload.opt(), payload.uvar(), payload.text()
        process = {"pid": pid, "memory_mib": memory, "in_job": bool(flags & 1), "name": name}
        listing["processes"].append(process)
    return listing


def read_marks(payload):
    batch = {"pid": payload.uvar(), "rank": payload.opt(), "dropped": payload.uvar(), "marks": []}
    names = ["", *(payload.text() for _ in payload.items())]
    time_us = 0
    for _ in payload.items():
        time_us += payload.svar()
        if not 0 <= time_us <= LONGEST_TIME * 1000:
            raise ValueError("impossible time")
        kind, span, name = MARK_KINDS.get(payload.uvar()), payload.uvar(), names[payload.uvar()]
        if kind:
            batch["marks"].append({"time_us": time_us, "kind": kind, "id": span, "name": name})
    return batch


def numbers(payload):
    count = payload.uvar()
    first = payload.uvar() if count else 1
    return range(first, first + count)


def read_rounds(tape, payload):
    samples, time_ms = [], 0
    for _ in payload.items():
        time_ms += payload.svar()
        weight_ms, has_written = payload.time(), bool(payload.uvar() & 1)
        for _ in payload.items():
            thread, frames = tape.threads.get(payload.uvar()), tape.nodes.get(payload.uvar())
            if thread and frames is not None:
                sample = {"thread": thread, "frames": list(frames), "has_written": has_written}
                samples.append({"time_ms": time_ms, "weight_ms": weight_ms, **sample})
    return samples


def read_stacks(tape, payload):
    for number in numbers(payload):
        tape.texts[number] = payload.text()
    for number in numbers(payload):
        back, file, function, line, call = (payload.uvar() for _ in range(5))
        callers = tape.nodes.get(number - back if back else 0)
        if callers is not None and {file, function, call} <= tape.texts.keys():
            names = {"file": tape.texts[file], "function": tape.texts[function]}
            tape.nodes[number] = ({**names, "line": line, "call": tape.texts[call]}, *callers)
    for number in numbers(payload):
        thread = {key: payload.uvar() for key in ("pid", "parent_pid", "id")}
        tape.threads[number] = {
            **thread,
            "is_main": bool(payload.uvar() & 1),
            "rank": payload.opt(),
        }
    tape.stacks += read_rounds(tape, payload)


def read_usage(payload):
    usage = {"time_ms": payload.time(), "length_ms": payload.time()}
    parts = ("held_ms", "idle_ms", "unjudged_ms", "unmetered_ms", "energy_mj")
    usage["accounts"] = [
        {"source": payload.uvar(), "uid": payload.opt(), **{key: payload.uvar() for key in parts}}
        for _ in payload.items()
    ]
    usage["peaks_mib"] = dict((payload.opt(), payload.uvar()) for _ in payload.items())
    usage["processes"] = [
        {key: payload.uvar() for key in ("source", "pid", "before_end_ms", "idle_ms")}
        | {key: payload.opt() for key in ("memory_mib", "utilization_pct", "cpu_pct", "rss_mib")}
        for _ in payload.items()
    ]
    usage["host"] = {key: payload.opt() for key in ("cpu_pct", "used_mib", "total_mib")}
    return usage


def read_tally(payload):
    tally = {"count": payload.uvar()}
    for key in ("first", "last"):
        tally[key] = (payload.time(), payload.svar(), payload.time())
    tally.update(lowest=payload.svar(), highest=payload.svar(), covered=payload.time())
    sums = struct.unpack("<3d", payload.take(24))
    tally.update(zip(("plain_sum", "weighted_sum", "weighted_squares"), sums), bins=[])
    top = tally["lowest"]
    for _ in payload.items():
        top = wrap(top + payload.uvar())
        tally["bins"].append((top, payload.time()))
    return tally


def read_rollup(tape, payload, offset):
    metrics = tape.header["metrics"]
    rollup = {key: payload.uvar() for key in ("level", "end", "begin", "previous", "last_child")}
    rollup["facts"] = [payload.uvar() for _ in payload.items()]
    rollup["counts"] = dict((payload.uvar(), payload.uvar()) for _ in payload.items())
    rollup["series"] = {}
    for _ in payload.items():
        source, number, tally = payload.uvar(4096), payload.uvar(), read_tally(payload)
        if number < len(metrics):
            rollup["series"][source, metrics[number][0]] = tally
    if payload.skip(b"MRK1"):
        payload.time(), payload.time(), payload.take(payload.uvar())
    if payload.skip(b"STK1"):
        stacks = Payload(payload.take(payload.uvar()))
        rollup["definitions"] = list(itertools.accumulate(stacks.uvar() for _ in stacks.items()))
        rollup["stacks"] = read_rounds(tape, stacks)
    if payload.skip(b"USE1"):
        rollup["usage"] = read_usage(Payload(payload.take(payload.uvar())))
    if rollup["end"] == offset:
        tape.rollups.append(rollup)


def read_fact(data, *required):
    fact = json.loads(data.decode())
    if not isinstance(fact, dict) or any(fact.get(key) is None for key in required):
        raise ValueError("a required key is missing")
    return fact


def read_record(tape, kind, data, offset):
    if kind == 2:
        tape.driver = read_fact(data)
    elif kind == 3:
        device = read_fact(data, "source")
        tape.devices[device["source"]] = device
    elif kind == 4:
        tape.job = read_fact(data)
    elif kind == 5:
        tape.events.append(read_fact(data, "time_ms", "source"))
    elif kind == 6:
        tape.ending = read_fact(data, "time_ms")
    elif kind == 7:
        tape.described.append(read_fact(data, "time_ms", "pid"))
    elif kind == 16:
        read_samples(tape, Payload(data))
    elif kind == 17:
        tape.processes.append(read_processes(Payload(data)))
    elif kind == 18:
        tape.marks.append(read_marks(Payload(data)))
    elif kind == 19:
        read_rollup(tape, Payload(data), offset)
    elif kind == 20:
        read_stacks(tape, Payload(data))
    elif kind == 21:
        tape.usage.append(read_usage(Payload(data)))


def claimed_end(data, offset):
    """Where a record at `offset` says that it ends; None if it has no valid marker and length."""
    length = int.from_bytes(data[offset + 5 : offset + 9], "little")
    valid = data.startswith(SYNC, offset) and length <= LARGEST_PAYLOAD
    return offset + 13 + length if valid else None


def sound_records(data):
    """Yields (offset, end, type, payload)."""
    at = len(PREAMBLE)
    while (at := data.find(SYNC, at)) >= 0:
        end = claimed_end(data, at)
        whole = end is not None and end <= len(data)
        if whole and struct.pack("<I", zlib.crc32(data[at + 4 : end - 4])) == data[end - 4 : end]:
            yield at, end, data[at + 4], data[at + 9 : end - 4]
            at = end
        else:
            at += 1


def is_torn(tail):
    tail = tail.rstrip(b"\0")
    return len(tail) < 9 or (claimed_end(tail, 0) or 0) > len(tail)


def read_tape(path) -> Tape:
    """Raises ValueError if the file is no tape, or is of a later format."""
    data = Path(path).read_bytes()
    if data.startswith(MAGIC) and int.from_bytes(data[8:12], "little") > 1:
        raise ValueError(f"{path} is in a later tape format: upgrade the reader")
    tape = Tape(damaged=not data.startswith(PREAMBLE))
    read_to = len(PREAMBLE)
    for offset, end, kind, payload in sound_records(data):
        tape.damaged |= offset != read_to
        read_to = end
        try:
            if kind == 1:
                header = read_fact(payload, "started_unix_ms", "metrics")
                appended = offset > 12 and data.startswith(MAGIC, offset - 12)
                if appended or (tape.header or header).get("id") != header.get("id"):
                    tape.damaged = True
                    break
                tape.header = header
            elif tape.header:
                read_record(tape, kind, payload, offset)
        except MALFORMED:
            tape.damaged |= kind != 19
    if not tape.header:
        raise ValueError(f"{path} is not a tape, or has lost its header")
    tape.damaged |= not is_torn(data[read_to:])
    return tape
