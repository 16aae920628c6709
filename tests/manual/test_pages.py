"""What the manual says of the commands, and where its links lead."""

import re

import pytest
from machine import REPO
from manual import COMMANDS, PAGES, help_of


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def anchors_in(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_and_bad_usage_points_to_it(machine, command):
    text = help_of(command)
    assert text.startswith(f"Usage: gputape {command}")
    assert max(map(len, text.splitlines())) <= 80
    assert f"gputape {command}" in text.split("Examples:\n")[1]
    assert f"gputape {command} --help" in machine.gputape(command, "--nonesuch").stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_page_names_each_of_its_options(command):
    listed = options_in("\n".join(re.findall(r"^  -.{0,22}", help_of(command), re.M)))
    page = (REPO / f"docs/commands/{command}.md").read_text()
    assert listed - options_in(page) == set()
    assert f"(commands/{command}.md)" in (REPO / "docs/commands.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_in(target), f"{path}#{anchor}"
