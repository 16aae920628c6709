"""The pages of the manual, and the code in them."""

import re
import subprocess
from typing import NamedTuple

from machine import GPUTAPE, REPO

PAGES = [REPO / "README.md", REPO / "CONTRIBUTING.md", *sorted((REPO / "docs").rglob("*.md"))]

FENCE = re.compile(
    r"(?:^ *<!-- output of:(?P<command>(?:(?!-->).)*)-->\s*?)?"
    r"^(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^(?P=indent)```",
    re.S | re.M,
)


class Block(NamedTuple):
    place: str
    language: str
    text: str
    output_of: str


def fenced_in(page):
    text = page.read_text()
    for found in FENCE.finditer(text):
        line = text.count("\n", 0, found.start("language")) + 1
        yield Block(
            place=f"{page.relative_to(REPO)}:{line}",
            language=found["language"],
            text=re.sub(f"^{found['indent']}", "", found["text"], flags=re.M),
            output_of=(found["command"] or "").strip(),
        )


FENCED = [block for page in PAGES for block in fenced_in(page)]


def blocks(language):
    """By page and line."""
    return {block.place: block.text for block in FENCED if block.language == language}


def help_of(*command):
    return subprocess.check_output([GPUTAPE, *command, "--help"], text=True)


COMMANDS = re.findall(r"^  (\w+)  ", help_of(), re.M)
