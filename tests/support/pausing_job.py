"""A script whose GPU idles twice: while it saves, and then in a function of a given name.

Its arguments are the seconds of the first, that name, and the seconds of the second.
"""

from machine import SIM

PAUSING_JOB = f"""import ctypes, sys, threading, time, gputape
gpu = ctypes.CDLL("{SIM}/libgputape-simjob.so")
def train():
    gpu.gputape_sim_busy(0, ctypes.c_double(0.9))
    time.sleep(0.6)
    gpu.gputape_sim_busy(0, ctypes.c_double(0))
def save():
    threading.Event().wait(float(sys.argv[1]))
def other():
    time.sleep(float(sys.argv[3]))
other.__code__ = other.__code__.replace(co_name=sys.argv[2], co_filename=sys.argv[2] + ".py")
if hasattr(other.__code__, "co_qualname"):
    other.__code__ = other.__code__.replace(co_qualname=sys.argv[2])
gpu.gputape_sim_hold(0, ctypes.c_double(4096))
train()
with gputape.span("saving"):
    save()
train()
with gputape.span("other"):
    other()
train()
"""
SAVING_LINE = 8
