"""A flight recorder for GPU jobs: mark steps and spans, record them, and read tapes.

With no recorder running, the marks do nothing, so they can stay in the code.
"""

from gputape._core import Error, count, latest, status, step_begin, step_end
from gputape._marks import Span, span, steps
from gputape._notebook import live
from gputape._recording import Recording, record
from gputape._tape import Series, Tape, load

__all__ = [
    "Error",
    "Recording",
    "Series",
    "Span",
    "Tape",
    "count",
    "latest",
    "live",
    "load",
    "record",
    "span",
    "status",
    "step_begin",
    "step_end",
    "steps",
]
