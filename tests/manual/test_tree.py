"""The source tree against docs/architecture.md."""

import re
from collections import Counter

from machine import REPO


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


def test_no_two_headers_define_one_type():
    """Both would compile, and the linker would silently give them one destructor."""
    defined = Counter()
    for header in [*(REPO / "src").rglob("*.hpp"), *(REPO / "include").rglob("*.hpp")]:
        text = header.read_text()
        namespace = re.search(r"^namespace (\S+) {", text, re.M)
        for name in re.findall(r"^(?:struct|class|enum class) ([\w:]+)[^;{]*{", text, re.M):
            defined[f"{namespace and namespace[1]}::{name}"] += 1
    assert defined["gputape::Summary"] == 1
    assert [name for name, count in defined.items() if count > 1] == []
