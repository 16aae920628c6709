"""The marks' library in jobs that fork, and that close descriptors which they do not own."""

import subprocess
from pathlib import Path

from machine import BUILD, GPUTAPE, REPO, python


def compiled(machine, name):
    program, libraries = machine.folder / name, BUILD / "lib"
    source = Path(__file__).with_name(f"{name}.c")
    link = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lgputape-marks", "-pthread"]
    subprocess.run(["cc", source, f"-I{REPO / 'include'}", *link, "-o", program], check=True)
    return program


def test_a_child_can_mark_though_it_was_forked_during_the_first_mark(machine):
    assert machine.call(compiled(machine, "fork_in_first_mark")).returncode == 0


def test_a_job_that_closes_every_descriptor_keeps_its_new_files_and_its_marks(machine):
    program = """
import gputape, os, socket, time
def steps():
    for _ in gputape.steps(range(5)): pass
steps()
gputape.latest()
os.closerange(3, 100)
pairs = [socket.socketpair() for _ in range(12)]
def check():
    for one, other in pairs + [pair[::-1] for pair in pairs]:
        one.send(b"mine")
        assert other.recv(99) == b"mine"
if (child := os.fork()) == 0:
    check()
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
gputape.latest()
with gputape.span("a") as span: time.sleep(0.7)
span.summary()
check()
steps()
"""
    result = machine.call(GPUTAPE, "run", "-o", "a.tape", *python(program))
    assert result.returncode == 0, result.stderr
    assert machine.report("a.tape")["steps"]["count"] == 10
