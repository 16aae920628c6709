"""The real logs in ../shared/logs. dcgmi-errors-only.log, which has no reading, is not listed."""

import json
from pathlib import Path

from machine import REPO

LOGS = REPO.parent / "shared/logs"
# What each cannot say about itself. bench/importing.py reads this too.
OPTIONS = json.loads(Path(__file__).with_suffix(".json").read_text())


def report_arguments(name):
    return [str(LOGS / name), *OPTIONS[name]]
