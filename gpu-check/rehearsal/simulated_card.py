"""GPU 0 of the simulator, as a framework's stand-in uses it."""

from __future__ import annotations

import ctypes
from pathlib import Path

CONTEXT_MIB = 520

LIBRARY = ctypes.CDLL(str(Path(__file__).parents[1] / "lib/gputape/sim/libgputape-simjob.so"))


class Card:
    def __init__(self) -> None:
        self.reserved_mib = 0.0

    def take(self, mib: float) -> bool:
        """Gives whether there was that much."""
        if LIBRARY.gputape_sim_hold(0, ctypes.c_double(CONTEXT_MIB + self.reserved_mib + mib)):
            return False
        self.reserved_mib += mib
        return True

    def launch(self, seconds: float) -> None:
        LIBRARY.gputape_sim_launch(0, ctypes.c_double(seconds))

    def keep_busy(self, share: float) -> None:
        LIBRARY.gputape_sim_busy(0, ctypes.c_double(share))

    def spin(self) -> None:
        """A collective of two, to which the other never comes."""
        LIBRARY.gputape_sim_all_reduce(0, 2)
