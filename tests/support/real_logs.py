"""The real logs in ../shared/logs, each put as nvidia-smi CSV with a header."""

import re

from machine import REPO

LOGS = REPO.parent / "shared/logs"
EVERY_SECOND = ["--interval", "1s"]
FIVE_COLUMNS = "power.draw,temperature.gpu,temperature.memory,utilization.gpu,utilization.memory"


def _with_header(header):
    return lambda text: f"{header}\n{text}"


def _from_dmon(text):
    rows = [line.split() for line in text.splitlines() if not line.startswith("#")]
    header = "index,power.draw,temperature.gpu,utilization.gpu,utilization.memory,clocks.sm"
    return "\n".join([header, *(",".join([*row[:5], row[8]]) for row in rows if len(row) == 9), ""])


def _from_dcgmi(text):
    rows = re.findall(r"\[(.{23})\d*\] GPU (\d+) +([\d.]+)", text)
    lines = (f"{time},{index},{float(active) * 100:.1f}" for time, index, active in rows)
    return "\n".join(["timestamp,index,sm_active_pct", *lines, ""])


# How each becomes CSV, and the options that it needs. dcgmi-errors-only.log has no reading.
RECIPES = {
    "a5000-10ms-nounits.csv": (str, []),
    "mlperf-unknown-error-50ms.csv": (str, []),
    "slowfast-repeated-header.csv": (str, EVERY_SECOND),
    "train-resnet110-noheader.log": (_with_header(FIVE_COLUMNS), EVERY_SECOND),
    "idle-noheader-bare-na.txt": (_with_header(FIVE_COLUMNS), EVERY_SECOND),
    "plato-noheader-5s.csv": (
        _with_header(
            "timestamp,utilization.gpu,utilization.memory,memory.used,memory.free,"
            "temperature.gpu,power.draw"
        ),
        [],
    ),
    "llamacpp-4gpu-noheader-nounits.csv": (
        _with_header("timestamp,utilization.gpu,memory.used"),
        [],
    ),
    "dmon-v100-vgg16-mxnet.dmon": (_from_dmon, EVERY_SECOND),
    "dmon-k520-vgg16-tensorflow.dmon": (_from_dmon, EVERY_SECOND),
    "dmon-gtx1080-late-header.dmon": (_from_dmon, EVERY_SECOND),
    "dcgmi-rtx6000-50ms-ts-prefix.log": (_from_dcgmi, []),
}


def report_arguments(name, folder):
    convert, options = RECIPES[name]
    path = folder / f"{name}.csv"
    path.write_text(convert((LOGS / name).read_text()))
    return [str(path), *options]
