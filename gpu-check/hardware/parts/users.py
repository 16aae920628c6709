"""GPM and attribution as root and as another user, and with two jobs on one GPU."""

from __future__ import annotations

import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hardware.driver import Driver
from hardware.result import CannotCheck, Result
from hardware.station import NOBODY, Program, Station, statistic


def start_holding(station: Station, name: str, mib: int, **options: Any) -> tuple[Program, float]:
    load = station.start(name, station.recorded(name, station.job("load.py")), **options)
    load.answer()
    return load, load.ask("hold", mib=mib)


def check_user(station: Station, who: str, result: Result, **options: Any) -> None:
    load, reserved_mib = start_holding(station, f"as-{who}", 2048, **options)
    load.ask("products", seconds=3.5)
    load.finish()
    summary = station.summary(f"as-{who}")
    gpu = station.gpu_in(summary)
    facts = {key: gpu[key] for key in ("job_memory_method", "job_energy_method", "missing")}
    result.figures(**{who: {**facts, "events": summary["events"]}})
    result.job_memory(f"{who}: job peak MiB", gpu, reserved_mib)
    if gpu["job_memory_method"] == "process":
        result.within(
            f"{who}: job utilization %", statistic(gpu, "job_utilization_pct", "max"), 80, 100
        )
    if Driver().open(station.uuid).has_gpm():
        result.within(f"{who}: SM activity %", statistic(gpu, "sm_active_pct", "max"), 50, 100)
    result.among(f"{who}: why there are no stacks", summary["code_missing"], [None])
    result.note(f"{who}: memory by {gpu['job_memory_method']}; missing: {gpu['missing']}")


def as_each_user(station: Station, result: Result) -> None:
    if os.geteuid() != 0:
        check_user(station, "user", result)
        result.note("root was left out: start the check as root to compare the two.")
        return
    check_user(station, "root", result)

    # The pack may lie where only root can go.
    home = station.work / "nobody"
    other = dataclasses.replace(station, pack=home / "pack", work=home, user=NOBODY)
    shutil.copytree(station.pack, other.pack)
    (home / "logs").symlink_to(station.work / "logs")
    for folder in (home / "tapes", home / "scratch"):
        folder.mkdir()
        os.chown(folder, NOBODY, NOBODY)
    subprocess.run(["chmod", "-R", "a+rX", home], check=True)
    station.work.chmod(0o711)
    variables = {
        key: of.replace(str(station.pack), str(other.pack)) for key, of in os.environ.items()
    }
    if station.is_simulated:
        os.chown(variables["GPUTAPE_SIM_STATE"], NOBODY, NOBODY)
        if Path(scenario := variables["GPUTAPE_SIM_SCENARIO"]).is_absolute():
            variables["GPUTAPE_SIM_SCENARIO"] = str(shutil.copyfile(scenario, home / "sim.json"))
    for path in (sys.executable, other.pack):
        if subprocess.run(
            ["test", "-x", path], user=NOBODY, group=NOBODY, extra_groups=[]
        ).returncode:
            raise CannotCheck(f"user {NOBODY} may not run {path}")
    try:
        check_user(other, "nobody", result, env={**variables, "HOME": str(home / "scratch")})
    finally:
        for tape in (home / "tapes").iterdir():
            shutil.copy(tape, station.work / "tapes", follow_symlinks=False)


def side_by_side(station: Station, result: Result) -> None:
    """Where the driver hides PIDs, gputape gives the rise in memory, which suits only the later."""
    first, first_mib = start_holding(station, "first-of-two", 3072)
    second, second_mib = start_holding(station, "second-of-two", 1024)
    for load in (first, second):
        load.tell("products", seconds=11)
    shares = [load.answer()["flop"] for load in (first, second)]
    for load in (second, first):
        load.finish()

    summaries = [station.summary(f"{which}-of-two") for which in ("first", "second")]
    gpus = [station.gpu_in(summary) for summary in summaries]
    keys = ("job_memory_peak_mib", "job_memory_method", "energy_j", "job_energy_j")
    result.figures(flop=shares, jobs=[{key: gpu[key] for key in keys} for gpu in gpus])
    result.job_memory("the second job's peak MiB", gpus[1], second_mib)
    if any(gpu["job_memory_method"] != "process" for gpu in gpus):
        result.note("The driver hides PIDs here, so the jobs cannot be told apart.")
        return
    result.job_memory("the first job's peak MiB", gpus[0], first_mib)
    own_pct = statistic(gpus[1], "job_utilization_pct", "p50")
    result.around("the second job's utilization %", own_pct, 100 * shares[1] / sum(shares), 15)
    kinds = [finding["kind"] for finding in summaries[1]["findings"]]
    result.check("the second job's findings", kinds, "shared_gpu among them", "shared_gpu" in kinds)
