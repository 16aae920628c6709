"""Scores gputape's findings on labelled scenarios. Exits with 1 if a target is missed."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

GENERATOR = "bench/findings/findings-scenarios"
LEAST_PRECISION = LEAST_RECALL = 0.9
MOST_FALSE_ALARMS = 0.02
AT_A_TIME = 2
# How many more mistakes than before make a clear fall.
SLACK_OF_A_KIND, SLACK_IN_ALL = 2, 5


@dataclass
class Run:
    seed: int
    labels: list[str]
    optional: list[str]
    about: dict[str, Any]
    findings: list[dict[str, Any]]
    # The truth about the details, where the tape should show them.
    waited_for: list[int] = field(default_factory=list)
    speedup: float | None = None
    cause: str = ""
    evidence: dict[str, str] = field(default_factory=dict)
    named_cause: str = ""

    def details(self) -> dict[str, bool]:
        """Whether each is right. One of a finding that was missed counts under its kind."""
        right = {"A post-mortem's cause": self.cause == self.named_cause} if self.cause else {}
        for finding in self.findings:
            if finding["kind"] not in self.labels:
                continue
            if self.waited_for:
                # Each rank is on the GPU of its number, and the tape may show only one of the two.
                named = {tuple(of) for of in (finding["waited_for"] or {}).values() if of}
                right["Who was waited for"] = named == {tuple(self.waited_for)}
            if self.speedup:
                gain = finding["evidence"]["speedup_at_most"]
                right["The gain, within 10%"] = abs(gain / self.speedup - 1) <= 0.1
            if self.evidence:
                right["The shortage or reason"] = (
                    self.evidence.items() <= finding["evidence"].items()
                )
        return right


@dataclass
class Tally:
    """The runs of one kind. Where it is optional, a run counts neither way."""

    found: list[Run] = field(default_factory=list)
    missed: list[Run] = field(default_factory=list)
    false: list[Run] = field(default_factory=list)

    @property
    def precision(self) -> float | None:
        return share(len(self.found), len(self.found) + len(self.false))

    @property
    def recall(self) -> float | None:
        return share(len(self.found), len(self.found) + len(self.missed))


@dataclass
class Score:
    kinds: dict[str, Tally]
    healthy: int
    alarmed: int  # healthy runs with a finding of severity "trouble"
    details: dict[str, Tally]

    @property
    def false_alarms(self) -> float | None:
        return share(self.alarmed, self.healthy)

    @property
    def meets_targets(self) -> bool:
        return (self.false_alarms or 0) <= MOST_FALSE_ALARMS and all(
            (tally.precision is None or tally.precision >= LEAST_PRECISION)
            and (tally.recall is None or tally.recall >= LEAST_RECALL)
            for tally in [*self.kinds.values(), *self.details.values()]
        )

    def fallen_from(self, before: dict[str, int]) -> list[str]:
        """What has clearly more mistakes than `before`, which counts them by kind or detail."""
        now = {
            name: len(tally.missed) + len(tally.false)
            for name, tally in (self.kinds | self.details).items()
        }
        fallen = [name for name in now if now[name] > before.get(name, 0) + SLACK_OF_A_KIND]
        if sum(now.values()) > sum(before.values()) + SLACK_IN_ALL:
            fallen.append("all together")
        return fallen


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def json_from(*command: str | Path) -> Any:
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def run_seed(build: Path, seed: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        tape = Path(folder) / "run.tape"
        truth = json_from(build / GENERATOR, str(seed), tape)
        summary = json_from(build / "bin/gputape", "report", "--json", "-", tape)
    cause = (summary["post_mortem"] or {}).get("cause", "")
    return Run(**truth, findings=summary["findings"], named_cause=cause)


def run_seeds(build: Path, seeds: Iterable[int]) -> list[Run]:
    with ThreadPoolExecutor(AT_A_TIME) as pool:
        return list(pool.map(lambda seed: run_seed(build, seed), seeds))


def score(runs: Iterable[Run]) -> Score:
    kinds: defaultdict[str, Tally] = defaultdict(Tally)
    details: defaultdict[str, Tally] = defaultdict(Tally)
    healthy = alarmed = 0
    for run in runs:
        for name, is_right in run.details().items():
            (details[name].found if is_right else details[name].missed).append(run)
        found = {finding["kind"] for finding in run.findings}
        for kind in run.labels:
            (kinds[kind].found if kind in found else kinds[kind].missed).append(run)
        for kind in found - {*run.labels, *run.optional}:
            kinds[kind].false.append(run)
        if not run.labels:
            healthy += 1
            alarmed += any(finding["severity"] == "trouble" for finding in run.findings)
    return Score(dict(sorted(kinds.items())), healthy, alarmed, dict(sorted(details.items())))


def table(result: Score) -> str:
    def cell(value: float | None, form: str = ".3f") -> str:
        return "n/a" if value is None else format(value, form)

    lines = ["| Kind | Labelled runs | Precision | Recall |", "|---|---|---|---|"]
    for kind, tally in result.kinds.items():
        labelled = len(tally.found) + len(tally.missed)
        lines.append(f"| `{kind}` | {labelled} | {cell(tally.precision)} | {cell(tally.recall)} |")
    lines += ["", "| Detail | Runs | Right |", "|---|---|---|"]
    for name, tally in result.details.items():
        lines.append(f"| {name} | {len(tally.found) + len(tally.missed)} | {cell(tally.recall)} |")
    alarms = f"{cell(result.false_alarms, '.1%')} ({result.alarmed} of {result.healthy})"
    return "\n".join([*lines, "", f'Healthy runs with a finding of severity "trouble": {alarms}'])


def mistakes(result: Score) -> list[str]:
    return [
        f"{verdict} {kind}: seed {run.seed} [{', '.join(run.labels)}] {json.dumps(run.about)}"
        for kind, tally in (result.kinds | result.details).items()
        for verdict, runs in (("missed", tally.missed), ("false", tally.false))
        for run in runs
    ]


def seed_range(text: str) -> range:
    first, _, end = text.partition(":")
    if not (first.isdecimal() and end.isdecimal() and int(first) < int(end)):
        raise argparse.ArgumentTypeError("expected FROM:TO with FROM below TO, such as 0:600")
    return range(int(first), int(end))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument(
        "--seeds", type=seed_range, default="0:600", metavar="FROM:TO", help="TO is left out"
    )
    parser.add_argument("--show", action="store_true", help="list misses and false findings")
    arguments = parser.parse_args()
    if not (arguments.build / GENERATOR).exists():
        parser.error(f"{arguments.build} has no {GENERATOR}; build the dev or bench preset")
    result = score(run_seeds(arguments.build, arguments.seeds))
    print(table(result))
    if arguments.show:
        print("", *mistakes(result), sep="\n")
    sys.exit(not result.meets_targets)


if __name__ == "__main__":
    main()
