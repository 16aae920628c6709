"""NVML's functions, one C call each. nvidia-ml-py gives the types, and gputape has no part."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from typing import Any

import pynvml

from hardware.result import CannotCheck

FUNCTION_NOT_FOUND = 13
ENERGY_FIELD, INSTANT_POWER_FIELD = 83, 186
POWER_SAMPLES, UTILIZATION_SAMPLES = 0, 1
GPM_METRICS = {"sm": 2, "tensor": 5}
# By NVML's number for each type.
UNION_MEMBERS = ("dVal", "uiVal", "ulVal", "ullVal", "sllVal", "siVal", "usVal")


class Driver:
    """Loads the library that gputape would."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL(os.environ.get("GPUTAPE_NVML_LIBRARY", "libnvidia-ml.so.1"))
        self.gpu = ctypes.c_void_p()

    def open(self, uuid: str) -> Driver:
        self.require("nvmlInit_v2")
        self.require("nvmlDeviceGetHandleByUUID", uuid.encode(), ctypes.byref(self.gpu))
        return self

    def call(self, function: str, *arguments: object) -> int:
        """Gives NVML's status. ctypes lets other threads run meanwhile."""
        address = getattr(self.library, function, None)
        return FUNCTION_NOT_FOUND if address is None else int(address(*arguments))

    def require(self, function: str, *arguments: object) -> None:
        if status := self.call(function, *arguments):
            raise CannotCheck(f"{function} gave the error {status}")

    def number(self, function: str, kind: Any = ctypes.c_uint, *which: int) -> tuple[int, int]:
        value = kind()
        return self.call(function, self.gpu, *which, ctypes.byref(value)), value.value

    def has_gpm(self) -> bool:
        support = pynvml.c_nvmlGpmSupport_t(version=1)
        status = self.call("nvmlGpmQueryDeviceSupport", self.gpu, ctypes.byref(support))
        return status == 0 and bool(support.isSupportedDevice)

    def gpm_sample(self) -> Any:
        sample = pynvml.c_nvmlGpmSample_t()
        self.require("nvmlGpmSampleAlloc", ctypes.byref(sample))
        return sample


def field_requests(fields: Sequence[int]) -> Any:
    requests = (pynvml.c_nvmlFieldValue_t * len(fields))()
    for request, field in zip(requests, fields):
        request.fieldId = field
    return requests


def gpm_request(earlier: Any, later: Any) -> Any:
    request = pynvml.c_nvmlGpmMetricsGet_t(1, len(GPM_METRICS), earlier, later)
    for entry, metric in zip(request.metrics, GPM_METRICS.values()):
        entry.metricId = metric
    return request


def value_of(union: Any, kind: int) -> float:
    value: float = getattr(union, UNION_MEMBERS[kind])
    return value
