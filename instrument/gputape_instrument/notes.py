"""The functions of notes.cpp. They never wait, and so keep the GIL."""

import ctypes
import os

_library = ctypes.PyDLL(os.path.join(os.path.dirname(__file__), "libgputape-notes.so"))

iteration_begin = _library.gputape_iteration_begin
fetch_begin = _library.gputape_fetch_begin
fetch_end = _library.gputape_fetch_end
loop_left = _library.gputape_loop_left
interruption = _library.gputape_interruption
optimizer_step = _library.gputape_optimizer_step
set_rank = _library.gputape_set_rank
allocator = _library.gputape_allocator
allocator.argtypes = (ctypes.c_char_p, ctypes.c_double, ctypes.c_double)

LARGEST_INT = 2**31 - 1
NO_BATCH = -1
