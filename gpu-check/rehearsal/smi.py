"""Stands in for the one loop of nvidia-smi that the check starts. The real one needs a driver."""

from __future__ import annotations

import sys
import time
from datetime import datetime

import pynvml


def main() -> None:
    if "-lms" not in sys.argv:
        sys.exit("this stand-in for nvidia-smi only loops")
    uuid = sys.argv[sys.argv.index("-i") + 1]
    pynvml.nvmlInit()
    gpu = pynvml.nvmlDeviceGetHandleByUUID(uuid)
    while True:
        cells = (
            datetime.now().strftime("%Y/%m/%d %H:%M:%S.%f")[:-3],
            uuid,
            pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu,
            pynvml.nvmlDeviceGetMemoryInfo(gpu, pynvml.nvmlMemory_v2).used >> 20,
            pynvml.nvmlDeviceGetPowerUsage(gpu) / 1000,
        )
        print(*cells, sep=", ", flush=True)
        time.sleep(0.1 - time.time() % 0.1)


if __name__ == "__main__":
    main()
