"""Python runs this as it starts, under `gputape run --instrument`.

Any Python of the job may, so this file keeps to what even Python 2 can read.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
try:
    if sys.version_info >= (3, 8):  # noqa: UP036
        import gputape_instrument  # noqa: F401
except Exception:
    pass

# This file hides the user's own, or the system's, which must run as it would have.
sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _folder]
_itself = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
    sys.modules["sitecustomize"] = _itself
