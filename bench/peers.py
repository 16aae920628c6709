"""Measures gputape beside other monitors on 8 simulated GPUs. Exits with 1 at a missed target."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path

import psutil
from overhead import GPUS, Bench, cpu_s, own_processes, pss_mib

MONITORS = ["floor", "gputape", "nvidia-ml-py", "Zeus", "gpustat", "nvitop"]
WARM_UP_S = 8
ROUNDS = 3
SLOWDOWN_PAIRS = 100

# One for each core, so that there is no idle one for the recorder to hide on.
CPU_BOUND_JOB = """
import os, time
began = time.perf_counter()
for _ in range(len(os.sched_getaffinity(0))):
    if os.fork() == 0:
        sum(i * i for i in range(15_000_000))
        os._exit(0)
for _ in os.sched_getaffinity(0): os.wait()
print(time.perf_counter() - began)
"""


@dataclass
class Cost:
    cpu_pct: float
    memory_mib: float
    calls_per_s: float  # a GPU
    driver_pct: float


def start(bench: Bench, monitor: str, job: list[str]) -> list[subprocess.Popen[bytes]]:
    """The monitor first, each in a process group of its own."""
    if monitor == "gputape":
        commands = [[bench.gputape, "run", "-q", *job]]
    elif monitor == "floor":
        commands = [[str(bench.build / "bench/floor")], job]
    else:
        commands = [
            [sys.executable, str(Path(__file__).parent / "monitors/watch.py"), monitor],
            job,
        ]
    env = {**bench.env, "LD_LIBRARY_PATH": str(bench.sim)}
    # Zeus is ended by a signal, after which Python complains of its semaphores.
    env["PYTHONWARNINGS"] = "ignore:resource_tracker"
    return [subprocess.Popen(each, env=env, start_new_session=True) for each in commands]


def totals(bench: Bench, pids: list[int]) -> list[float]:
    """Time, CPU time, driver calls and time in the driver, so far."""
    truth = subprocess.check_output([bench.sim / "gputape-sim", "truth"], env=bench.env)
    gpus = json.loads(truth)["gpus"]
    calls = sum(gpu["calls"] for gpu in gpus)
    return [time.monotonic(), sum(map(cpu_s, pids)), calls, sum(gpu["driver_s"] for gpu in gpus)]


def cost_of(bench: Bench, monitor: str, seconds: float, latency_ms: float) -> Cost:
    bench.script(latency_ms=latency_ms)
    started = start(bench, monitor, bench.job(seconds + WARM_UP_S + 30))
    try:
        time.sleep(WARM_UP_S)
        root = started[0].pid
        family = [root, *(child.pid for child in psutil.Process(root).children(recursive=True))]
        pids = own_processes(root) if monitor == "gputape" else family
        before = totals(bench, pids)
        time.sleep(seconds)
        passed_s, used_s, calls, driver_s = (b - a for a, b in zip(before, totals(bench, pids)))
        if started[0].poll() is not None or calls == 0:
            sys.exit(f"{monitor} did not keep reading the GPUs; see its messages above")
        memory_mib = sum(map(pss_mib, pids))
    finally:
        for process in started:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            process.wait()
    per_gpu = calls / GPUS / passed_s
    return Cost(100 * used_s / passed_s, memory_mib, per_gpu, 100 * driver_s / passed_s)


def compare(bench: Bench, seconds: float, latency_ms: float, rounds: int) -> dict[str, Cost]:
    """The monitors take turns, so that a drift of the machine's speed falls on all."""
    print(f"\nEach call takes {latency_ms:g} ms more; median of {rounds} times {seconds:g} s")
    print(f"{'':<14}{'CPU %':>8}{'(range)':>16}{'PSS MiB':>9}{'calls/GPU/s':>13}{'driver %':>10}")
    taken = [
        {name: cost_of(bench, name, seconds, latency_ms) for name in MONITORS}
        for _ in range(rounds)
    ]
    costs = {}
    for name in MONITORS:
        figures = list(zip(*(astuple(each[name]) for each in taken)))
        cost = costs[name] = Cost(*map(statistics.median, figures))
        spread = f"({min(figures[0]):.3f}-{max(figures[0]):.3f})"
        print(
            f"{name:<14}{cost.cpu_pct:>8.3f}{spread:>16}{cost.memory_mib:>9.1f}"
            f"{cost.calls_per_s:>13.1f}{cost.driver_pct:>10.2f}"
        )
    return costs


def slowdown(bench: Bench) -> None:
    """In pairs whose order alternates, and short ones, as a shared machine's speed drifts."""
    bench.script()
    job = [sys.executable, "-c", CPU_BOUND_JOB]
    commands = {"alone": job, "recorded": [bench.gputape, "run", "-q", *job]}
    changes_pct = []
    for pair in range(SLOWDOWN_PAIRS):
        order = sorted(commands, reverse=pair % 2 == 1)
        took_s = {
            way: float(subprocess.check_output(commands[way], env=bench.env)) for way in order
        }
        changes_pct.append(100 * (took_s["recorded"] / took_s["alone"] - 1))
    name = f"Slowdown of a CPU-bound job, mean of {SLOWDOWN_PAIRS} pairs"
    bench.show(name, statistics.mean(changes_pct), "%")
    noise_pct = 2 * statistics.stdev(changes_pct) / SLOWDOWN_PAIRS**0.5
    bench.show("  its noise, as two standard errors", noise_pct, "%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="for each monitor, in all")
    arguments = parser.parse_args()
    print(f"Beside other monitors, on {GPUS} simulated GPUs at 10 Hz:")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.build.resolve(), Path(folder))
        costs = compare(bench, arguments.seconds / ROUNDS, 0, ROUNDS)
        ours = costs["gputape"].cpu_pct
        bench.show("gputape's CPU over the floor's", ours / costs["floor"].cpu_pct, "times", 3)
        share_pct = 100 * ours / costs["nvitop"].cpu_pct
        bench.show("gputape's CPU as a share of nvitop's", share_pct, "%", 100 / 15)
        compare(bench, arguments.seconds / 2, 5, 1)
        print()
        slowdown(bench)
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
