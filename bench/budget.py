"""Measures the time that `gputape run` spends in slow drivers. Exits with 1 if it is too long."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from overhead import GPUS, Bench

# By then each call's cost is known, and the first burst of process lists is spent.
SETTLE_S = 12


@dataclass
class Case:
    name: str
    latency_ms: dict[str, float]
    visible: int = GPUS
    does_memory_change: bool = False
    # By metric: the longest mean interval that it may be slowed to, in ms.
    paces_ms: tuple[tuple[str, float], ...] = ()


CHEAP = {"Gpm": 0.2, "ComputeRunningProcesses": 0.2}
UNSLOWED = (("power_w", 110), ("sm_active_pct", 1100), ("job_memory_mib", 1100))
CASES = [
    Case("Every call takes 5 ms", {"nvml": 5}),
    Case("The same, while memory keeps changing", {"nvml": 5}, does_memory_change=True),
    Case("The same, with one GPU visible", {"nvml": 5}, visible=1),
    Case("Energy takes 3 ms", {**CHEAP, "TotalEnergyConsumption": 3}, paces_ms=UNSLOWED),
    Case("Utilization takes 10 ms", {**CHEAP, "UtilizationRates": 10}, paces_ms=UNSLOWED),
]


def job_of(bench: Bench, case: Case, seconds: float) -> list[str]:
    second_mib = 9500 if case.does_memory_change else 9000
    loop = [f"repeat={int(seconds / 0.4)}", "hold=9000", "sleep=0.2", f"hold={second_mib}"]
    worker = ["busy=0.9", *loop, "sleep=0.2", "end", "end"]
    workers = [step for gpu in range(case.visible) for step in ("fork", f"gpu={gpu}", *worker)]
    return [str(bench.sim / "gputape-sim"), "job", *workers, "wait"]


def measure(build: Path, case: Case, seconds: float) -> list[tuple[str, float, str, float]]:
    """Each figure with its name, unit and target."""
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(build, Path(folder))
        bench.script(latency_ms=case.latency_ms)
        bench.env["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, range(case.visible)))
        job = job_of(bench, case, SETTLE_S + seconds + 2)
        with subprocess.Popen([bench.gputape, "run", "-q", *job], env=bench.env):
            time.sleep(SETTLE_S)
            before_s, started = bench.driver_s(), time.monotonic()
            time.sleep(seconds)
            share = (bench.driver_s() - before_s) / (time.monotonic() - started)
        stretch = ["--from", f"{SETTLE_S}s", "--to", f"{SETTLE_S + seconds}s"]
        report = [bench.gputape, "report", "--json", "-", *stretch]
        gpus = json.loads(subprocess.check_output(report, env=bench.env))["gpus"]
    figures = [(case.name, 100 * share, "%", min(5.0, 2 * case.visible))]
    for metric, at_most_ms in case.paces_ms:
        fewest = min(gpu["metrics"][metric]["count"] for gpu in gpus)
        figures.append((f"  {metric} is read every", 1000 * seconds / fewest, "ms", at_most_ms))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    # The longest interval, so that each call is made its fair number of times.
    parser.add_argument("--seconds", type=float, default=60, help="of the measurement")
    arguments = parser.parse_args()
    print(f"Time in the driver, on {GPUS} simulated GPUs:")
    shown = Bench(arguments.build, Path())
    # The recorders mostly sleep, so they can run side by side.
    with ThreadPoolExecutor(len(CASES)) as pool:
        for figures in pool.map(lambda c: measure(arguments.build, c, arguments.seconds), CASES):
            for figure in figures:
                shown.show(*figure)
    sys.exit(shown.missed)


if __name__ == "__main__":
    main()
