"""The functions of notes.cpp. They never wait, and so keep the GIL."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable

_library = ctypes.PyDLL(os.path.join(os.path.dirname(__file__), "libgputape-notes.so"))


def _built_in(name: str) -> Callable[[object], bool]:
    kinds = (ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
    make = ctypes.PYFUNCTYPE(*kinds)(("PyCFunction_NewEx", ctypes.pythonapi))
    function: Callable[[object], bool] = make(_library[name], None, None)
    return function


fetch_begin = _built_in("gputape_fetch_begin")
fetch_end = _built_in("gputape_fetch_end")
optimizer_step = _built_in("gputape_optimizer_step")
iteration_begin = _library.gputape_iteration_begin
loop_left = _library.gputape_loop_left
interruption = _library.gputape_interruption
set_rank = _library.gputape_set_rank
allocator = _library.gputape_allocator
allocator.argtypes = (ctypes.c_char_p, ctypes.c_double, ctypes.c_double)

LARGEST_INT = 2**31 - 1
NO_BATCH = -1
