"""The kernel's side of the widget, and what live views say of a lost GPU."""

import json
import re
import sys

from jupyter_client import BlockingKernelClient
from machine import GPUTAPE, JOB, python, until
from served import Served


def test_the_widget_opens_no_port_and_close_stops_its_recorder(machine):
    program = """
import json, time, psutil, gputape
widget = gputape.live(interval_s=0.1)
assert gputape.live(interval_s=0.1) is widget
while not json.loads(widget.charts)["lines"]: time.sleep(0.01)
family = [psutil.Process(), *psutil.Process().children()]
print(json.dumps([len(family), [each.net_connections() for each in family]]))
widget.close()
while psutil.Process().children(): time.sleep(0.01)
"""
    result = machine.call(*python(program))
    assert json.loads(result.stdout) == [2, [[], []]], result.stderr
    until(lambda: not list((machine.folder / "tmp").iterdir()))


def test_outside_a_notebook_a_summary_is_exactly_a_dict(machine):
    machine.record("true")
    result = machine.call(*python("import gputape; print(type(gputape.load().summary()))"))
    assert result.stdout == "<class 'dict'>\n"


def test_a_summary_in_a_notebook_has_the_caveats_of_the_page(machine):
    fault = {"gpu": 1, "kind": "lost", "while_file": str(machine.folder / "lost")}
    machine.script(gpus=[{"model": "h100", "count": 2}], faults=[fault])
    program = """
import json, pickle, time, ipykernel, gputape
def await_summary(is_awaited):
    while not is_awaited(recording.summary()): time.sleep(0.05)
def coverage(gpu): return gpu["metrics"].get("utilization_pct", {}).get("covered_s", 0)
with gputape.record("run.tape") as recording, gputape.span("all") as span:
    await_summary(lambda summary: summary["gpus"] and coverage(summary["gpus"][1]) > 0)
    open("lost", "w").close()
    await_summary(lambda summary: coverage(summary["gpus"][1]) < summary["duration_s"] / 2 - 1)
    shown = [span.summary(), recording.summary(), gputape.load("run.tape").summary()]
shown.append(pickle.loads(pickle.dumps(gputape.load("run.tape").summary())))
print(json.dumps([summary._repr_html_() for summary in shown]))
"""
    result = machine.call(*python(program))
    assert result.returncode == 0, result.stderr
    *running, finished = json.loads(result.stdout)
    for shown in running:
        assert "<b>Unfinished</b>: Still running" in shown
    assert "Open when last recorded: all" in running[-1]
    assert "Unfinished" not in finished
    for shown in (*running[1:], finished):
        assert re.search(r"Unsure</b>: it was read for only \d+% of the time on GPU 1", shown)
        assert re.search(r"<tr><td>1</td><td>[^<]*</td><td>0 \(unsure\)", shown)


def test_a_second_call_opens_a_tape_that_was_replaced(machine):
    for name, mib in (("run.tape", 1024), ("next.tape", 4096)):
        machine.record("-o", name, *JOB, f"hold={mib}", "sleep=0.3")
    program = """
import json, os, gputape
def peak():
    [memory] = json.loads(gputape.live("~/run.tape").charts)["panels"][1]["series"]
    return max((mean or 0) + above for mean, above in zip(memory["mean"], memory["above"]))
print(peak(), os.replace("next.tape", "run.tape") or peak())
"""
    result = machine.call(*python(program))
    assert result.stdout == "1024 4096\n", result.stderr


def test_a_kernel_that_is_deaf_during_cells_sends_through_them_only_to_a_page_that_was_there(
    machine,
):
    program = """
import time, gputape
from IPython import InteractiveShell
shell = InteractiveShell.instance()
def sends(within_s):
    sent, deadline = widget.charts, time.monotonic() + within_s
    while widget.charts == sent and time.monotonic() < deadline: time.sleep(0.01)
    return widget.charts != sent
def ask(lease_s):
    content = {"data": {"method": "custom", "content": {"lease_s": lease_s}}}
    widget.comm.handle_msg({"content": content, "buffers": []})
widget = gputape.live(interval_s=0.1)
ask(0.1)
while sends(1): pass
shell.user_ns.update(sends=sends, time=time)
shell.run_cell("print(sends(1))")
ask(2)
shell.run_cell("time.sleep(2.5); print(sends(20))")
"""
    result = machine.call(*python(program))
    assert result.stdout == "False\nTrue\n", result.stderr


def test_what_a_thread_prints_stays_in_its_cell_when_a_page_asks(machine):
    cell = """
import os, threading, time, gputape
def train():
    while not os.path.exists("asked"): time.sleep(0.01)
    print("loss")
threading.Thread(target=train).start()
widget = gputape.live()
"""
    machine.spawn(sys.executable, "-m", "ipykernel_launcher", "-f", machine.folder / "kernel.json")
    connection = machine.folder / "kernel.json"
    until(lambda: connection.exists() and connection.read_text().endswith("}"), seconds=60)
    client = BlockingKernelClient(connection_file=str(connection))
    client.load_connection_file()
    client.start_channels(hb=False)

    def await_message(is_awaited):
        while not is_awaited(message := client.get_iopub_msg(timeout=60)):
            pass
        return message

    def await_idle():
        await_message(lambda message: message["content"].get("execution_state") == "idle")

    try:
        until(lambda: client.kernel_info() and client.iopub_channel.socket.poll(500), seconds=60)
        cell_id = client.execute(cell)
        opened = await_message(lambda message: "AnyModel" in str(message["content"].get("data")))
        await_idle()
        data = {"method": "custom", "content": {"lease_s": 10}}
        content = {"comm_id": opened["content"]["comm_id"], "data": data}
        client.shell_channel.send(client.session.msg("comm_msg", content))
        await_idle()
        (machine.folder / "asked").touch()
        printed = await_message(lambda message: "loss" in message["content"].get("text", ""))
        assert printed["parent_header"]["msg_id"] == cell_id
    finally:
        client.stop_channels()


def test_a_gpu_is_shown_as_lost_after_the_tape_that_told_of_it_has_expired(machine, terminal):
    lost = machine.folder / "lost"
    fault = {"gpu": 1, "kind": "lost", "while_file": str(lost)}
    machine.script(gpus=[{"model": "h100", "count": 2}], faults=[fault])
    history = machine.folder / "history"
    history.mkdir()
    machine.spawn(GPUTAPE, "record", "--keep", "2s", "-i", "100ms", "-o", "history/")
    served = Served(machine, "serve", "history/")

    def charts():
        return json.loads(served.get(f"/_charts?last=60000&token={served.token}")[1])

    until(lambda: charts()["lines"])
    lost.touch()
    until(lambda: charts()["troubles"])
    told = list(history.iterdir())
    until(lambda: not any(tape.exists() for tape in told))
    message = "GPU 1 has no reading: GPU is lost"
    until(lambda: charts()["troubles"] == [message])
    assert charts()["panels"][0]["series"][1]["legend"] == dict.fromkeys(["last", "mean", "max"])
    screen = terminal()
    screen.run(GPUTAPE, "top", "history/")
    screen.wait_for(message)
    lost.unlink()
    until(lambda: charts()["troubles"] == [] and charts()["panels"][0]["unread"] == "")
