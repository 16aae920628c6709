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
    result.among(f"{who}: why there are no stacks", summary["code_missing"], [None])
    check_gpm(station, who, gpu, result)


def check_gpm(station: Station, who: str, gpu: Any, result: Result) -> None:
    if Driver().open(station.uuid).has_gpm():
        result.within(f"{who}: SM activity %", statistic(gpu, "sm_active_pct", "max"), 50, 100)
    result.note(f"{who}: memory by {gpu['job_memory_method']}; missing: {gpu['missing']}")


def check_onlooker(station: Station, other: Station, result: Result, **options: Any) -> None:
    """Root's job gives the load, and only gputape runs as the other user."""
    load = station.start("beside-nobody", station.job("load.py"))
    load.answer()
    load.tell("products", seconds=4)
    other.start("as-nobody", other.recorded("as-nobody", ["sleep", "3.5"]), **options).finish()
    load.finish()
    check_gpm(other, "nobody", other.gpu_in(other.summary("as-nobody")), result)
    result.note(f"The user nobody may not run {sys.executable}, so its attribution was left out.")


def may_run(program: str | Path) -> bool:
    asked = subprocess.run(["test", "-x", program], user=NOBODY, group=NOBODY, extra_groups=[])
    return asked.returncode == 0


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
    if not may_run(other.pack / "bin/gputape"):
        raise CannotCheck(
            f"the user nobody may not run programs in {station.work.parent}; set TMPDIR"
        )
    variables["HOME"] = str(home / "scratch")
    try:
        if may_run(sys.executable):
            check_user(other, "nobody", result, env=variables)
        else:
            check_onlooker(station, other, result, env=variables)
    finally:
        for tape in (home / "tapes").iterdir():
            shutil.copy(tape, station.work / "tapes", follow_symlinks=False)


def side_by_side(station: Station, result: Result) -> None:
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
    if any(gpu["job_memory_method"] != "process" for gpu in gpus):
        result.note("The driver hides PIDs here, so the jobs cannot be told apart.")
        methods = [gpu["job_memory_method"] for gpu in gpus]
        result.among("memory that is given as exact", methods.count("process"), [0])
        return
    result.job_memory("the first job's peak MiB", gpus[0], first_mib)
    result.job_memory("the second job's peak MiB", gpus[1], second_mib)
    own_pct = statistic(gpus[1], "job_utilization_pct", "p50")
    result.around("the second job's utilization %", own_pct, 100 * shares[1] / sum(shares), 15)
    kinds = [finding["kind"] for finding in summaries[1]["findings"]]
    result.check("the second job's findings", kinds, "shared_gpu among them", "shared_gpu" in kinds)
