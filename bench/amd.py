"""Measures gputape on 8 simulated AMD GPUs, beside a C loop that reads the same files."""

from __future__ import annotations

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from overhead import GPUS, Bench, cpu_s, own_processes
from peers import ROUNDS, WARM_UP_S

EACH_TICK = ["power/runtime_status", "*_busy_percent", "mem_info_vram_used", "hwmon/*/power1_input"]
EACH_SECOND = ["gpu_metrics", "hwmon/*/power1_cap", "hwmon/*/temp*_input", "pp_dpm_*"]


def floor_arguments(root: Path) -> list[str]:
    def files(patterns: list[str]) -> list[str]:
        return [str(path) for of in patterns for path in root.glob(f"devices/*/*/{of}")]

    of_processes = map(str, root.glob("class/kfd/kfd/proc/*/vram_*"))
    return [*files(EACH_TICK), "--", *files(EACH_SECOND), *of_processes]


def one_round(bench: Bench, seconds: float) -> dict[str, float]:
    """All three run at once, so that a drift of the machine's speed falls on all."""
    floor = str(bench.build / "bench/file-floor")
    job = bench.job(seconds + 2 * WARM_UP_S + 30)
    started = [
        subprocess.Popen([bench.gputape, "run", "-q", *job], env=bench.env, start_new_session=True)
    ]
    try:
        time.sleep(WARM_UP_S)
        files = floor_arguments(Path(bench.env["GPUTAPE_SYSFS_ROOT"]))
        for options in ([], ["--keep-open"]):
            started.append(subprocess.Popen([floor, *options, *files], start_new_session=True))
        time.sleep(1)
        pids = {
            "gputape": own_processes(started[0].pid),
            "floor": [started[1].pid],
            "kept": [started[2].pid],
        }
        before = {name: sum(map(cpu_s, of)) for name, of in pids.items()}
        time.sleep(seconds)
        if any(process.poll() is not None for process in started):
            sys.exit("a monitor did not keep reading the files; see its messages above")
        return {
            name: 100 * (sum(map(cpu_s, of)) - before[name]) / seconds for name, of in pids.items()
        }
    finally:
        for process in started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)
            process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="in all")
    arguments = parser.parse_args()
    print(f"On {GPUS} simulated AMD GPUs at 10 Hz, as the median of {ROUNDS} rounds:")
    # In memory, as /sys is.
    with tempfile.TemporaryDirectory(dir="/dev/shm", ignore_cleanup_errors=True) as folder:
        bench = Bench(arguments.build.resolve(), Path(folder))
        bench.script(gpus=[{"model": "mi300x", "count": GPUS}])
        root = bench.env["GPUTAPE_SYSFS_ROOT"] = f"{folder}/sys"
        subprocess.run([bench.sim / "gputape-sim", "sysfs", root], env=bench.env, check=True)
        rounds = [one_round(bench, arguments.seconds / ROUNDS) for _ in range(ROUNDS)]
        report = [bench.gputape, "report", "--json", "-", str(max(Path(folder).glob("*.tape")))]
        gpus = json.loads(subprocess.check_output(report, env=bench.env))["gpus"]
        Path(root, "gputape-simulated").unlink()
    power = [gpu["metrics"]["power_w"] for gpu in gpus]
    slowest_ms = max(1000 * of["covered_s"] / (of["count"] - 1) for of in power)
    bench.show("Between gputape's readings", slowest_ms, "ms", 102)
    for name, title in [
        ("gputape", "gputape"),
        ("floor", "The C loop"),
        ("kept", "The C loop, with its files kept open"),
    ]:
        bench.show(title, statistics.median(of[name] for of in rounds), "% CPU")
    ratios = [of["gputape"] / of["floor"] for of in rounds]
    bench.show("gputape's CPU over the C loop's", statistics.median(ratios), "times", 2)
    bench.show("  in the worst round", max(ratios), "times")
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
