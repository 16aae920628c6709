"""Measures the CPU of one sample of Python's stacks, beside py-spy. Exits with 1 on a miss."""

from __future__ import annotations

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from overhead import Bench

RATE = 100
THREADS = 5
DEPTH = 33

# Each frame of the main thread has code of its own. Every thread waits, so that no read tears.
TARGET = f"""
import ctypes, threading, time
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)  # lets Yama admit its siblings
def wait(): time.sleep(3600)
for _ in range({THREADS - 1}): threading.Thread(target=wait, daemon=True).start()
def f0(): print(flush=True); time.sleep(3600)
{"".join(f"def f{n}(): f{n - 1}(){os.linesep}" for n in range(1, DEPTH - 1))}
f{DEPTH - 2}()
"""
FRAMES = DEPTH + 4 * (THREADS - 1)


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def ms_per_sample(frames_read_in: Callable[[int], int], seconds: int) -> float:
    """The difference between a long run and a short one leaves out start-up."""
    cpu_s, frames = [], []
    for length_s in (1, 1 + seconds):
        before_s = children_cpu_s()
        frames.append(frames_read_in(length_s))
        cpu_s.append(children_cpu_s() - before_s)
    samples = (frames[1] - frames[0]) / FRAMES
    if not 0.8 < samples / (RATE * seconds) < 1.2:
        sys.exit(f"{samples:.0f} whole samples were read in {seconds} s at {RATE} Hz")
    return (cpu_s[1] - cpu_s[0]) / samples * 1000


def measure(bench: Bench, python: str, pid: int, seconds: int, rounds: int) -> None:
    def ours(length_s: int) -> int:
        command = [str(bench.build / "bench/stack-reader"), str(pid), str(RATE), str(length_s)]
        return int(subprocess.check_output(command).split()[1])

    def py_spy(length_s: int) -> int:
        folded = bench.folder / "folded"
        options = f"--nonblocking --idle --format raw --rate {RATE} --duration {length_s}".split()
        command = ["py-spy", "record", *options, "--pid", str(pid), "--output", str(folded)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        rows = (line.rsplit(" ", 1) for line in folded.read_text().splitlines())
        return sum(len(stack.split(";")) * int(count) for stack, count in rows)

    pairs = [(ms_per_sample(ours, seconds), ms_per_sample(py_spy, seconds)) for _ in range(rounds)]
    ours_ms, py_spy_ms = (statistics.median(of) for of in zip(*pairs))
    print(subprocess.check_output([python, "--version"], text=True).strip())
    bench.show("  py-spy --nonblocking: CPU a sample", py_spy_ms, "ms")
    bench.show("  gputape: CPU a sample", ours_ms, "ms")
    bench.show("  gputape's share of py-spy's", 100 * ours_ms / py_spy_ms, "%", 33.3)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--python", action="append", help="an interpreter to read; default: this")
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{THREADS} threads, {DEPTH} frames in the main one, {RATE} Hz")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.build.resolve(), Path(folder))
        script = bench.folder / "target.py"
        script.write_text(TARGET)
        for python in options.python or [sys.executable]:
            with subprocess.Popen([python, script], stdout=subprocess.PIPE) as target:
                try:
                    if not (target.stdout and target.stdout.readline()):
                        sys.exit(f"{python} did not run the target")
                    measure(bench, python, target.pid, options.seconds, options.rounds)
                finally:
                    target.kill()
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
