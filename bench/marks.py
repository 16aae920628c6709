"""Measures what a step's two marks cost, with a recorder taking them."""

from __future__ import annotations

import statistics
import sys
import time
import timeit

import gputape

# A burst fits the ring, and the pause lets the recorder empty it: a dropped mark is cheaper.
BURST, BURSTS, PAUSE_S = 20_000, 11, 0.6


def main() -> None:
    names = {"begin": gputape.step_begin, "end": gputape.step_end, "clock": time.perf_counter_ns}
    marks_ns, clocks_ns = [], []
    for _ in range(BURSTS):
        marks_ns.append(timeit.timeit("begin(); end()", number=BURST, globals=names) / BURST * 1e9)
        clocks_ns.append(
            timeit.timeit("clock(); clock()", number=BURST, globals=names) / BURST * 1e9
        )
        time.sleep(PAUSE_S)
    sys.stdout.write(f"{statistics.median(marks_ns)} {statistics.median(clocks_ns)}\n")


if __name__ == "__main__":
    main()
