"""Jobs whose trouble is known, against what gputape says of their tapes."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from hardware.result import Result
from hardware.station import Station, troubles

# gputape gives no findings for a run of under 10 s.
TRAINING_S = 14


class Case(NamedTuple):
    job: str
    seconds: float
    # What the first finding of trouble may be; None is no finding, and () is not looked at.
    kinds: tuple[str | None, ...] = ()
    function: str | None = None
    cause: str | None = None
    error: str | None = None
    options: str = ""


def training(options: str, seconds: float, *kinds: str | None, function: str | None = None) -> Case:
    return Case(f"training.py --seconds {seconds} {options}", seconds + 1, kinds, function)


CASES = {
    "healthy": training("", TRAINING_S, None),
    "slow-loader": training("--slow loader", TRAINING_S, "input_bound", function="augment"),
    "logger": training("--slow logger", TRAINING_S, "gpu_waiting", function="log_metrics"),
    "checkpoints": training("--slow checkpoint", 22, "periodic_stall", function="save_checkpoint"),
    "launch-bound": training("--tiny", TRAINING_S, "gpu_waiting"),
    "leak": training("--leak", TRAINING_S, "memory_growth"),
    "spinning": Case(
        "failing.py spin", 25, ("hang",), cause="hang", options="--hang-after 8s --on-hang stop"
    ),
    "torch-oom": Case("failing.py memory", 5, cause="gpu_memory", error="CUDA out of memory"),
    "jax-oom": Case("failing_jax.py", 14, cause="gpu_memory", error="RESOURCE_EXHAUSTED"),
    "device-assert": Case("failing.py assert", 4, cause="gpu_fault", error="device-side assert"),
}


def judge(case: Case, summary: Any, result: Result) -> None:
    first: Any = next(iter(troubles(summary)), {})
    if case.kinds:
        result.among("the first finding of trouble", first.get("kind"), case.kinds)
    if case.function:
        blamed = (first.get("location") or {}).get("function")
        result.among("the function that it blames", blamed, [case.function])
    post_mortem = summary["post_mortem"] or {}
    if case.cause:
        result.among("the cause of the failure", post_mortem.get("cause"), [case.cause])
    if case.error:
        error = post_mortem.get("error")
        passes = case.error in (error or "")
        result.check("the job's error", error and error[:120], f"one with {case.error!r}", passes)
    result.figures(findings=summary["findings"], events=summary["events"], code=summary["code"])


def run(name: str, station: Station, result: Result) -> None:
    case = CASES[name]
    command = station.recorded(name, station.job(*case.job.split()), *case.options.split())
    job = station.start(name, command)
    # A job that did not get this far has some other trouble than it was meant to.
    job.answer()
    if case.cause:
        job.wait()
    else:
        job.finish()
    station.tape(name).with_suffix(".json").write_text(json.dumps(case._asdict()))
    judge(case, station.summary(name), result)
