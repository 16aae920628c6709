"""What the manual says of the commands, and where its links lead."""

import re
import sys

import pytest
from machine import GPUTAPE, REPO
from manual import COMMANDS, PAGES, help_of

sys.path.append(str(REPO / "scripts"))
import reference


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
def test_the_page_of_commands_explains_each_option(command):
    listed = options_in("\n".join(re.findall(r"^  -.{0,22}", help_of(command), re.M)))
    page = (REPO / "docs/reference/commands.md").read_text()
    sections = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", page, re.M))
    assert f"<!-- options {command} -->" in sections[command]
    own = re.findall(r"^\| `(-.*?)` \| \S.* \|$", sections[command], re.M)
    shared = re.findall(
        rf"^\| `(-.*?)` \| \S.* \|[^|]*\b{command}\b[^|]*\|$", sections["Shared options"], re.M
    )
    assert options_in(" ".join(own + shared)) == listed


@pytest.mark.parametrize("page", reference.PAGES, ids=lambda page: page.name)
def test_generated_tables_are_up_to_date(page):
    text = page.read_text()
    assert len(reference.REGION.findall(text)) == text.count("<!-- end -->") > 0
    fresh = reference.refreshed(text, reference.Commands(GPUTAPE))
    assert text == fresh, f"run python scripts/reference.py {GPUTAPE}"
    assert re.findall(r"^\|.*\| +\|$", text, re.M) == [], "write the meaning in each last cell"


def test_a_table_follows_the_keys_and_keeps_their_meanings():
    heading = "| Key | Meaning |\n|---|---|\n"
    old = heading + "| `gone`, `per_s` | A \\| B |\n| `lost` | C |\n| `total` | D |\n"
    new = heading + "| `per_s` | A \\| B |\n| `total` | D |\n| `energy_j_each` |  |\n"
    assert reference.keys("count", old) == new


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_in(target), f"{path}#{anchor}"
