"""Measures what a step's two marks cost, and two counts, with a recorder taking them."""

from __future__ import annotations

import statistics
import time
import timeit

import gputape

# A burst fits the ring, and the pause lets the recorder empty it: a dropped mark is cheaper.
BURST, BURSTS, PAUSE_S = 20_000, 11, 0.6
STATEMENTS = ("begin(); end()", "count('samples', 8); count('tokens', 4096)", "clock(); clock()")


def main() -> None:
    names = {
        "begin": gputape.step_begin,
        "end": gputape.step_end,
        "count": gputape.count,
        "clock": time.perf_counter_ns,
    }
    costs_ns: dict[str, list[float]] = {statement: [] for statement in STATEMENTS}
    for _ in range(BURSTS):
        for statement, costs in costs_ns.items():
            costs.append(timeit.timeit(statement, number=BURST, globals=names) / BURST * 1e9)
            time.sleep(PAUSE_S)
    print(*map(statistics.median, costs_ns.values()))


if __name__ == "__main__":
    main()
