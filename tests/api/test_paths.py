from machine import python

EVERY_PATH = """
import os, pathlib, time
import gputape
from gputape.compat import nv_gpu_stat_query

os.mkdir("elsewhere")
os.chdir("elsewhere")
with gputape.record("~/runs/"), gputape.record(pathlib.Path("~/one.tape")):
    while not gputape.latest():
        time.sleep(0.01)
assert gputape.load("~/runs").summary()["gpus"]
assert gputape.load(pathlib.Path("~/one.tape")).summary()["gpus"]
assert nv_gpu_stat_query(collect_file="~/one.tape")
assert nv_gpu_stat_query(collect_file="~no-such-user/one.tape") is None
gputape.live("~/one.tape").close()
"""


def test_a_tilde_is_the_home_folder_in_every_path(machine):
    result = machine.call(*python(EVERY_PATH))
    assert result.returncode == 0, result.stderr
    folders = sorted(tape.parent for tape in machine.folder.rglob("*.tape"))
    assert folders == [machine.folder, machine.folder / "runs"]
