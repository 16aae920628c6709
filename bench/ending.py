"""Measures what is left to do once a job with many marks has ended. Exits with 1 on a miss."""

from __future__ import annotations

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import psutil
from overhead import GPUS, Bench

# How many are marked, under how many names (none for steps), and how many a millisecond.
CASES = [
    (1_000_000, 0, 80),
    (10_000_000, 0, 80),
    (1_000_000, 1, 50),
    (10_000_000, 1, 50),
    (1_000, 1_000, 1),
    (100_000, 100_000, 10),
    (1_000_000, 1_000, 50),
    (10_000_000, 1_000, 50),
]


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def end_of_job(bench: Bench, tape: Path, count: int, names: int, per_ms: int) -> None:
    summary_file = tape.with_suffix(".json")
    job = [str(bench.build / "bench/many-marks"), str(count), str(names), str(per_ms)]
    wrapper = psutil.Popen(
        [bench.gputape, "run", "-o", str(tape), "--json", str(summary_file), *job],
        env=bench.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    # By name, so that the short-lived alerts processes count as one.
    peaks_mib: dict[str, float] = {}
    while wrapper.poll() is None:
        with contextlib.suppress(psutil.Error, OSError, IndexError):
            for process in [wrapper, *wrapper.children(recursive=True)]:
                name = process.name()
                peaks_mib[name] = max(peaks_mib.get(name, 0), peak_mib(process.pid))
        time.sleep(0.005)
    exit_s = (time.monotonic_ns() - int(wrapper.stdout.read())) / 1e9
    del peaks_mib["many-marks"]

    summary = json.loads(summary_file.read_text())
    groups = summary["spans"] if names else [summary["steps"]]
    print(f"{count:,} " + (f"spans; names: {names:,}" if names else "steps"))
    bench.show("  from the job's end to the exit", exit_s, "s", 0.5)
    bench.show("  the sum of its processes' peak memory", sum(peaks_mib.values()), "MiB", 64)
    bench.show("  not in the summary", abs(count - sum(of["count"] for of in groups)), "", 0)


def request_of_page(bench: Bench, tape: Path) -> None:
    command = [bench.gputape, "serve", "--listen", "0", str(tape)]
    with subprocess.Popen(command, env=bench.env, stderr=subprocess.PIPE, text=True) as server:
        try:
            words = (word for line in server.stderr or [] for word in line.split())
            address = next(word for word in words if "token=" in word)
            for part in ("charts", "report"):
                began = time.monotonic()
                with urllib.request.urlopen(address.replace("/?", f"/_{part}?")) as answer:
                    json.load(answer)
                bench.show(f"  serve: the page's {part}", time.monotonic() - began, "s", 0.5)
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--most", type=int, default=10_000_000, help="marks of a kind")
    arguments = parser.parse_args()
    print(f"On {GPUS} simulated GPUs:")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.build, Path(folder))
        bench.script()
        for count, names, per_ms in CASES:
            if count <= arguments.most:
                tape = bench.folder / f"{count}-{names}.tape"
                end_of_job(bench, tape, count, names, per_ms)
                request_of_page(bench, tape)
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
