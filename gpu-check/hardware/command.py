"""The command line, and what must hold before any part may load the GPU."""

from __future__ import annotations

import argparse
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from importlib import metadata, util
from pathlib import Path
from typing import Any

from hardware.output import FILES, Output
from hardware.parts import PARTS
from hardware.result import CannotCheck
from hardware.runner import run_parts
from hardware.station import Station

# For writing the results, and for whoever started the clock a little earlier.
SPARE_S = 25
FRAMEWORKS = ("torch", "jax", "lightning", "transformers", "accelerate")


def parse(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--out", type=Path, help="a folder for the results (default: a new one)")
    add("--only", nargs="+", choices=PARTS, metavar="PART", help=f"any of: {', '.join(PARTS)}")
    add("--minutes", type=float, default=10, help="the time by which it ends (default: 10)")
    add("--short", action="store_true", help="measure briefly, and so less exactly")
    add(
        "--simulate",
        nargs="?",
        const="default",
        metavar="SCENARIO",
        help="rehearse on a simulated GPU, with a stand-in for CUDA",
    )
    add("--job", type=Path, help="for `agreement`, a script in place of jobs/duty_cycle.py")
    arguments = parser.parse_args()
    if not 1 <= arguments.minutes <= 1000:
        parser.error("--minutes must be from 1 to 1000")
    return arguments


def prepend(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def keep_bytecode(work: Path) -> None:
    """Where PyTorch was installed without it and is read-only, each job would compile it anew."""
    torch = util.find_spec("torch")
    if torch and torch.cached and not Path(torch.cached).exists():
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(work / "bytecode")


def simulate(pack: Path, work: Path, scenario: str) -> None:
    """The loader reads its path when a process starts, so this one names the library instead."""
    sim = pack / "lib/gputape/sim"
    is_path = "/" in scenario or scenario.endswith(".json")
    (work / "state").touch()
    os.environ.update(
        GPUTAPE_NVML_LIBRARY=str(sim / "libnvidia-ml.so.1"),
        GPUTAPE_SIM_SCENARIO=str(Path(scenario).resolve()) if is_path else scenario,
        GPUTAPE_SYSFS_ROOT=str(work),
        GPUTAPE_SIM_STATE=str(work / "state"),
        CUDA_VISIBLE_DEVICES="0",
    )
    loaded = subprocess.run([sim / "gputape-sim", "truth"], capture_output=True, text=True)
    if loaded.returncode != 0:
        raise CannotCheck(loaded.stderr.strip())
    prepend("LD_LIBRARY_PATH", sim)
    smi = work / "nvidia-smi"
    smi.write_text('#!/bin/sh\nexec "$CHECK_PYTHON" "$CHECK_PACK/rehearsal/smi.py" "$@"\n')
    smi.chmod(0o755)
    os.environ.update(CHECK_PYTHON=sys.executable, CHECK_PACK=str(pack))
    prepend("PATH", work)


def examine(pack: Path) -> Any:
    gputape = pack / "bin/gputape"
    if not os.access(gputape, os.X_OK):
        raise CannotCheck(f"{gputape} may not be run; copy the pack with tar, which keeps modes")
    try:
        doctor = subprocess.run(
            [gputape, "doctor", "--json", "-"], capture_output=True, text=True, timeout=60
        )
    except subprocess.TimeoutExpired:
        raise CannotCheck("`gputape doctor` did not answer within a minute") from None
    if doctor.returncode != 0:
        raise CannotCheck(f"`gputape doctor` failed: {doctor.stderr.strip()}")
    return json.loads(doctor.stdout)


def first_gpu(doctor: Any) -> Any:
    for gpu in doctor["gpus"]:
        if gpu["cuda_index"] == 0:
            return gpu
    raise CannotCheck("CUDA sees no whole GPU here; `gputape doctor` says why")


def version_of(package: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=package)), None)


def describe(doctor: Any, gpu: Any, arguments: argparse.Namespace) -> dict[str, Any]:
    return {
        "date": time.strftime("%Y-%m-%d"),
        "gputape": doctor["version"],
        "simulated": doctor["simulated"],
        "short": arguments.short,
        "gpu": gpu["name"],
        "driver": doctor["driver_version"],
        "kernel": platform.release(),
        "pids": doctor["machine"]["pids"],
        "cores": len(os.sched_getaffinity(0)),
        "python": platform.python_version(),
        **{package: version_of(package) for package in FRAMEWORKS},
    }


def check(pack: Path, work: Path, arguments: argparse.Namespace) -> int:
    deadline = time.monotonic() + 60 * arguments.minutes - SPARE_S
    for folder in ("tapes", "logs", "results", "scratch"):
        (work / folder).mkdir()
    prepend("PYTHONPATH", pack / "python")
    os.environ.update(HF_HUB_OFFLINE="1", WANDB_MODE="disabled")
    # LLVM's OpenMP, as in conda-forge's PyTorch, aborts on the processors that gVisor shows it.
    os.environ.setdefault("KMP_AFFINITY", "disabled")
    keep_bytecode(work)
    if arguments.simulate:
        simulate(pack, work, arguments.simulate)
    doctor = examine(pack)
    gpu = first_gpu(doctor)
    os.environ["CUDA_VISIBLE_DEVICES"] = gpu["uuid"]
    own_job = arguments.job and arguments.job.resolve()
    station = Station(pack, work, gpu["uuid"], arguments.short, bool(arguments.simulate), own_job)
    station.await_free_gpu(0)
    out = arguments.out or Path(tempfile.mkdtemp(prefix="gpu-check-"))
    output = Output(out, work, doctor, describe(doctor, gpu, arguments))
    parts = {name: part for name, part in PARTS.items() if name in (arguments.only or PARTS)}
    run_parts(station, parts, deadline, output)
    return output.finish()


def main(pack: Path, description: str) -> int:
    arguments = parse(description)
    # A scheduler's TERM then ends the parts and keeps their results, as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        earlier = [name for name in FILES if arguments.out and (arguments.out / name).exists()]
        if earlier:
            raise CannotCheck(f"{arguments.out} holds an earlier {earlier[0]}; name another --out")
        with tempfile.TemporaryDirectory(prefix="gpu-check-work-") as work:
            return check(pack, Path(work), arguments)
    except (CannotCheck, OSError) as error:
        print(f"Cannot check: {error}.")
        return 3
