"""Measures what stacks add for 8 Python ranks on simulated GPUs. Exits with 1 on a miss.

The jobs with and without stacks run side by side, so that both meet the same machine.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from overhead import GPUS, Bench, cpu_s, own_processes, pss_mib
from tape_bytes import READER

read_tape = READER["read_tape"]

EARLY_S = 90  # for which the recorder hurries, whatever the GPUs do
SETTLED_S = 150  # by when it has spent what it may save up
DAY_S = 86_400

# A shell gives no input to a command in the background, unless it is named.
RANKS = """
exec 3<&0
for rank in $(seq 0 $(($WORLD_SIZE - 1))); do RANK=$rank "$@" $rank $LOAD <&3 & done
wait
"""


@dataclass
class Spent:
    time_s: float
    cpu_s: float
    tape_bytes: int


class Run:
    def __init__(self, build: Path, folder: Path, load: float, *options: str, **env: str) -> None:
        folder.mkdir()
        bench = Bench(build, folder)
        bench.script()
        self.tape = folder / "run.tape"
        script = Path(__file__).with_name("stacks_job.py")
        rank = [sys.executable, "-S", str(script), str(bench.sim / "libgputape-simjob.so")]
        job = ["sh", "-c", RANKS, "sh", *rank]
        self.began_s = time.monotonic()
        self.wrapper = subprocess.Popen(
            [bench.gputape, "run", "-q", "-o", self.tape, *options, *job],
            env={**bench.env, "WORLD_SIZE": str(GPUS), "LOAD": str(load), **env},
            stdin=subprocess.PIPE,
        )
        self.spent = [Spent(0, 0, 0)]
        self.memory_mib = 0.0

    def look(self) -> None:
        pids = own_processes(self.wrapper.pid)
        time_s = time.monotonic() - self.began_s
        self.spent.append(Spent(time_s, sum(map(cpu_s, pids)), self.tape.stat().st_size))
        self.memory_mib = max(self.memory_mib, sum(map(pss_mib, pids)))

    def rates(self, period: int) -> tuple[float, float]:
        """The percent of a core, and the bytes a second."""
        before, after = self.spent[period : period + 2]
        length_s = after.time_s - before.time_s
        share = (after.cpu_s - before.cpu_s) / length_s
        return 100 * share, (after.tape_bytes - before.tape_bytes) / length_s

    def slowest_rank_hz(self, period: int) -> float:
        before, after = self.spent[period : period + 2]
        counts = [0] * GPUS
        for sample in read_tape(self.tape).stacks:
            if (
                sample["thread"]["is_main"]
                and before.time_s <= sample["time_ms"] / 1e3 < after.time_s
            ):
                counts[sample["thread"]["rank"]] += len(sample["frames"]) >= 40
        return min(counts) / (after.time_s - before.time_s)


def compare(bench: Bench, name: str, read: Run, unread: Run, most_pct: float) -> None:
    for period, when, target in ((0, f"the first {EARLY_S} s", None), (2, "settled", most_pct)):
        (cpu_pct, size), (other_cpu_pct, other_size) = read.rates(period), unread.rates(period)
        bench.show(f"{name}, {when}: CPU added", cpu_pct - other_cpu_pct, "%", target)
        bench.show("  without stacks", other_cpu_pct, "%")
        bench.show("  tape added", size - other_size, "B/s")
        rate_hz = read.slowest_rank_hz(period)
        bench.show("  samples of a rank's main thread", rate_hz, "/s")
        # A budget is easily kept by reading nothing.
        bench.show("  time between them", 1 / rate_hz if rate_hz else float("inf"), "s", 1.5)
    bench.show("  memory (PSS) of all its processes", read.memory_mib, "MiB", 12)
    bench.show("  without stacks", unread.memory_mib, "MiB")


def measure_runs(bench: Bench, seconds: float) -> None:
    working, working_unread, idling, idling_unread = runs = [
        Run(bench.build, bench.folder / f"{load}{len(options)}", load, *options)
        for load in (1, 0)
        for options in ((), ("--no-stacks",))
    ]
    for until_s in (EARLY_S, SETTLED_S, SETTLED_S + seconds):
        time.sleep(working.began_s + until_s - time.monotonic())
        for run in runs:
            run.look()
    for run in runs:
        run.wrapper.communicate()
    compare(bench, "Working", working, working_unread, 0.3)
    compare(bench, "Idling", idling, idling_unread, 2)


def measure_days(bench: Bench) -> None:
    """The tape's reserve lasts longer than a benchmark, so the day is one of simulated time."""
    for line in subprocess.check_output([bench.build / "bench/stack-day"], text=True).splitlines():
        name, size, samples = line.split("\t")
        bench.show(f"A day, {name}", int(size) / 2**20, "MiB", 10)
        bench.show("  samples of a rank's main thread", int(samples) / DAY_S, "/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=float, default=120, help="of the settled measurement")
    arguments = parser.parse_args()
    if arguments.seconds < 10:
        parser.error("--seconds must be at least 10")
    print(f"With {GPUS} Python ranks on simulated GPUs:")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.build.resolve(), Path(folder))
        measure_runs(bench, arguments.seconds)
        measure_days(bench)
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
