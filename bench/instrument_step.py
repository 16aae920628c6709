"""Measures what `--instrument` adds to a step, beside TraceML. Exits with 1 if a target is missed.

Run it with the Python of `scripts/frameworks-env`. One training runs bare, under gputape and under
TraceML, and the three take turns. Processes differ a little in speed, so all start several times.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from instrument_job import STEPS

TARGET_US, TARGET_SHARE = 10, 0.1
STARTS, TURNS = 8, 60
TRACEML = ("traceml-ai==0.5.0", "msgspec", "nvidia-ml-py")


def step_us(commands: dict[str, list[str]], server: socket.socket) -> dict[str, list[float]]:
    with contextlib.ExitStack() as stack:
        jobs = {}
        for name, command in commands.items():
            log = stack.enter_context(open(f"{name}.log", "w"))
            stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            jobs[name] = stack.enter_context(server.accept()[0])
        turns: dict[str, list[float]] = {name: [] for name in jobs}
        for _ in range(TURNS):
            for name in random.sample(list(jobs), len(jobs)):
                jobs[name].send(b"1")
                turns[name] += struct.unpack("d", jobs[name].recv(8))
        for job in jobs.values():
            job.close()
    steps = json.loads(Path("summary.json").read_text())["steps"]
    if not steps or steps["count"] != TURNS * STEPS:
        sys.exit("gputape did not record every step, so nothing was measured")
    return turns


def show(name: str, values: list[float]) -> float:
    mean, error = statistics.mean(values), statistics.stdev(values) / len(values) ** 0.5
    print(f"{name:<46}{mean:>9.1f} µs    two standard errors: {2 * error:.1f}")
    return mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    build = parser.parse_args().build.resolve()
    peer = build / "traceml"
    if not peer.exists():
        install = ["install", "--quiet", "--no-deps", "--target", str(peer), *TRACEML]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    os.environ.update(
        PYTHONPATH=str(peer),
        OMP_NUM_THREADS="1",
        GPUTAPE_NVML_LIBRARY=str(build / "lib/gputape/sim/libnvidia-ml.so.1"),
    )
    job = str(Path(__file__).resolve().with_name("instrument_job.py"))
    bare = [sys.executable, job, "socket"]
    run = [str(build / "bin/gputape"), "run", "--instrument", "--json", "summary.json"]
    commands = {
        "bare": bare,
        "gputape": [*run, *bare],
        "TraceML": [str(peer / "bin/traceml"), "run", job, "--args", "socket", "traceml"],
    }
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        os.chdir(folder)
        server.bind("socket")
        server.listen()
        server.settimeout(120)
        starts = [step_us(commands, server) for _ in range(STARTS)]
    show("A bare step", [statistics.median(turns["bare"]) for turns in starts])
    ours_us, theirs_us = (
        show(
            f"What {name} adds",
            [statistics.median(a - b for a, b in zip(of[name], of["bare"])) for of in starts],
        )
        for name in ("gputape", "TraceML")
    )
    is_met = ours_us <= min(TARGET_US, TARGET_SHARE * theirs_us)
    print(f"Targets, {TARGET_US} µs and a tenth of TraceML's: {'met' if is_met else 'MISSED'}")
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
