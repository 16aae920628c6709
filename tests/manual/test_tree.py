"""The source tree against docs/architecture.md."""

import re
from collections import Counter, defaultdict
from graphlib import TopologicalSorter

from machine import REPO

SOURCE = REPO / "src"
MANUAL = (REPO / "docs/architecture.md").read_text()
ROWS = re.findall(r"^\| `src/(\w+)` \|.*\|(.*)\|(.*)\|$", MANUAL, re.M)
USES = {layer: set(re.findall(r"\w+", uses)) for layer, _, uses in ROWS}
FILES = {path.relative_to(SOURCE): path.read_text() for path in SOURCE.rglob("*.?pp")}


def folders_in(folder):
    return {path.name for path in folder.iterdir() if path.is_dir()}


def modules_included(text):
    return [tuple(name.split("/")) for name in re.findall(r'#include "(\S+)\.hpp"', text)]


def test_the_layers_and_their_folders_are_those_of_the_table():
    listed = {layer: set(re.findall(r"\w+", folders)) for layer, folders, _ in ROWS}
    assert listed == {layer: folders_in(SOURCE / layer) for layer in folders_in(SOURCE)}


def test_each_layer_includes_only_what_the_table_allows():
    def allowed(layer):
        return {layer}.union(*map(allowed, USES[layer]))

    def layers_included(folder):
        text = "".join(path.read_text() for path in folder.rglob("*.?pp"))
        return {module[0] for module in modules_included(text)} & set(USES)

    for layer in USES:
        assert layers_included(SOURCE / layer) <= allowed(layer), layer
    assert layers_included(REPO / "python") <= allowed("api")
    assert layers_included(REPO / "sim") == set()
    assert "analysis" not in allowed("recorder")


def test_no_modules_and_no_folders_side_by_side_include_each_other():
    modules, folders = defaultdict(set), defaultdict(set)
    for path, text in FILES.items():
        own = path.with_suffix("").parts
        for other in set(modules_included(text)) - {own}:
            modules[own].add(other)
            for depth in range(1, min(len(own), len(other))):
                if own[:depth] != other[:depth]:
                    folders[own[:depth]].add(other[:depth])
                    break
    for graph in (modules, folders):
        assert len(list(TopologicalSorter(graph).static_order())) > len(USES)


def test_a_folder_can_be_taken_in_at_a_glance():
    modules = Counter(path.parent for path in {path.with_suffix("") for path in FILES})
    assert {folder: count for folder, count in modules.items() if count > 16} == {}


def test_each_layer_has_its_namespace():
    for path, text in FILES.items():
        layer = path.parts[0]
        # The public header declares its names in `gputape` itself.
        own = r"(::api)?" if layer == "api" else rf"::(inline )?{layer}(::\w+)?"
        opened = re.findall(r"^namespace (\w[^{=]*) {", text, re.M)
        assert opened and re.fullmatch("gputape" + own, opened[0]), path


def test_system_calls_are_behind_their_layers():
    for path, text in FILES.items():
        if path.parts[0] not in ("os", "sources", "link", "client"):
            headers = re.findall(r"#include <(\S+\.h)>", text)
            ours = r"(gputape|fmt|absl|event2)/.*|(zlib|iconv|utf8proc)\.h"
            assert [name for name in headers if not re.fullmatch(ours, name)] == [], path
            assert not re.search(r"(?<![\w>])::[a-z_]+\(", text), path


def test_the_recorder_names_no_vendor():
    for path, text in FILES.items():
        if path.parts[0] == "recorder":
            assert not re.search("nvml|nvidia", text, re.I), path


def test_the_files_that_the_manual_names_exist():
    named = re.findall(r"`((?:src|tests|web)/[\w/.]+)`", MANUAL)
    assert len(named) > len(USES)
    assert [name for name in named if not (REPO / name).exists()] == []


def test_no_two_headers_define_one_type():
    """Both would compile, and the linker would silently give them one destructor."""
    defined = Counter()
    for header in [*SOURCE.rglob("*.hpp"), *(REPO / "include").rglob("*.hpp")]:
        text = header.read_text()
        namespace = re.search(r"^namespace (.+) {", text, re.M)
        for name in re.findall(r"^(?:struct|class|enum class) ([\w:]+)[^;{]*{", text, re.M):
            defined[f"{namespace and namespace[1]}::{name}"] += 1
    assert defined["gputape::analysis::Summary"] == 1
    assert [name for name, count in defined.items() if count > 1] == []
