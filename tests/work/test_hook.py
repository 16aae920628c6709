"""What `--instrument` does to any Python. tests/frameworks has it in PyTorch."""

import sys

import pytest
from machine import python
from pythons import VERSIONS, interpreter

SEEN = """
import sys
print(getattr(sys.modules.get("sitecustomize"), "WHOSE", None), "torch" in sys.modules, sys.path)
"""


def test_the_users_sitecustomize_still_runs_and_the_path_is_as_it_was(machine):
    (machine.folder / "own").mkdir()
    (machine.folder / "own/sitecustomize.py").write_text("WHOSE = 'mine'\nprint('once')")
    (machine.folder / "own/torch.py").touch()
    machine.env["PYTHONPATH"] = str(machine.folder / "own")
    bare = machine.call(*python(SEEN))
    twice = ("run", "-q", "--instrument", machine.executable, "run", "-q", "--instrument")
    hooked = machine.gputape(*twice, *python(SEEN))
    assert bare.stdout.startswith("once\nmine False")
    assert (hooked.stdout, hooked.stderr) == (bare.stdout, "")


def test_a_torch_that_is_not_as_expected_is_left_alone(machine):
    for module in ("optim/optimizer", "utils/data/dataloader"):
        path = machine.folder / f"torch/{module}.py"
        path.parent.mkdir(parents=True)
        path.write_text("WHOLE = True")
    program = "from torch.optim.optimizer import *; import torch.utils.data.dataloader; WHOLE"
    summary = machine.record("--instrument", *python(program))
    assert summary["steps"] is None
    assert "saw no step" in machine.stderr and "Traceback" not in machine.stderr


@pytest.mark.parametrize(
    ("program", "error"),
    [
        ("{}['label']", "KeyError: 'label'"),
        ("import sys; sys.excepthook = lambda *a: None; 1 / 0", "ZeroDivisionError: division by"),
        ("import sys; raise ValueError('bad ' + sys.argv[2])", "ValueError: bad ***"),
    ],
)
def test_an_uncaught_exception_reaches_the_post_mortem_through_a_pipe(machine, program, error):
    del machine.env["PYTHONPATH"]
    command = [sys.executable, "-c", program, "--password", "hunter2hunter2"]
    bare = machine.call(*command)
    hooked = machine.gputape("run", "-q", "--instrument", "-o", "a.tape", *command)
    assert (hooked.returncode, hooked.stderr) == (bare.returncode, bare.stderr)
    post_mortem = machine.report("a.tape")["post_mortem"]
    assert post_mortem["cause"] == "error" and post_mortem["error"].startswith(error)


def test_an_exception_that_was_caught_is_no_cause(machine):
    program = "import contextlib\nwith contextlib.suppress(KeyError): {}[1]\nraise SystemExit(3)"
    assert machine.gputape("run", "--instrument", "-o", "a.tape", *python(program)).returncode == 3
    assert machine.report("a.tape")["post_mortem"]["error"] is None


@pytest.mark.parametrize(("code", "error"), [(1, "KeyError: 1"), (3, None)])
def test_a_childs_exception_counts_only_if_the_job_ends_as_it_did(machine, code, error):
    script = f'"$@" 2>/dev/null; exit {code}'
    machine.gputape(
        "run", "--instrument", "-o", "a.tape", "sh", "-c", script, "-", *python("{}[1]")
    )
    assert machine.report("a.tape")["post_mortem"]["error"] == error


@pytest.mark.parametrize("version", VERSIONS)
def test_the_hook_suits_every_python(machine, version):
    program = "from gputape_instrument import loaders, optimizers; [][0]"
    machine.gputape("run", "--instrument", "-o", "a.tape", interpreter(version), "-c", program)
    assert machine.report("a.tape")["post_mortem"]["error"].startswith("IndexError")


@pytest.mark.parametrize(("package", "is_told"), [("torch", True), ("other", False)])
def test_a_report_that_would_gain_by_it_says_so(machine, package, is_told):
    (machine.folder / package).mkdir()
    (machine.folder / package / "fit.py").write_text("import time; time.sleep(1.5); [][0]")
    said = machine.gputape("run", *python(f"import {package}.fit")).stderr
    assert ("`gputape run --instrument` would record the exception." in said) == is_told
