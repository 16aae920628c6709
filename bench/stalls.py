"""Notes when the machine holds up a loop that only sleeps, as the host of a virtual one does."""

from __future__ import annotations

import os
import select
import subprocess
import sys
import time

NAP_S = 0.002


class Stalls:
    """One such loop on each core, since a core can be held up by itself."""

    def __init__(self, shortest_s: float) -> None:
        self.loops = [
            subprocess.Popen(
                [sys.executable, __file__, str(core), str(shortest_s)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
            for core in os.sched_getaffinity(0)
        ]

    def stop(self) -> list[tuple[float, float]]:
        """When each stall began and ended, in Unix time."""
        lines = [line for loop in self.loops for line in loop.communicate()[0].splitlines()]
        return [(float(began), float(ended)) for began, ended in map(bytes.split, lines)]


def main() -> None:
    os.sched_setaffinity(0, {int(sys.argv[1])})
    shortest_s = float(sys.argv[2])
    stalls = []
    woken = time.time()
    while not select.select([sys.stdin], [], [], NAP_S)[0]:
        before, woken = woken, time.time()
        if woken - before >= shortest_s:
            stalls.append((before, woken))
    for began, ended in stalls:
        print(began, ended)


if __name__ == "__main__":
    main()
