"""What the manual says of the commands and of the tree."""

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


def test_each_folder_includes_only_what_the_architecture_allows():
    table = re.findall(
        r"^\| `src/(\w+)` \|.*\|(.*)\|$", (REPO / "docs/architecture.md").read_text(), re.M
    )
    uses = {layer: set(re.findall(r"\w+", cell)) for layer, cell in table}
    assert set(uses) == {path.name for path in (REPO / "src").iterdir() if path.is_dir()}

    def allowed(layer):
        if "all" in uses[layer]:
            return set(uses)
        return {layer}.union(*map(allowed, uses[layer] & set(uses)))

    def layers_included(folder):
        texts = (path.read_text() for path in folder.rglob("*.?pp"))
        return set(re.findall(r'#include "(\w+)/', "".join(texts))) & set(uses)

    for layer in uses:
        assert layers_included(REPO / "src" / layer) <= allowed(layer), layer
    assert layers_included(REPO / "python") <= allowed("library")
    assert layers_included(REPO / "sim") == set()
