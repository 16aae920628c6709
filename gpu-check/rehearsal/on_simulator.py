"""Usage: on_simulator.py JOB ARGUMENT...

Runs a job of the check as it is, with its GPU simulated.
"""

from __future__ import annotations

import os
import runpy
import sys
from pathlib import Path
from typing import Any

from simulated_card import Card

JAX_SHARE_MIB = 60_000


def simulate_jax(card: Card) -> None:
    import jax

    cpu, ones, sizes_mib = jax.devices("cpu"), jax.numpy.ones, []

    def counted_ones(count: int, device: object) -> Any:
        sizes_mib.append(4 * count / 2**20)
        if sum(sizes_mib) > JAX_SHARE_MIB:
            words = f"Out of memory while trying to allocate {4 * count} bytes."
            raise jax.errors.JaxRuntimeError(f"RESOURCE_EXHAUSTED: {words}")
        return ones(1, device=device)

    card.take(JAX_SHARE_MIB)
    jax.devices = lambda kind: cpu
    jax.numpy.ones = counted_ones


def main() -> None:
    del sys.argv[0]
    job = Path(sys.argv[0])
    os.environ["JAX_PLATFORMS"] = "cpu"
    card = Card()
    if "jax" in job.name:
        simulate_jax(card)
    elif job.name.startswith("fit_"):
        # Trainers need real values, and so train on the CPU.
        card.take(100)
        card.keep_busy(0.5)
    else:
        import simulated_cuda

        simulated_cuda.install(card)
    sys.path.insert(0, str(job.parent))
    runpy.run_path(str(job), run_name="__main__")


if __name__ == "__main__":
    main()
