"""A user's folder, with a simulated GPU and the files that the manual speaks of."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from machine import GPUTAPE, REPO, SIM, Machine

FILES = Path(__file__).with_name("files")

TRAIN = f"""
import ctypes, time, gputape
gpu = ctypes.CDLL("{SIM}/libgputape-simjob.so")
gpu.gputape_sim_hold(0, ctypes.c_double(4096))
gpu.gputape_sim_busy(0, ctypes.c_double(0.9))
with gputape.span("epoch"):
    for _ in gputape.steps(range(20)): time.sleep(0.03)
"""

LOG = "timestamp, index, utilization.gpu [%], memory.used [MiB]\n" + "".join(
    f"2026/01/05 09:30:{second:02}.000, 0, 80 %, 4096 MiB\n" for second in range(60)
)


@pytest.fixture(scope="session")
def users_files(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("user"))
    folder = machine.folder
    (folder / "train.py").write_text(TRAIN)
    (folder / "gpu.csv").write_text(LOG)
    machine.record("-o", "run.tape", sys.executable, "train.py")
    machine.gputape("record", "--duration", "200ms", "-o", "history/")
    shutil.copytree(folder / "history", folder / f"gputape-history/{os.uname().nodename}")
    for name in ["old", "new", "gputape-runs/run", ".nv_gpu_stat/collect.h5.tapes/run"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / "run.tape", folder / f"{name}.tape")
    for name in ["run.parquet", "run.h5"]:
        assert machine.gputape("export", "run.tape", "-o", name).returncode == 0
    shutil.copytree(FILES, folder, dirs_exist_ok=True)
    return folder


@pytest.fixture
def user(machine, users_files):
    """Programs in `user.bin` come first on its PATH."""
    own = shutil.ignore_patterns("state", "tmp", "scenario.json")
    shutil.copytree(users_files, machine.folder, ignore=own, dirs_exist_ok=True)
    machine.bin = machine.folder / "build/dev/bin"
    machine.bin.mkdir(parents=True)
    machine.bin.with_name("lib").symlink_to(SIM.parents[1])
    (machine.bin / "gputape").symlink_to(GPUTAPE)
    machine.env |= {
        "PATH": f"{machine.bin}:{os.path.dirname(sys.executable)}:{machine.env['PATH']}",
        "LD_LIBRARY_PATH": str(SIM),
        "LANG": "C.UTF-8",
        "REPO": str(REPO),
    }
    return machine
