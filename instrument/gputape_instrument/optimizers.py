"""Tells of each optimizer's steps, and once a second of the rank and the allocator."""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any

from gputape_instrument import loaders, notes
from gputape_instrument.notes import optimizer_step


def tell_slow_figures(torch: Any) -> None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        notes.set_rank(torch.distributed.get_rank())
    # To set up CUDA would take GPU memory, and bar the job from forking.
    if not torch.cuda.is_initialized():
        return
    for device in range(torch.cuda.device_count()):
        statistics = torch.cuda.memory_stats_as_nested_dict(device)
        if statistics["reserved_bytes"]["all"]["peak"] > 0:
            notes.allocator(
                str(torch.cuda.get_device_properties(device).uuid).encode(),
                statistics["allocated_bytes"]["all"]["current"],
                statistics["reserved_bytes"]["all"]["current"],
            )


def is_inner_step(optimizer: Any, base: Any) -> bool:
    """Whether this is a parent class's step, called from the step of the same optimizer."""
    wrapper = base.profile_hook_step(base.step).__code__
    frame: Any = sys._getframe()
    depth = 0
    while frame := frame.f_back:
        depth += frame.f_code is wrapper and frame.f_locals.get("self") is optimizer
    return depth > 1


def attach(module: Any) -> None:
    torch, base = sys.modules["torch"], module.Optimizer
    construct = base.__init__
    kinds: set[type] = set()
    overriding: set[type] = set()

    def note_step(optimizer: Any, is_noted: bool) -> None:
        with contextlib.suppress(Exception):
            if type(optimizer) in overriding and is_inner_step(optimizer, base):
                return
            if is_noted or optimizer_step(optimizer):
                tell_slow_figures(torch)

    def start() -> None:
        """Not before there is an optimizer, which imports the compiler by itself."""
        uncompiled = torch.compiler.disable(note_step)
        is_traced = getattr(torch.compiler, "is_dynamo_compiling", lambda: True)

        # To turn the compiler off takes longer than all the rest, so most steps go around that.
        def after_step(optimizer: Any, args: Any, kwargs: Any) -> None:
            if is_traced() or type(optimizer) in overriding:
                uncompiled(optimizer, False)
            elif optimizer_step(optimizer):
                uncompiled(optimizer, True)

        for code in (*loaders.codes, after_step.__code__):
            torch._dynamo.eval_frame.skip_code(code)
        module.register_optimizer_step_post_hook(after_step)

    @functools.wraps(construct)
    def noted_construct(optimizer: Any, *args: Any, **kwargs: Any) -> None:
        construct(optimizer, *args, **kwargs)
        with contextlib.suppress(Exception):
            is_first, kind = not kinds, type(optimizer)
            kinds.add(kind)
            if sum("step" in vars(parent) for parent in kind.__mro__ if parent is not base) > 1:
                overriding.add(kind)
            if is_first:
                start()
            notes.interruption()

    base.__init__ = noted_construct
