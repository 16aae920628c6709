"""Usage: duty_cycle.py ACCOUNT SECONDS

A job that holds 2 GiB and is busy half the time. It writes its own account to a JSON file.
"""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path

from load import Load


def main() -> None:
    load = Load()
    reserved_mib = load.hold(2048)
    time.sleep(1)
    began = time.time()
    busy = load.waves([(1, int(sys.argv[2]) // 2)])
    account = {
        "began_unix_s": began,
        "ended_unix_s": time.time(),
        "busy_s": sum(until - since for since, until in busy),
        "reserved_mib": reserved_mib,
    }
    Path(sys.argv[1]).write_text(json.dumps(account))


if __name__ == "__main__":
    main()
