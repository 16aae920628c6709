"""The output that the manual shows is what its commands print.

A page names the command in a comment, `<!-- output of: COMMAND -->`, just above a `text` block.
The command runs in the folder of conftest.py. Numbers, bars, dates and paths may differ, and a
page calls the machine `node1`. `...` stands for what is left out.
"""

import getpass
import os
import re
import subprocess
from collections import defaultdict

import pytest
from manual import FENCED, PAGES

UNIT = r"(?: ?(?:[µunm]?s|min|h|d|[KMGT]iB|B|[mµkMG]?J|k?Wh?|[kMG])\b)?"
PARTS = "start-up|working|throttled|spinning|waiting|long idle|idle|tail|unknown"
MAY_DIFFER = [
    # The bar's legend leaves out a part that rounds to nothing.
    (rf"(?<!\S)\S (?:{PARTS}) <?\d+%", ""),
    (r"[<>·?]*[▁-▓][▁-▓<>·?]*|[<>·]{3,}", ""),
    (r"(?<![\w>*])(?:~|\.{1,2})?/[\w./-]*[\w/]|[\w./-]+\.tape\b", "PATH"),
    (r"\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +(?=\d)", ""),
    (rf"(?<![\w-])(?:{re.escape(os.uname().nodename)}|node\d+)(?![\w-])", "HOST"),
    (rf"\b(?:root|{re.escape(getpass.getuser())})\b", "USER"),
    # Such as `1 min 4 s`, which may be `59.8 s` the next time.
    (r"\b\d+\s(?:min|h|d)\s(?=\d+\s(?:s|min|h)\b)", ""),
    (rf"(?:(?<!\w)[+-])?\d+(?:[.,]\d+)*{UNIT}", "#"),
]


def words_of(text):
    """The words, and the positions among them at which a line starts or ends."""
    for pattern, stand_in in MAY_DIFFER:
        text = re.sub(pattern, stand_in, text)
    words, breaks = [], {0}
    for line in text.splitlines():
        words += line.split()
        breaks.add(len(words))
    return words, breaks


def first_wrong_line(shown, printed):
    """Paragraphs may wrap elsewhere, and a busy machine may add whole lines, such as warnings."""
    words, breaks = words_of(unwrapped(printed))
    starts, last = breaks, None
    for line in unwrapped(shown).splitlines():
        for position, piece in enumerate(re.split(r"(?<!\S)\.\.\.(?!\S)", line)):
            if position > 0:
                starts = set(range(min(starts), len(words) + 1))
            if wanted := words_of(piece)[0]:
                size, last = len(wanted), line
                starts = {at + size for at in starts if words[at : at + size] == wanted}
                if not starts:
                    return line
        if ended := starts & breaks:
            starts = starts | {at for at in breaks if at > min(ended)}
    return None if starts & breaks else last


def unwrapped(text):
    """Puts a unit that was wrapped back beside its number."""
    return re.sub(r"(?<=\d)\n +(?=(?:m?s|min|h|[KMGT]iB|k?[JW])\b)", " ", text)


def shown_by_command():
    found = defaultdict(list)
    for block in FENCED:
        if block.output_of:
            found[block.output_of].append(block)
    return found


SHOWN = shown_by_command()


@pytest.mark.parametrize("command", SHOWN, ids=lambda command: SHOWN[command][0].place)
def test_a_command_prints_what_its_page_shows(user, command):
    printed = user.call("bash", "-c", command, stderr=subprocess.STDOUT).stdout
    for block in SHOWN[command]:
        if wrong := first_wrong_line(block.text, printed):
            said = f"{block.place} shows\n{wrong}\n\nbut `{command}` printed\n{printed}"
            pytest.fail(said, pytrace=False)


def test_the_readme_and_the_guides_name_the_command_of_each_output():
    assert [
        block.place
        for block in FENCED
        if block.place.startswith(("README.md", "docs/guides/"))
        and block.language in ("text", "console", "")
        and not block.output_of
    ] == []


def test_no_comment_has_lost_its_block():
    comments = sum(len(re.findall("^ *<!-- *output of", page.read_text(), re.M)) for page in PAGES)
    assert comments == sum(map(len, SHOWN.values())) > 0


PRINTED = """\
Exited with code 0 after 59.8 s on node2, started Feb 11 17:02
  GPU time     <███████▒▒>
               < start-up 3%  █ working 70%  ▒ waiting 27%
gputape: a warning that the page does not show
periodic_stall (950 ms of GPU time at stake)
  Work on GPU 0 stopped 12 times for about 1,003.5
  s, and no rank was late.
Tape: /tmp/a/run.tape
"""

RIGHT = """\
Exited with code 0 after 1 min 4 s on node1, started Jan 05 09:30
  GPU time     ████████▒▒▒
               █ working 75%  ▒ waiting 25%

periodic_stall (1.2 s of GPU time at stake)
  Work on GPU 0 stopped 3 times for about 5.3 s, and no
  rank was late.
Tape: gputape-runs/train.tape
"""


@pytest.mark.parametrize("shown", [RIGHT, "...\n  Work on GPU 0 stopped ...\nTape: run.tape\n"])
def test_a_block_may_differ_in_its_figures(shown):
    assert first_wrong_line(shown, PRINTED) is None


@pytest.mark.parametrize(
    "shown",
    [
        RIGHT.replace("periodic_stall", "input_bound"),
        RIGHT.replace(" and no\n", " and\n"),
        RIGHT.replace("working", "computing"),
        RIGHT + "One line more\n",
        "".join(reversed(RIGHT.splitlines(keepends=True))),
        "Exited with code 0\n",
        "...\n  Work on GPU 0 went on ...\n",
    ],
)
def test_a_wrong_block_is_refused(shown):
    assert first_wrong_line(shown, PRINTED)
