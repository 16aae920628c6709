"""Records 8 simulated GPUs every 10 ms for long. Exits with 1 if anything grows or is lost.

`run` has steps and `record --keep` rotates, so the two record side by side.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil
from overhead import GPUS, Bench, own_processes, pss_mib

INTERVAL_S = 0.01
KEEP_S = 120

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
        bench.show(f"{self.name}: memory (PSS), highest", max(self.memory_mib), "MiB", 12)
        growth_mib = max(self.memory_mib[late]) - max(self.memory_mib[early])
        bench.show("  growth from the second quarter to the last", growth_mib, "MiB", 0.5)
        growth = min(self.descriptors[late]) - min(self.descriptors[early])
        bench.show("  growth of its descriptors", growth, "", 0)


def summary_of(bench: Bench, tapes: list[Path]) -> Any:
    return json.loads(subprocess.check_output([bench.gputape, "report", "--json", "-", *tapes]))


def show_losses(bench: Bench, summary: Any) -> None:
    """A tick is skipped if the machine wakes the recorder a whole interval late."""
    # The driver starts in the first interval, and the last is cut short.
    due = int(summary["duration_s"] / INTERVAL_S) - 1
    fewest = min(gpu["metrics"]["power_w"]["count"] for gpu in summary["gpus"])
    bench.show("  readings of a GPU's power, fewest", fewest, "")
    bench.show("  ticks without one", max(0, due - fewest), "", 0)
    bench.show("  events, such as damage", len(summary["events"]), "", 0)


def soak(bench: Bench, seconds: float) -> None:
    bench.script()
    history, kept, tape = (bench.folder / name for name in ("history", "kept", "run.tape"))
    kept.mkdir()

    def keep_segments() -> None:
        for segment in history.glob("*.tape"):
            with contextlib.suppress(FileExistsError, FileNotFoundError):
                os.link(segment, kept / segment.name)

    record = Watched(bench, "record", "--keep", f"{KEEP_S}s", "-o", str(history))
    job = [sys.executable, "-c", STEPPING_JOB, *bench.job(seconds)]
    run = Watched(bench, "run", "-q", "-o", str(tape), *job)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline - 10:
        time.sleep(2)
        record.look()
        run.look()
        keep_segments()
    steps_made = int(run.process.communicate()[0])
    record.process.terminate()
    record.process.wait()
    keep_segments()

    run.show_growth(bench)
    summary = summary_of(bench, [tape])
    show_losses(bench, summary)
    bench.show("  steps made", steps_made, "")
    bench.show("  steps not on the tape", abs(steps_made - summary["steps"]["count"]), "", 0)
    record.show_growth(bench)
    show_losses(bench, summary_of(bench, sorted(kept.iterdir())))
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
