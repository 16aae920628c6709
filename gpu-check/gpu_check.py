"""Checks gputape on a real GPU, and measures its driver and sensors, in under ten minutes.

It needs a GPU that nobody else is using. It needs no network, and changes no setting of the card.
It exits with 0 if all agrees, 1 if something differs, and otherwise 3 if a part could not run.
"""

from __future__ import annotations

import sys
from pathlib import Path

PACK = Path(__file__).resolve().parent

if __name__ == "__main__":
    if not (PACK / "bin/gputape").exists():
        print("Cannot check: run `./dev gpu-check pack`, and then build/gpu-check/gpu_check.py.")
        sys.exit(3)
    if sys.hexversion < 0x030900F0:
        print("Cannot check: it needs Python 3.9 or later.")
        sys.exit(3)
    sys.path.insert(1, str(PACK / "python"))
    try:
        from hardware.command import main

        sys.exit(main(PACK, __doc__))
    except KeyboardInterrupt:
        print("The check was interrupted.")
        sys.exit(3)
