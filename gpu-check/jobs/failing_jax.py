"""Runs out of GPU memory in JAX, which takes most of the card at its start."""

from __future__ import annotations

import time

import jax
import jax.numpy as jnp
from answers import answer


def main() -> None:
    # This raises where there is no GPU, and the host's memory would be filled instead.
    gpu = jax.devices("gpu")[0]
    kept = [jnp.ones(1024, device=gpu).block_until_ready()]
    time.sleep(1)
    answer()
    while True:
        kept.append(jnp.ones(1 << 29, device=gpu).block_until_ready())
        time.sleep(0.05)


if __name__ == "__main__":
    main()
