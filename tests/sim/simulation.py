"""Runs probes against the simulator, through clients that were written for the real library.

NVML reads its environment once, so each probe runs in a process of its own. Probes wait for a
state instead of a moment, so that they hold on a busy machine.
"""

import inspect
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
SIM = Path(os.environ.get("GPUTAPE_BUILD_DIR", REPO / "build/dev")).resolve() / "lib/gputape/sim"
TOOL = str(SIM / "gputape-sim")
MIB = 1 << 20
NOT_SUPPORTED, NO_PERMISSION, NOT_FOUND, GPU_IS_LOST = "error 3", "error 4", "error 6", "error 15"
BUSY_NEIGHBOUR = {"pid": 77, "timeline": [{"memory_mib": 100, "busy": 0.25}]}


class Rig:
    """What a probe is given. Its source is sent to the probe's process."""

    def __init__(self, directory):
        import ctypes

        import pynvml

        self.nvml = pynvml
        self.job = ctypes.CDLL(directory + "/libgputape-simjob.so")
        self.tool = directory + "/gputape-sim"
        self.double = ctypes.c_double
        pynvml.nvmlInit()

    def gpu(self, index=0):
        return self.nvml.nvmlDeviceGetHandleByIndex(index)

    def get(self, name, *arguments, device=None):
        try:
            return getattr(self.nvml, "nvmlDeviceGet" + name)(device or self.gpu(), *arguments)
        except self.nvml.NVMLError as error:
            return f"error {error.value}"

    def field(self, number):
        (field,) = self.get("FieldValues", [number])
        return f"error {field.nvmlReturn}" if field.nvmlReturn else field.value.uiVal

    def processes(self, kind="Compute", device=None):
        listed = self.get(kind + "RunningProcesses", device=device)
        return listed if isinstance(listed, str) else [[p.pid, p.usedGpuMemory] for p in listed]

    def gpm(self, *metrics):
        import time

        request = self.nvml.c_nvmlGpmMetricsGet_t()
        request.version, request.numMetrics = 1, len(metrics)
        for entry, metric in zip(request.metrics, metrics):
            entry.metricId = metric
        request.sample1 = self.nvml.nvmlGpmSampleGet(self.gpu(), self.nvml.nvmlGpmSampleAlloc())
        time.sleep(0.11)
        request.sample2 = self.nvml.nvmlGpmSampleGet(self.gpu(), self.nvml.nvmlGpmSampleAlloc())
        found = self.nvml.nvmlGpmMetricsGet(request).metrics[: len(metrics)]
        return [f"error {m.nvmlReturn}" if m.nvmlReturn else round(m.value, 3) for m in found]

    def hold(self, mib):
        return self.job.gputape_sim_hold(0, self.double(mib))

    def busy(self, fraction):
        return self.job.gputape_sim_busy(0, self.double(fraction))

    def effort(self, fraction):
        return self.job.gputape_sim_effort(0, self.double(fraction))

    def until(self, condition):
        import time

        deadline = time.monotonic() + 20
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return result


class Simulation:
    def __init__(self, directory):
        self.directory = directory
        self.environment = {
            **os.environ,
            "LD_LIBRARY_PATH": str(SIM),
            "GPUTAPE_SIM_STATE": str(directory / "state"),
            "GPUTAPE_SIM_SCENARIO": "default",
        }

    def script(self, **scenario):
        path = self.directory / "scenario.json"
        path.write_text(json.dumps(scenario))
        self.environment["GPUTAPE_SIM_SCENARIO"] = str(path)

    def run(self, *command):
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=60
        )

    def output(self, *command):
        result = self.run(*command)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def probe(self, function, launcher=()):
        source = inspect.getsource(Rig) + textwrap.dedent(inspect.getsource(function))
        call = f"print(json.dumps({function.__name__}(Rig({str(SIM)!r}))))"
        program = f"import json, os, subprocess\n{source}\n{call}"
        return json.loads(self.output(*launcher, sys.executable, "-c", program))

    def truth(self):
        return json.loads(self.output(TOOL, "truth"))
