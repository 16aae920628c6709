"""The hardware check's own logic, with stand-ins for PyTorch and nvidia-smi on the simulator."""

import shutil
import subprocess
import sys

import pytest
from machine import BUILD, REPO, SIM

JOB = f"""
import ctypes, json, sys, time
gpu = ctypes.CDLL("{SIM}/libgputape-simjob.so")
gpu.gputape_sim_hold(0, ctypes.c_double(2600))
gpu.gputape_sim_busy(0, ctypes.c_double(0.5))
time.sleep(1.5)
began = time.time()
time.sleep(4)
ended = time.time()
account = dict(began_unix_s=began, ended_unix_s=ended, busy_s=(ended - began) / 2, reserved_mib=%d)
json.dump(account, open(sys.argv[1], "w"))
"""
SMI = f"""#!{sys.executable}
import datetime, sys, time, pynvml as n
n.nvmlInit()
gpu = n.nvmlDeviceGetHandleByIndex(0)
while "-lms" in sys.argv:
    print(datetime.datetime.now().strftime("%Y/%m/%d %H:%M:%S.%f")[:-3], n.nvmlDeviceGetUUID(gpu),
          n.nvmlDeviceGetUtilizationRates(gpu).gpu,
          n.nvmlDeviceGetMemoryInfo(gpu, n.nvmlMemory_v2).used >> 20,
          n.nvmlDeviceGetPowerUsage(gpu) / 1000, sep=", ", flush=True)
    time.sleep(0.1)
"""


@pytest.mark.parametrize(("reserved_mib", "differences"), [(2200, 0), (3000, 1)])
def test_it_passes_only_when_the_figures_agree(machine, reserved_mib, differences):
    pack = machine.folder / "pack"
    subprocess.run(["cmake", "--install", BUILD, "--prefix", pack], check=True)
    shutil.copy(REPO / "scripts/gpu_check.py", pack)
    (pack / "job.py").write_text(JOB % reserved_mib)
    (pack / "nvidia-smi").write_text(SMI)
    (pack / "nvidia-smi").chmod(0o755)
    machine.env.update(PATH=f"{pack}:{machine.env['PATH']}", LD_LIBRARY_PATH=str(SIM))
    result = machine.call(sys.executable, pack / "gpu_check.py", "--job", pack / "job.py")
    assert result.stdout.count("DIFFERS") == differences, result.stdout + result.stderr
    assert result.stdout.count("\nok ") == 5 - differences
    assert result.returncode == differences
