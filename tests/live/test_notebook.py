"""The widget, a summary and a tape in real JupyterLab."""

import itertools
import os
import re

import nbformat
import pytest
from browser import HOSTILE, SHOWN, chart, view_of
from lab import Lab
from machine import JOB, Machine, until
from playwright.sync_api import expect

expect.set_options(timeout=60_000)
pytestmark = pytest.mark.timeout(400)

FRESH = """
import os, time, gputape
if "widget" in globals(): widget.close()
"""

BUSY = """
open("busy", "w").close()
while not os.path.exists("enough"): time.sleep(0.01)
"""

MARKED = """
with gputape.record("marked.tape") as recording, gputape.span("warm $up$"):
    for _ in gputape.steps(range(3)): time.sleep(0.1)
tape = recording.tape()
tape.summary()
"""


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory, browser):
    machine = Machine(tmp_path_factory.mktemp("lab"))
    machine.script(gpus=[{"model": "h100", "name": HOSTILE, "count": 8}])
    try:
        made = Lab(machine, browser)
        yield made
        made.close()
    finally:
        machine.clean_up()


@pytest.fixture
def lab(shared_lab):
    for name in ("busy", "enough"):
        (shared_lab.machine.folder / name).unlink(missing_ok=True)
    yield shared_lab
    (shared_lab.machine.folder / "enough").touch()
    assert shared_lab.take_complaints() == []


def live(lab, arguments="", *later_cells):
    """The widget of a new call of `live`, once it has readings."""
    page = lab.run(f"{FRESH}widget = gputape.live({arguments})\nwidget", *later_cells)
    widget = page.locator(".gputape.widget")
    expect(widget.locator("[data-metric=power_w] .legend")).to_contain_text("GPU 7")
    return widget


def memory_legend(widget):
    return widget.locator("[data-metric=memory_used_mib] .legend")


def end_of_view(lab):
    return view_of(lab.page, "power_w")[1]


def test_the_widget_updates_while_a_cell_is_busy(lab):
    lab.machine.record("-o", "run.tape", *JOB, "hold=4096", "sleep=0.5")
    widget = live(lab, "", BUSY, "tape = gputape.load('run.tape')\ntape.summary()", "tape")
    until((lab.machine.folder / "busy").exists, seconds=120)
    expect(memory_legend(widget)).to_contain_text("GPU 0: 0.00 mean 0.00, max 0.00")
    job = lab.machine.spawn(*JOB, "gpu=1", "hold=8192", "sleep=300")
    expect(memory_legend(widget)).to_contain_text("GPU 1: 8.00")
    job.kill()
    expect(widget.locator("h3")).to_have_count(4)
    start, end = view_of(lab.page, "power_w")
    assert end - start == 300_000

    (lab.machine.folder / "enough").touch()
    table = lab.page.locator(".jp-RenderedHTML table").first
    expect(table).to_contain_text(SHOWN.split("\\")[0])
    report = lab.page.frame_locator("iframe[title='gputape report']")
    expect(report.locator(".overview")).to_contain_text("4,096 MiB")
    expect(report.locator("canvas").first).to_be_visible()


def test_a_summary_has_spans_and_waits_and_a_tape_is_named_for_its_notebook(lab):
    page = lab.run(FRESH + MARKED, "tape")
    summary = page.locator(".jp-RenderedHTML").first
    expect(summary).to_contain_text(re.compile(r"3 steps of .* wait for data of [\d.]+ ms"))
    expect(summary.get_by_role("row").last).to_contain_text("warm $up$1")
    report = page.frame_locator("iframe[title='gputape report']")
    expect(report.locator("h1")).to_have_text("gputape watch.ipynb")
    expect(page.get_by_text("trust this notebook")).to_be_hidden()


def test_a_tape_shows_its_summary_in_a_notebook_that_is_not_trusted(lab):
    page = lab.run(FRESH + MARKED.replace("tape.summary()", "tape"))
    expect(page.locator("iframe[title='gputape report']")).to_be_visible()
    cells = page.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells")
    cells[0]["metadata"] = {}
    lab.write("sent.ipynb", nbformat.from_dict(cells[0]))
    # In a tab of its own, as JupyterLab throws errors if a notebook is closed while it starts.
    with lab.context.new_page() as other:
        other.goto(f"{lab.address}/lab/workspaces/sent/tree/sent.ipynb?token={lab.token}")
        output = other.locator(".jp-RenderedHTML:not(.jp-mod-trusted)")
        expect(output).to_contain_text("trust this notebook", timeout=120_000)
        expect(output.get_by_role("table").last).to_contain_text("warm $up$")
        assert output.locator("iframe").count() == 0
        assert "color-scheme" not in output.inner_text()


def charts_overlap(widget):
    boxes = [each.bounding_box() for each in widget.locator("canvas").all()]

    def overlap(one, other, start, length):
        return one[start] < other[start] + other[length] and other[start] < one[start] + one[length]

    return any(
        overlap(*pair, "x", "width") and overlap(*pair, "y", "height")
        for pair in itertools.combinations(boxes, 2)
    )


def test_the_widget_and_a_tape_follow_the_theme_and_keep_their_layout(lab):
    widget = live(lab, "", MARKED, "tape")
    report = lab.page.frame_locator("iframe[title='gputape report']").locator("body")
    widths = "(all) => all.map((canvas) => canvas.clientWidth)"
    before = widget.locator("canvas").evaluate_all(widths)
    for theme, text, back in [("Dark", 230, 20), ("Light", 27, 255)]:
        lab.command("apputils:change-theme", theme=f"JupyterLab {theme}")
        expect(widget).to_have_css("color", re.compile(rf"rgb\({text},"))
        expect(lab.page.locator("#jupyterlab-splash")).to_have_count(0)
        until(lambda: widget.locator("canvas").evaluate_all(widths) == before)
        assert not charts_overlap(widget)
        expect(report).to_have_css("background-color", re.compile(rf"rgb\({back},"))


def test_the_longest_window_keeps_moving_and_says_when_it_is_paused(lab):
    widget = live(lab, "seconds=30 * 86400, interval_s=0.1")
    start, end = view_of(lab.page, "power_w")
    assert end - start == 30 * 86400e3
    until(lambda: end_of_view(lab) > end)
    widget.get_by_role("button", name="Zoom in").click()
    expect(widget.locator("h2")).to_contain_text("paused")
    widget.get_by_role("button", name="Reset").click()
    expect(widget.locator("h2")).not_to_contain_text("paused")


def test_a_folder_is_awaited_and_shown_by_its_newest_run_which_may_be_cut_off(lab):
    machine = lab.machine
    runs = machine.folder / "runs"
    runs.mkdir()
    page = lab.run(f"{FRESH}widget = gputape.live('runs', interval_s=0.1)\nwidget")
    widget = page.locator(".gputape.widget")
    expect(widget).to_contain_text("There is no tape in runs yet")
    expect(widget.get_by_role("button")).to_have_count(0)

    machine.gputape("run", "-o", "runs/old.tape", *JOB, "hold=100", "sleep=0.2", "exit=1")
    expect(widget.locator("h2")).to_contain_text("the recording has ended")
    expect(widget.get_by_role("button", name="Reset")).to_be_visible()

    running = machine.start("-o", "new.tape", "sh", "-c", "echo up; read line")
    until(lambda: machine.recorded_s("new.tape") > 0)
    running.recorder.kill()
    running.communicate("\n")
    # As if it was last written long ago.
    os.utime(machine.folder / "new.tape", (0, 0))
    (machine.folder / "new.tape").rename(runs / "new.tape")
    expect(widget.locator("h2")).to_contain_text(re.compile("cut off or stalled.*stale"))
    expect(widget.get_by_role("alert")).to_contain_text("Nothing has been recorded since")
    expect(widget).to_contain_text("For another, name its tapes, such as: old.tape")


def test_a_dead_recorder_is_replaced_and_a_dead_kernel_is_told(lab):
    widget = live(lab, "interval_s=0.2")
    until(lambda: len(lab.recorders()) == 1)
    lab.recorders()[0].kill()
    expect(widget).to_contain_text("the recorder was killed")
    expect(widget.locator("h2")).to_contain_text("stale")
    expect(memory_legend(widget)).to_contain_text("GPU 0: – mean")  # noqa: RUF001
    lab.run("gputape.live(interval_s=0.2)")
    expect(memory_legend(widget)).to_contain_text("GPU 0: 0.00")
    expect(widget).not_to_contain_text("killed")
    expect(widget.locator("h2")).not_to_contain_text("stale")

    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.session.kernel.restart()")
    expect(widget.locator("h2")).to_contain_text("stale")
    expect(widget.get_by_role("alert")).to_contain_text("run the cell again")
    expect(memory_legend(widget)).to_contain_text("GPU 0: – mean")  # noqa: RUF001


UNTIL_NOTHING_IS_SENT = """
open("busy", "w").close()
sent = None
while not os.path.exists("enough") and (sent != widget.charts or not os.path.exists("closed")):
    sent = widget.charts
    time.sleep(1.5)
open("quiet", "w").close()
"""


def test_a_busy_kernel_sends_while_a_tab_asks_and_stops_when_it_is_closed(lab):
    folder = lab.machine.folder
    live(lab, "interval_s=0.25", UNTIL_NOTHING_IS_SENT)
    until((folder / "busy").exists, seconds=120)
    # For longer than one request holds.
    awaited = end_of_view(lab) + 11_000
    until(lambda: lab.page.wait_for_timeout(200) or end_of_view(lab) > awaited, seconds=60)
    lab.page.close()
    (folder / "closed").touch()
    until((folder / "quiet").exists, seconds=60)

    page = lab.run("widget")
    expect(chart(page, "power_w")).to_be_visible()
    until(lambda: end_of_view(lab) > awaited + 5000)
