"""Stands in for CUDA under real PyTorch.

Tensors for the GPU go to torch's `meta` device, which checks shapes and computes nothing. Their
memory and the time of their products go to the simulated card.
"""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from simulated_card import LIBRARY, Card
from torch.overrides import TorchFunctionMode

PROPERTIES = SimpleNamespace(multi_processor_count=132, major=9, minor=0)
# What the simulated H100's tensor activity and clock amount to.
FLOP_PER_S = 0.6 * PROPERTIES.multi_processor_count * 4096 * 1980e6
# A tiny kernel takes this share of the time since the last launch, however busy the host is.
TINY_SHARE = 0.3
TINY_S = 1e-5


class Cuda(TorchFunctionMode):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        self.forward_s = 0.0
        self.launched_at = time.perf_counter()
        self.highest_index = 0
        self.has_faulted = False

    def launch(self, seconds: float) -> None:
        now = time.perf_counter()
        self.card.launch(
            seconds if seconds > TINY_S else TINY_SHARE * min(now - self.launched_at, 0.1)
        )
        self.launched_at = now

    def synchronize(self) -> None:
        LIBRARY.gputape_sim_synchronize(0)
        if self.has_faulted:
            raise torch.AcceleratorError("CUDA error: device-side assert triggered")

    def __torch_function__(
        self, function: Callable[..., Any], types: object, given: Any = (), named: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        is_new = bool(named) and named.get("device") == "cuda"
        if is_new:
            named = {**named, "device": "meta"}
        elif name == "to" and given[1:] == ("cuda",):
            self.highest_index = int(given[0].max())
            given = (given[0], "meta")
        made = function(*given, **(named or {}))
        if is_new and not self.card.take(made.nbytes / 2**20):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        if name in ("mm", "linear"):
            seconds = 2 * made.numel() * given[0].shape[-1] / FLOP_PER_S
            self.forward_s += seconds
            self.launch(seconds)
        elif name == "backward":
            self.launch(2 * self.forward_s)
            self.forward_s = 0
        elif name == "embedding":
            self.has_faulted = self.highest_index >= len(given[1])
        return made


def item_of(tensor: torch.Tensor) -> Callable[[], object]:
    """Made of built-ins, so that the wait has no Python frame, as the real one has none."""
    return functools.partial(next, map(LIBRARY.gputape_sim_synchronize, itertools.repeat(0)))


def install(card: Card) -> None:
    cuda = Cuda(card)
    cuda.__enter__()
    torch.Tensor.item = property(item_of)
    torch.cuda.synchronize = cuda.synchronize
    torch.cuda._sleep = lambda cycles: card.spin()
    torch.cuda.max_memory_reserved = lambda: card.reserved_mib * 2**20
    torch.cuda.get_device_properties = lambda index: PROPERTIES
