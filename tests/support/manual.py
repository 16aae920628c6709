"""The pages of the manual, and the code in them."""

import re
import subprocess

from machine import GPUTAPE, REPO

PAGES = [REPO / "README.md", REPO / "CONTRIBUTING.md", *sorted((REPO / "docs").rglob("*.md"))]


def blocks(language):
    """By page and line."""
    found = {}
    for page in PAGES:
        text = page.read_text()
        for block in re.finditer(rf"^```{language}\n(.*?)^```", text, re.S | re.M):
            line = text.count("\n", 0, block.start()) + 1
            found[f"{page.relative_to(REPO)}:{line}"] = block[1]
    return found


def help_of(*command):
    return subprocess.check_output([GPUTAPE, *command, "--help"], text=True)


COMMANDS = re.findall(r"^  (\w+)  ", help_of(), re.M)
