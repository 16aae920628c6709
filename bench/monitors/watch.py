"""Watches every GPU ten times a second with the Python monitor that is named, until it is ended."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Callable

INTERVAL_S = 0.1


def repeat(look: Callable[[], object]) -> None:
    while True:
        began = time.monotonic()
        look()
        time.sleep(max(0.0, began + INTERVAL_S - time.monotonic()))


def with_nvitop() -> None:
    from nvitop import Device, ResourceMetricCollector

    # The job is not this process's child.
    collector = ResourceMetricCollector(Device.all(), root_pids={1}, interval=INTERVAL_S)
    with collector(tag="job"):
        signal.pause()


def with_gpustat() -> None:
    import gpustat

    repeat(gpustat.new_query)


def with_zeus() -> None:
    from zeus.monitor import PowerMonitor

    monitor = PowerMonitor(update_period=INTERVAL_S, power_domains=["device_instant"])
    signal.pause()
    monitor.stop()


def with_pynvml() -> None:
    """The six calls of floor.c."""
    import pynvml

    def look() -> None:
        for gpu in gpus:
            pynvml.nvmlDeviceGetUtilizationRates(gpu)
            pynvml.nvmlDeviceGetMemoryInfo(gpu)
            pynvml.nvmlDeviceGetPowerUsage(gpu)
            pynvml.nvmlDeviceGetTemperatureV(gpu, pynvml.NVML_TEMPERATURE_GPU)
            pynvml.nvmlDeviceGetTotalEnergyConsumption(gpu)
            pynvml.nvmlDeviceGetComputeRunningProcesses(gpu)

    pynvml.nvmlInit()
    gpus = [pynvml.nvmlDeviceGetHandleByIndex(i) for i in range(pynvml.nvmlDeviceGetCount())]
    repeat(look)


MONITORS = {
    "nvitop": with_nvitop,
    "gpustat": with_gpustat,
    "Zeus": with_zeus,
    "nvidia-ml-py": with_pynvml,
}

if __name__ == "__main__":
    MONITORS[sys.argv[1]]()
