"""The parts of the check, those first whose loss would matter most."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from hardware.parts import (
    agreement,
    callbacks,
    calls,
    daily,
    instrument,
    products,
    slowdown,
    users,
    verdicts,
    waves,
)
from hardware.result import Result
from hardware.station import Station


class Part(NamedTuple):
    run: Callable[[Station, Result], None]
    # What it takes, without the start of its first job.
    full_s: float
    short_s: float


PARTS = {
    "agreement": Part(agreement.run, 18, 6),
    "calls": Part(calls.run, 12, 4),
    "waves": Part(waves.run, 36, 14),
    **{
        name: Part(partial(verdicts.run, name), case.seconds, case.seconds)
        for name, case in verdicts.CASES.items()
    },
    **{
        f"growing-{part}": Part(
            partial(instrument.run, part), instrument.FULL_S + 3, instrument.SHORT_S + 3
        )
        for part in ("tensors", "cache")
    },
    "products": Part(products.run, 64, 8),
    "slowdown-launch": Part(partial(slowdown.run, "launch"), 42, 10),
    "users": Part(users.as_each_user, 12, 12),
    "sharing": Part(users.side_by_side, 16, 16),
    "daily": Part(daily.run, 12, 7),
    "lightning": Part(partial(callbacks.run, "lightning"), 6, 6),
    "transformers": Part(partial(callbacks.run, "transformers"), 6, 6),
    "slowdown-compute": Part(partial(slowdown.run, "compute"), 42, 10),
}
