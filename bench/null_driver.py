"""Measures gputape beside a bare loop, on a driver that costs nothing. Exits with 1 on a miss.

The loop and three recorded Python jobs run side by side, so that all meet the same machine.
"""

from __future__ import annotations

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from overhead import GPUS, Bench, children_named, cpu_s
from stacks import SETTLED_S, Run


def start(bench: Bench, name: str, *options: str, ranks: int = GPUS) -> Run:
    pids = bench.folder / name / "pids"
    library = bench.build / "bench/null/libnvidia-ml.so.1"
    env = {"GPUTAPE_NVML_LIBRARY": str(library), "NULL_NVML_PIDS": str(pids)}
    env["WORLD_SIZE"] = str(ranks)
    run = Run(bench.build, pids.parent, 1, *options, **env)
    found: list[int] = []
    while len(found) < ranks:
        if run.wrapper.poll() is not None:
            sys.exit("the job did not start; see its messages above")
        time.sleep(0.1)
        family = psutil.Process(run.wrapper.pid).children(recursive=True)
        found = [each.pid for each in family if each.name().startswith("python")]
    pids.with_suffix(".new").write_text(" ".join(map(str, found * (GPUS // ranks))))
    pids.with_suffix(".new").rename(pids)
    return run


def threads_of(run: Run) -> dict[int, tuple[float, int]]:
    """The CPU time and the wake-ups so far of each of the recorder's threads. 0 is the main."""
    (recorder,) = children_named(run.wrapper.pid, "gputape-record")
    threads = {}
    for file in Path(f"/proc/{recorder}/task").glob("*/schedstat"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            cpu_ns, _, runs = map(int, file.read_text().split())
            threads[int(file.parent.name) - recorder] = (cpu_ns / 1e9, runs)
    return threads


def measure(bench: Bench, settled_s: float, seconds: float) -> None:
    single, unread, read = runs = [
        start(bench, "single", "--no-stacks", ranks=1),
        start(bench, "unread", "--no-stacks"),
        start(bench, "read"),
    ]
    env = {
        "LD_LIBRARY_PATH": str(bench.build / "bench/null"),
        "NULL_NVML_PIDS": str(bench.folder / "read/pids"),
    }
    with subprocess.Popen(bench.build / "bench/floor", env=env) as floor:
        floor_s, threads = [], []
        for wait_s in (settled_s, seconds):
            time.sleep(wait_s)
            floor_s.append(cpu_s(floor.pid))
            threads.append(threads_of(unread))
            for run in runs:
                run.look()
        floor.terminate()
    for run in runs:
        run.wrapper.communicate()
    floor_pct = 100 * (floor_s[1] - floor_s[0]) / seconds
    print(f"{'CPU of the floor':<46}{floor_pct:>9.3f} %")
    for name, run, most in (
        ("one process, no stacks", single, 2),
        ("8 ranks, no stacks", unread, 2),
        ("8 ranks, with stacks", read, None),
    ):
        cpu_pct = run.rates(1)[0]
        print(f"{'CPU of gputape, ' + name:<46}{cpu_pct:>9.3f} %")
        bench.show("  over the floor's", cpu_pct / floor_pct, "times", most)
    before, after = threads
    sampler = max(before.keys() & after.keys(), key=lambda thread: after[thread][1])
    rest_pct = unread.rates(1)[0]
    print("Of the 8 ranks' figure without stacks, over the floor's:")
    for name, thread in (("the sampler's thread", sampler), ("the main thread", 0)):
        cpu_pct = 100 * (after[thread][0] - before[thread][0]) / seconds
        rest_pct -= cpu_pct
        bench.show(f"  {name}", cpu_pct / floor_pct, "times")
    bench.show("  the disk, the checks for hangs and the rest", rest_pct / floor_pct, "times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=float, default=90, help="of the measurement")
    parser.add_argument("--after", type=float, default=SETTLED_S, help="seconds before it")
    arguments = parser.parse_args()
    print(f"On a null driver with {GPUS} GPUs, at 10 Hz:")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.build.resolve(), Path(folder))
        measure(bench, arguments.after, arguments.seconds)
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
