"""Measures what `gputape run` costs on 8 simulated GPUs. Exits with 1 if a target is missed."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tape_bytes import breakdown

GPUS = 8
SAMPLE_EVERY_S = 2


class Bench:
    def __init__(self, build: Path, folder: Path) -> None:
        self.gputape = str(build / "bin/gputape")
        self.sim = build / "lib/gputape/sim"
        self.build = build
        self.folder = folder
        self.missed = False
        self.env = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(build / "python"),
            "GPUTAPE_DIR": str(folder),
            "GPUTAPE_NVML_LIBRARY": str(self.sim / "libnvidia-ml.so.1"),
            "GPUTAPE_SIM_SCENARIO": str(folder / "scenario.json"),
            "GPUTAPE_SIM_STATE": str(folder / "state"),
            "GPUTAPE_SYSFS_ROOT": str(folder),
        }

    def script(self, **more: object) -> None:
        scenario = {"gpus": [{"model": "h100", "count": GPUS}], **more}
        (self.folder / "scenario.json").write_text(json.dumps(scenario))
        (self.folder / "state").unlink(missing_ok=True)

    def show(self, name: str, value: float, unit: str, at_most: float | None = None) -> None:
        verdict = ""
        if at_most is not None:
            self.missed |= value > at_most
            verdict = f"target {at_most:g}: " + ("met" if value <= at_most else "MISSED")
        print(f"{name:<46}{value:>9.2f} {unit:<6}{verdict}")

    def job(self, seconds: float) -> list[str]:
        """A worker on each GPU, whose load keeps changing and whose memory does every second."""
        busy = ["busy=0.9", "sleep=0.4", "busy=0.3", "sleep=0.6"]
        loop = [f"repeat={int(seconds / 2)}", "hold=9000", *busy, "hold=9500", *busy, "end"]
        workers = [step for gpu in range(GPUS) for step in ("fork", f"gpu={gpu}", *loop, "end")]
        return [str(self.sim / "gputape-sim"), "job", *workers, "wait"]

    def start_up(self) -> None:
        self.script()
        times_ms = []
        for _ in range(100):
            started = time.perf_counter()
            command = [self.gputape, "run", "--", "true"]
            subprocess.run(command, env=self.env, stderr=subprocess.DEVNULL, check=True)
            times_ms.append(1000 * (time.perf_counter() - started))
        self.show("gputape run -- true, median of 100", statistics.median(times_ms), "ms", 50)

    def steady(self, seconds: float) -> None:
        self.script()
        tape, summary_file = self.folder / "steady.tape", self.folder / "steady.json"
        options = ["-q", "-o", str(tape), "--json", str(summary_file)]
        wrapper = subprocess.Popen(
            [self.gputape, "run", *options, *self.job(seconds)], env=self.env
        )
        memory_mib, with_alerts_mib = [], []
        for _ in range(int(seconds / SAMPLE_EVERY_S) - 1):
            with_alerts_mib += memory_during_alerts(wrapper.pid, SAMPLE_EVERY_S)
            memory_mib.append(sum(map(pss_mib, own_processes(wrapper.pid))))
        wrapper.wait()
        summary = json.loads(summary_file.read_text())
        duration_s, overhead = summary["duration_s"], summary["overhead"]
        self.show("Driver calls a GPU", overhead["driver_calls"] / GPUS / duration_s, "/s", 50)
        self.show("CPU, of one core", 100 * overhead["cpu_s"] / duration_s, "%")
        highest_mib = max(memory_mib + with_alerts_mib)
        self.show("Memory (PSS) of all its processes, highest", highest_mib, "MiB", 12)
        settled_mib = memory_mib[len(memory_mib) // 4 :]
        growth_mib = max(settled_mib) - settled_mib[0]
        self.show("  growth over the last three quarters", growth_mib, "MiB", 0.5)
        to_daily_mib = 86400 / GPUS / duration_s / 2**20
        parts, in_long_blocks = breakdown(tape, 10_000)
        self.show("Tape, a GPU and day", sum(parts.values()) * to_daily_mib, "MiB", 10)
        for name, size in parts.most_common():
            self.show(f"  {name}", size * to_daily_mib, "MiB")
        self.show("  if it were written every 10 s", in_long_blocks * to_daily_mib, "MiB")

    def marks(self) -> None:
        self.script()
        run = [self.gputape, "run", "-q", "--"]
        in_cpp = subprocess.check_output([*run, str(self.build / "bench/mark-cost")], env=self.env)
        marks_ns, counts_ns = map(float, in_cpp.split())
        self.show("A step's two marks in C++", marks_ns, "ns", 100)
        self.show("Two counts in C++", counts_ns, "ns")
        script = str(Path(__file__).with_name("marks.py"))
        in_python = subprocess.check_output([*run, sys.executable, script], env=self.env)
        marks_ns, counts_ns, clocks_ns = map(float, in_python.split())
        self.show("A step's two marks in Python", marks_ns, "ns")
        self.show("  over two calls of time.perf_counter_ns()", marks_ns / clocks_ns, "times", 3)
        self.show("Two counts in Python", counts_ns, "ns")
        self.show("  over two calls of time.perf_counter_ns()", counts_ns / clocks_ns, "times", 3)

    def driver_s(self) -> float:
        truth = subprocess.check_output([self.sim / "gputape-sim", "truth"], env=self.env)
        return sum(float(gpu["driver_s"]) for gpu in json.loads(truth)["gpus"])


def children_named(parent: int, *names: str) -> list[int]:
    lists = Path(f"/proc/{parent}/task").glob("*/children")
    children = [int(pid) for of_thread in lists for pid in of_thread.read_text().split()]
    return [pid for pid in children if Path(f"/proc/{pid}/comm").read_text().strip() in names]


def own_processes(wrapper: int) -> list[int]:
    """Those that last as long as the recording."""
    return [wrapper, *children_named(wrapper, "gputape-record", "signal-witness")]


def memory_during_alerts(wrapper: int, seconds: float) -> list[float]:
    """Waits that long, and samples all memory whenever the short-lived alerts process is there."""
    samples_mib = []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(0.002)
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for recorder in children_named(wrapper, "gputape-record"):
                if alerts := children_named(recorder, "gputape-alerts"):
                    samples_mib.append(sum(map(pss_mib, alerts + own_processes(wrapper))))
    return samples_mib


def cpu_s(pid: int) -> float:
    """By the scheduler's own count, as ticks of 10 ms are too coarse for gputape."""
    # The id of a process's CPU clock, as clock_getcpuclockid makes it.
    own_s = time.clock_gettime((~pid << 3) | 2)
    # Of children that have ended, only the ticks are told.
    reaped = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return own_s + sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")


def pss_mib(pid: int) -> float:
    try:
        field, text = "Pss:", Path(f"/proc/{pid}/smaps_rollup").read_text()
    except PermissionError:
        # Only root may read the witness's, so its resident size stands in as an upper bound.
        field, text = "VmRSS:", Path(f"/proc/{pid}/status").read_text()
    return int(text.split(field)[1].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="of each long measurement")
    arguments = parser.parse_args()
    if arguments.seconds < 10:
        parser.error("--seconds must be at least 10")
    print(f"On {GPUS} simulated GPUs:")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.build, Path(folder))
        bench.start_up()
        bench.marks()
        bench.steady(arguments.seconds)
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
