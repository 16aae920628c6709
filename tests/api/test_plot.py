"""`Tape.plot`."""

import json

from machine import JOB, REPO, python

PROGRAM = """
import gputape, json, sys
from matplotlib.figure import Figure
figure = gputape.load().plot()
assert isinstance(figure, Figure) and figure._repr_png_().startswith(b"\\x89PNG")
assert "matplotlib.pyplot" not in sys.modules
lines = {line.get_label(): line.get_ydata() for line in figure.axes[0].lines}
print(json.dumps([figure.texts[0].get_text(), max(y for y in lines["job"] if y == y)]))
"""


def test_a_tape_gives_a_figure_in_which_text_stays_text(machine):
    machine.record("env", "A=$\\oops{$", *JOB, "hold=3000", "sleep=1")
    result = machine.call(*python(PROGRAM))
    assert result.returncode == 0, result.stderr
    title, peak_mib = json.loads(result.stdout)
    assert "$\\oops{$" in title and "simulated" in title
    assert peak_mib == 3000


def test_only_the_gpus_that_spin_are_shaded(machine):
    program = """
import gputape, sys
utilizations = gputape.load(sys.argv[1]).plot().axes[1::3]
print([any(band.get_label() == "spinning" for band in of.collections) for of in utilizations])
"""
    result = machine.call(*python(program), REPO / "tests/verdict/logs/rank0-checkpoint.csv")
    assert result.stdout == "[False, True, True, True]\n", result.stderr
