"""Records 8 simulated GPUs every 10 ms for long. Exits with 1 if anything grows or is lost.

`run` has steps and `record --keep` rotates, so the two record side by side.
"""

from __future__ import annotations

import argparse
import contextlib
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Any

import psutil
from overhead import GPUS, Bench, memory_during_alerts, own_processes, pss_mib
from stalls import Stalls

INTERVAL_S = 0.01
KEEP_S = 120
TICKS_FOR_ONE_EXCUSED = 1000
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S.%f%z"

STEPPING_JOB = """
import subprocess, sys, time, gputape
work, steps = subprocess.Popen(sys.argv[1:]), 0
while work.poll() is None:
    with gputape.span("epoch"):
        for _ in gputape.steps(range(100)):
            time.sleep(0.005)
            steps += 1
print(steps)
"""


class Watched:
    """What one command's processes hold, over time."""

    def __init__(self, bench: Bench, *arguments: str) -> None:
        self.name = arguments[0]
        self.process = subprocess.Popen(
            [bench.gputape, self.name, "-i", f"{INTERVAL_S}s", *arguments[1:]],
            env=bench.env,
            stdout=subprocess.PIPE,
        )
        self.memory_mib: list[float] = []
        self.with_alerts_mib: list[float] = []
        self.descriptors: list[int] = []

    def look(self) -> None:
        pids = own_processes(self.process.pid)
        self.memory_mib.append(sum(map(pss_mib, pids)))
        # The witness holds none, and only root may count them.
        counted = [psutil.Process(pid) for pid in pids]
        self.descriptors.append(sum(of.num_fds() for of in counted if "gputape" in of.name()))

    def show_growth(self, bench: Bench) -> None:
        quarter = len(self.memory_mib) // 4
        early, late = slice(quarter, 2 * quarter), slice(3 * quarter, None)
        highest_mib = max(self.memory_mib + self.with_alerts_mib)
        bench.show(f"{self.name}: memory (PSS), highest", highest_mib, "MiB", 12)
        growth_mib = median(self.memory_mib[late]) - median(self.memory_mib[early])
        bench.show("  median, second quarter to last", growth_mib, "MiB", 0.5)
        growth_mib = max(self.memory_mib[late]) - max(self.memory_mib[early])
        bench.show("  highest, second quarter to last", growth_mib, "MiB", 0.5)
        growth = min(self.descriptors[late]) - min(self.descriptors[early])
        bench.show("  growth of its descriptors", growth, "", 0)


def summary_of(bench: Bench, tapes: list[Path]) -> Any:
    return json.loads(subprocess.check_output([bench.gputape, "report", "--json", "-", *tapes]))


def ticks_read(bench: Bench, tapes: list[Path]) -> tuple[float, list[set[int]]]:
    """The Unix time of the first tick, and for each GPU the ticks with a reading of its power."""
    table = bench.folder / "readings.csv"
    subprocess.run([bench.gputape, "export", "-o", table, *tapes], check=True)
    began, ticks = None, defaultdict(set)
    with table.open() as lines:
        for row in csv.DictReader(lines):
            elapsed_s = float(row["elapsed_s"])
            began = began or datetime.strptime(row["time"], TIME_FORMAT).timestamp() - elapsed_s
            if row["power_w"]:
                ticks[row["uuid"]].add(round(1000 * elapsed_s) // round(1000 * INTERVAL_S))
    if began is None or len(ticks) != GPUS:
        sys.exit(f"only {len(ticks)} of {GPUS} GPUs have readings")
    return began, list(ticks.values())


def show_losses(bench: Bench, tapes: list[Path], stalls: list[tuple[float, float]]) -> Any:
    """A tick is skipped if the machine wakes the recorder a whole interval late."""
    summary = summary_of(bench, tapes)
    began, read = ticks_read(bench, tapes)
    # The driver starts in the first interval, and the last is cut short.
    due = set(range(1, int(summary["duration_s"] / INTERVAL_S)))
    missed = due - set.intersection(*read)
    stalled = set[int]()
    for stall in stalls:
        first, last = (int((moment - began) / INTERVAL_S) for moment in stall)
        stalled.update(range(first, last + 1))
    bench.show("  ticks due", len(due), "")
    bench.show("  touched by a stall of the machine", len(due & stalled), "")
    excused = len(due) // TICKS_FOR_ONE_EXCUSED
    bench.show("  lacking a reading, in a stall", len(missed & stalled), "", excused)
    bench.show("  lacking a reading, outside any", len(missed - stalled), "", 0)
    bench.show("  events, such as damage", len(summary["events"]), "", 0)
    return summary


def soak(bench: Bench, seconds: float) -> None:
    bench.script()
    history, kept, tape = (bench.folder / name for name in ("history", "kept", "run.tape"))
    kept.mkdir()

    def keep_segments() -> None:
        for segment in history.glob("*.tape"):
            with contextlib.suppress(FileExistsError, FileNotFoundError):
                os.link(segment, kept / segment.name)

    loops = Stalls(INTERVAL_S)
    record = Watched(bench, "record", "--keep", f"{KEEP_S}s", "-o", str(history))
    job = [sys.executable, "-c", STEPPING_JOB, *bench.job(seconds)]
    run = Watched(bench, "run", "-q", "-o", str(tape), *job)
    deadline = time.monotonic() + seconds
    told_min = None
    while (left_s := deadline - time.monotonic()) > 10:
        if told_min != (left_min := round(left_s / 60)):
            print(f"soak: {left_min} min to go", file=sys.stderr)
            told_min = left_min
        run.with_alerts_mib += memory_during_alerts(run.process.pid, 2)
        record.look()
        run.look()
        keep_segments()
    steps_made = int(run.process.communicate()[0])
    record.process.terminate()
    record.process.wait()
    stalls = loops.stop()
    keep_segments()

    run.show_growth(bench)
    summary = show_losses(bench, [tape], stalls)
    bench.show("  steps made", steps_made, "")
    bench.show("  steps not on the tape", abs(steps_made - summary["steps"]["count"]), "", 0)
    record.show_growth(bench)
    show_losses(bench, sorted(kept.iterdir()), stalls)
    bench.show("  tapes written", len(list(kept.iterdir())), "")
    bench.show("  tapes left", len(list(history.iterdir())), "", 27)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--minutes", type=float, default=30)
    arguments = parser.parse_args()
    if arguments.minutes < 1:
        parser.error("--minutes must be at least 1")
    print(f"On {GPUS} simulated GPUs, for {arguments.minutes:g} minutes:")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.build.resolve(), Path(folder))
        soak(bench, 60 * arguments.minutes)
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
