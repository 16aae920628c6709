"""Rewrites the marked regions of docs/reference/commands.md and summary.md.

Usage: python scripts/reference.py [GPUTAPE]

A region lies between <!-- KIND NAME --> and <!-- end -->. The options come from --help, the keys
from docs/summary.schema.json (which make-schema prints from the table of figures), and the metrics
from the table in src/model/metric.hpp.

The code has no meanings of keys and metrics, so those are written by hand in each row's last cell,
and one row may hold several names. A name that has left the code leaves its row, and a new one gets
a row with no meaning, which the tests refuse.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

REPO = Path(__file__).resolve().parents[1]
PAGES = [REPO / "docs/reference/commands.md", REPO / "docs/reference/summary.md"]
REGION = re.compile(
    r"^<!-- (options|keys|metrics) (\S+) -->\n(.*?)^<!-- end -->$", re.MULTILINE | re.DOTALL
)


class Option(NamedTuple):
    spelling: str
    meaning: str


class Help(NamedTuple):
    usage: str
    options: list[Option]


def table(heading: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join(["| " + " | ".join(heading) + " |", "|---" * len(heading) + "|", *lines, ""])


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def as_markdown(text: str) -> str:
    """Puts options, variables and globs in code type, and begins with a capital."""
    code = r"`[^`]*`|(?<![\w-])--[a-z][\w-]*|\$[A-Z_]+|'[^' ]*\*[^' ]*'"
    text = re.sub(code, lambda found: f"`{found[0].strip('`')}`", " ".join(text.split()))
    begins_with_a_value = re.match(r"\w+, ", text)
    return text if begins_with_a_value else text[:1].upper() + text[1:]


def parse_help(text: str) -> Help:
    listed = text.split("Examples:\n")[0]
    names = r"-[\w-]+(?:, -[\w-]+)*(?: [A-Z][^\s]*)?"
    options = re.findall(rf"^  ({names}) +(.*(?:\n {{4,}}.*)*)", listed, re.MULTILINE)
    usage = text.splitlines()[0].removeprefix("Usage: ")
    return Help(usage, [Option(spelling, as_markdown(meaning)) for spelling, meaning in options])


class Commands:
    """An option is shared if several commands describe it in the same words."""

    def __init__(self, gputape: str) -> None:
        def printed(*command: str) -> str:
            return subprocess.check_output([gputape, *command, "--help"], text=True)

        self.purposes = dict(re.findall(r"^  (\w+)  +(.*)", printed(), re.MULTILINE))
        self.helps = {name: parse_help(printed(name)) for name in self.purposes}
        self.takers: dict[Option, list[str]] = defaultdict(list)
        for name, described in self.helps.items():
            for option in described.options:
                self.takers[option].append(name)

    def shared(self) -> str:
        rows = [
            (f"`{option.spelling}`", option.meaning, ", ".join(names))
            for option, names in self.takers.items()
            if len(names) > 1
        ]
        return table(["Option", "Meaning", "Commands"], rows)

    def own(self, name: str) -> str:
        usage, options = self.helps[name]
        text = f"`{usage}`: {self.purposes[name]}.\n"
        rows = [(f"`{of.spelling}`", of.meaning) for of in options if len(self.takers[of]) == 1]
        return text + "\n" + table(["Option", "Meaning"], rows) if rows else text


def explained(names: list[str], region: str) -> Iterator[tuple[list[str], str]]:
    """The region's rows, as their names and meaning, made to hold each of `names` once."""
    left = list(names)
    for line in region.splitlines()[2:]:
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        written = re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", cells[0]))
        if row := [name for name in written if name in left]:
            left = [name for name in left if name not in row]
            yield row, cells[-1].replace(r"\|", "|")
    for name in left:
        yield [name], ""


def keys(definition: str, region: str) -> str:
    schema = json.loads((REPO / "docs/summary.schema.json").read_text())
    shapes: dict[str, Any] = {"summary": schema, **schema["$defs"]}[definition]["properties"]

    def with_values(key: str) -> str:
        values = shapes[key].get("examples")
        return f"`{key}` ({quoted(values)})" if values else f"`{key}`"

    rows = explained(list(shapes), region)
    return table(["Key", "Meaning"], ((", ".join(map(with_values, row)), of) for row, of in rows))


def metrics(role: str, region: str) -> str:
    source = (REPO / "src/model/metric.hpp").read_text()
    kinds = dict(re.findall(rf"^  ROW\((\w+),.* (\w+), +{role},", source, re.MULTILINE))
    rows = (
        (quoted(row), ", ".join(dict.fromkeys(kinds[name] for name in row)), meaning)
        for row, meaning in explained(list(kinds), region)
    )
    return table(["Metric", "Kind", "Meaning"], rows)


def refreshed(page: str, commands: Commands) -> str:
    makers: dict[str, Callable[[str, str], str]] = {
        "options": lambda name, _: commands.shared() if name == "shared" else commands.own(name),
        "keys": keys,
        "metrics": metrics,
    }

    def rewritten(region: re.Match[str]) -> str:
        kind, name, text = region.groups()
        return f"<!-- {kind} {name} -->\n{makers[kind](name, text)}<!-- end -->"

    return REGION.sub(rewritten, page)


def main(gputape: str = str(REPO / "build/dev/bin/gputape")) -> None:
    commands = Commands(gputape)
    for page in PAGES:
        page.write_text(refreshed(page.read_text(), commands))


if __name__ == "__main__":
    main(*sys.argv[1:])
