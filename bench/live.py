"""Measures `top`, the HTML report and the server on 8 simulated GPUs. Exits with 1 at a miss."""

from __future__ import annotations

import argparse
import contextlib
import csv
import fcntl
import http.client
import os
import pty
import select
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from overhead import GPUS, Bench, cpu_s

WARM_UP_S = 5


@contextlib.contextmanager
def in_terminal(bench: Bench, command: list[str]) -> Iterator[tuple[psutil.Process, int]]:
    """A terminal large enough for either program to show its history charts."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    env = {**bench.env, "TERM": "xterm", "LANG": "C.UTF-8", "LD_LIBRARY_PATH": str(bench.sim)}
    process = subprocess.Popen(command, env=env, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    try:
        yield psutil.Process(process.pid), ours
    finally:
        process.terminate()
        with contextlib.suppress(OSError):
            drain(ours, 5)
        process.wait()
        os.close(ours)


def drain(terminal: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while (left_s := deadline - time.monotonic()) > 0:
        if select.select([terminal], [], [], left_s)[0]:
            os.read(terminal, 65536)


def family_cpu_s(root: psutil.Process) -> float:
    return sum(cpu_s(process.pid) for process in [root, *root.children(recursive=True)])


def first_frame(bench: Bench) -> None:
    bench.script()
    times_ms = []
    for _ in range(20):
        started, seen = time.perf_counter(), b""
        with in_terminal(bench, [bench.gputape, "top"]) as (_, terminal):
            while seen.count(b" GiB") < GPUS:
                seen += os.read(terminal, 65536)
            times_ms.append(1000 * (time.perf_counter() - started))
    bench.show(
        "top: first frame with readings, median of 20", statistics.median(times_ms), "ms", 100
    )


def share_of_core(bench: Bench, command: list[str], seconds: float) -> float:
    bench.script()
    job = subprocess.Popen(bench.job(seconds + WARM_UP_S + 2), env=bench.env)
    with in_terminal(bench, command) as (process, terminal):
        drain(terminal, WARM_UP_S)
        before_s = family_cpu_s(process)
        drain(terminal, seconds)
        share = (family_cpu_s(process) - before_s) / seconds
    job.wait()
    return share


def top_beside_nvitop(bench: Bench, seconds: float) -> None:
    ours = share_of_core(bench, [bench.gputape, "top", "-i", "1s"], seconds)
    nvitop = [sys.executable, "-m", "nvitop", "--monitor", "full", "--interval", "1"]
    theirs = share_of_core(bench, nvitop, seconds)
    bench.show("top: CPU with its recorder, a frame a second", 100 * ours, "%")
    bench.show("nvitop: CPU, a frame a second", 100 * theirs, "%")
    bench.show("  top's, as a share of that", 100 * ours / theirs, "%", 10)


def html_report(bench: Bench) -> None:
    tape, page = bench.folder / "long.tape", bench.folder / "report.html"
    for name, hours in [("day", 24), ("week", 168)]:
        make = [str(bench.build / "bench/make-tape"), str(tape), "--gpus", str(GPUS)]
        subprocess.run([*make, "--hours", str(hours)], check=True)
        times_s = []
        for _ in range(5):
            started = time.perf_counter()
            command = [bench.gputape, "report", "--html", str(page), str(tape)]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            times_s.append(time.perf_counter() - started)
        limit_s = 1 if name == "day" else None
        bench.show(
            f"--html of a {name} at 10 Hz, median of 5", statistics.median(times_s), "s", limit_s
        )
        bench.show("  its size", page.stat().st_size / 1e6, "MB", 5)
        tape.unlink()


def scrapes(bench: Bench, seconds: float) -> None:
    bench.script()
    rows = bench.folder / "served.csv"
    options = ["-q", "--listen", "0", "--csv", str(rows)]
    wrapper = subprocess.Popen(
        [bench.gputape, "run", *options, *bench.job(seconds + WARM_UP_S + 2)],
        env=bench.env,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert wrapper.stderr is not None
    port = urlsplit(wrapper.stderr.readline().split()[-1]).port or 0
    time.sleep(WARM_UP_S)
    client = http.client.HTTPConnection("127.0.0.1", port)
    count, started = 0, time.monotonic()
    with contextlib.ExitStack() as stalled:
        while (passed_s := time.monotonic() - started) < seconds:
            if count % 2000 == 0:  # The server drops one after a while. This one never reads.
                stalling = stalled.enter_context(socket.create_connection(("127.0.0.1", port)))
                stalling.sendall(b"GET /metrics HTTP/1.1\r\n\r\n" * 500)
            client.request("GET", "/metrics")
            assert b"gputape_gpu_power_watts" in client.getresponse().read()
            count += 1
    wrapper.wait()
    bench.show("A scrape, beside stalled clients", 1000 * passed_s / count, "ms", 1)
    with rows.open() as file:
        taken = [row for row in csv.DictReader(file) if row["index"] == "0" and row["power_w"]]
    times_s = [float(row["elapsed_s"]) for row in taken]
    longest_s = max(later - earlier for earlier, later in zip(times_s, times_s[1:]))
    bench.show("  longest time between readings due every 100", 1000 * longest_s, "ms", 150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="of each long measurement")
    arguments = parser.parse_args()
    print(f"On {GPUS} simulated GPUs:")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.build.resolve(), Path(folder))
        first_frame(bench)
        top_beside_nvitop(bench, arguments.seconds)
        html_report(bench)
        scrapes(bench, arguments.seconds / 3)
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
