"""The tables of the findings and stacks pages list what the code can report, and nothing else."""

import json
import re

from machine import REPO


def first_column(page, heading):
    text = (REPO / "docs/reference" / page).read_text()
    rows = re.search(rf"^\| {heading} \|.*\n((?:\|.*\n)+)", text, re.M)[1]
    cells = re.findall(r"^\| (.*?) \|", rows, re.M)
    return sorted(name for cell in cells for name in re.findall(r"`(\w+)`", cell))


def test_the_kinds_are_those_that_ignore_takes(machine):
    refusal = machine.gputape("report", "--ignore", "nonesuch").stderr
    kinds = re.search(r"--ignore takes (.*), not ", refusal, re.S)[1]
    assert first_column("findings.md", "Kind") == sorted(re.findall(r"\w+", kinds))


def test_the_causes_are_those_that_the_post_mortem_names():
    source = (REPO / "src/analysis/diagnosis/post_mortem/cause.cpp").read_text()
    causes = re.findall(r'(?:Cause|Cause cause|return )\{\s*"(\w+)",', source)
    assert first_column("findings.md", "Cause") == sorted(set(causes))


def test_the_activities_are_those_of_the_schema():
    schema = json.loads((REPO / "docs/summary.schema.json").read_text())
    activities = schema["$defs"]["code_line"]["properties"]["activity"]["examples"]
    assert first_column("stacks.md", "Activity") == sorted(activities)
