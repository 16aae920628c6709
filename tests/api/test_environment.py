"""`record` tells children of its recorder without harming threads that read the environment."""

from machine import python

# A thread in getenv() walks the list that it found, however long that takes.
HOLDING_THE_LIST = """
import ctypes, gputape, itertools, os, subprocess
environ = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "environ")

def entries(address):
    words = ctypes.cast(address, ctypes.POINTER(ctypes.c_size_t))
    return list(itertools.takewhile(bool, (words[i] for i in itertools.count())))

def undisturbed(change):
    address = environ.value
    before = entries(address)
    result = change()
    assert entries(address) == before
    for variables in (None, os.environ):
        print(subprocess.call(["printenv", "GPUTAPE_RECORDER"], env=variables), flush=True)
    return result

os.environ["MOVES_THE_LIST_TO_THE_HEAP"] = "1"
undisturbed(undisturbed(gputape.record).stop)
"""


def test_the_list_that_a_thread_may_be_reading_is_left_alone(machine):
    result = machine.call(*python(HOLDING_THE_LIST))
    assert result.returncode == 0, result.stderr
    address, found, same, found_in_copy, *after = result.stdout.split()
    assert (address[:8], same, found, found_in_copy) == ("gputape-", address, "0", "0")
    assert after == ["1", "1"]
