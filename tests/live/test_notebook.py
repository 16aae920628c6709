"""The widget, a summary and a tape in real JupyterLab."""

import json
import secrets
import subprocess
import sys
import urllib.request

import nbformat
import psutil
import pytest
from browser import HOSTILE, SHOWN, chart
from machine import JOB, python, until
from playwright.sync_api import expect
from served import free_port

BUSY_CELL = """
import os
open("busy", "w").close()
while not os.path.exists("enough"): sum(range(10000))
"""


@pytest.fixture
def lab(machine, page):
    """Opens a notebook of these cells, and runs them all."""
    port, token = free_port(), secrets.token_hex()
    server = machine.spawn(
        *[sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"],
        f"--port={port}",
        f"--IdentityProvider.token={token}",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        stderr=subprocess.DEVNULL,
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def is_up():
        try:
            return direct.open(f"http://127.0.0.1:{port}/api").status == 200
        except OSError:
            return False

    def run_cells(*cells):
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, machine.folder / "watch.ipynb")
        until(is_up, seconds=90)
        page.set_viewport_size({"width": 1400, "height": 2400})
        page.goto(f"http://127.0.0.1:{port}/lab/tree/watch.ipynb?token={token}")
        page.wait_for_function(
            """() => {
              const notebook = window.jupyterapp?.shell.currentWidget;
              const kernel = notebook?.sessionContext?.session?.kernel;
              return kernel?.status === "idle" && kernel.connectionStatus === "connected";
            }""",
            timeout=120_000,
        )
        page.evaluate("() => { jupyterapp.commands.execute('notebook:run-all-cells'); }")

    yield run_cells
    page.close()
    # What the browser says of JupyterLab's own requests is not ours.
    page.complaints[:] = [each for each in page.complaints if "Failed to load resource" not in each]
    machine.started += psutil.Process(server.pid).children(recursive=True)


@pytest.mark.timeout(400)
def test_the_widget_updates_while_a_cell_is_busy(machine, page, lab):
    machine.script(gpus=[{"model": "h100", "name": HOSTILE, "count": 2}])
    machine.record("-o", "run.tape", *JOB, "hold=4096", "sleep=0.5")
    lab(
        "import gputape\ngputape.live()",
        BUSY_CELL,
        "tape = gputape.load('run.tape')\ntape.summary()",
        "tape",
    )
    until((machine.folder / "busy").exists, seconds=120)
    widget = page.locator(".gputape.widget")
    legend = widget.locator("[data-metric=memory_used_mib] .legend")
    expect(legend).to_contain_text("GPU 0 0.00 mean 0.00, max 0.00", timeout=60_000)
    machine.spawn(*JOB, "gpu=1", "hold=8192", "sleep=300")
    expect(legend).to_contain_text("GPU 1 8.00", timeout=60_000)
    expect(widget.locator("h3")).to_have_count(4)
    start, end = chart(page, "power_w").get_attribute("data-view").split()
    assert int(end) - int(start) == 300_000

    (machine.folder / "enough").touch()
    expect(page.locator(".jp-RenderedHTML table")).to_contain_text(
        SHOWN.split("\\")[0], timeout=60_000
    )
    report = page.frame_locator("iframe[title='gputape report']")
    expect(report.locator(".overview")).to_contain_text("4,096 MiB", timeout=60_000)
    expect(report.locator("canvas").first).to_be_visible()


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
