"""The charts' lines, lanes and gestures, in Chromium."""

import pytest
from browser import chart, drag, held_data, view_of, watched_page
from machine import python, until
from playwright.sync_api import expect
from served import Served

expect.set_options(timeout=60_000)


def write_log(machine, name, seconds, gpus):
    """A reading a second, in which GPU n is 40 + n % busy."""
    with (machine.folder / name).open("w") as log:
        log.write("timestamp, index, utilization.gpu [%]\n")
        for s in seconds:
            for gpu in gpus:
                log.write(f"2026/01/05 00:{s // 60:02}:{s % 60:02}.000, {gpu}, {40 + gpu} %\n")


def test_a_gpu_keeps_its_colour_and_its_switch_where_others_are_absent(machine, page):
    for gpu, seconds in enumerate([range(100), range(500, 1000)]):
        write_log(machine, f"{gpu}.csv", seconds, [gpu])
    page.goto(Served(machine, "serve", "0.csv", "1.csv").url)
    first, second = (page.get_by_role("button", name=f"GPU {gpu}") for gpu in (0, 1))
    colour = second.locator(".swatch").get_attribute("class")
    first.click()
    drag(page, "utilization_pct", 0.7, 0.9)
    expect(first).to_have_count(0)
    assert second.get_attribute("aria-pressed") == "true"
    assert second.locator(".swatch").get_attribute("class") == colour
    chart(page, "utilization_pct").locator(".area").hover()
    expect(chart(page, "utilization_pct").get_by_role("status")).to_contain_text("GPU 1: 41%")
    page.get_by_role("button", name="Reset").click()
    expect(first).to_have_attribute("aria-pressed", "false")


def test_names_of_spans_past_the_eighth_share_a_lane_that_counts_them(machine):
    program = """
import time, gputape
for i in range(12):
    with gputape.span(f"part {i}"): time.sleep(0.02)
"""
    machine.record("--html", "run.html", *python(program))
    *named, rest = held_data(machine.folder / "run.html")["charts"]["spans"]
    assert [lane["name"] for lane in named] == [f"part {i}" for i in range(8)]
    assert rest["name"] == "4 other names"
    assert rest["periods"][0][0] > named[-1]["periods"][0][0]
    assert sum(length for _, length in rest["periods"]) >= 4 * 19


def test_fingers_pinch_pan_and_read_a_chart(machine, browser):
    write_log(machine, "gpu.csv", range(1001), [0])
    machine.gputape("report", "--html", "report.html", "gpu.csv")
    phone = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
    with browser.new_context(**phone) as context:
        page = watched_page(context)
        page.goto((machine.folder / "report.html").as_uri())
        area = chart(page, "utilization_pct").locator(".area")
        area.scroll_into_view_if_needed()
        box = area.bounding_box()
        screen = context.new_cdp_session(page)
        origin_ms = view_of(page, "utilization_pct")[0]

        def slide(*fingers):
            """Each goes from one share of the chart's width to another."""
            for step in range(6):
                shares = [start + (end - start) * step / 5 for start, end in fingers]
                points = [{"x": box["x"] + at * box["width"], "y": box["y"] + 60} for at in shares]
                kind = "touchMove" if step else "touchStart"
                screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

        def is_showing(*seconds):
            shown = [(edge - origin_ms) / 1000 for edge in view_of(page, "utilization_pct")]
            return shown == pytest.approx(seconds, abs=5)

        slide((0.6, 0.1), (0.8, 0.9))
        until(lambda: is_showing(575, 825))
        slide((0.2, 0.6))
        until(lambda: is_showing(475, 725))
        assert page.evaluate("visualViewport.scale") == 1
        tooltip = chart(page, "utilization_pct").get_by_role("status")
        # The browser spends a tap that follows a swipe at once on stopping it.
        until(lambda: area.tap() or page.wait_for_timeout(500) or tooltip.is_visible())
        expect(tooltip).to_contain_text("GPU 0: 40%")
        assert page.complaints == []


NOTE_LABELS = """
const fillText = CanvasRenderingContext2D.prototype.fillText;
CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
  (this.canvas.labels ??= new Set()).add(text);
  fillText.call(this, text, ...place);
};"""


@pytest.mark.parametrize(
    ("zone", "hours", "labels"),
    [
        ("Asia/Kolkata", (0, 1, 2, 3, 4, 5), "01:00 02:00 03:00 04:00 05:00"),
        # The clocks went from 02:00 to 03:00.
        ("Europe/Berlin", (0, 1, 3, 4, 5, 6), "01:00 03:00 04:00 05:00 06:00"),
    ],
)
def test_the_axes_are_labelled_at_round_times_and_values(machine, page, zone, hours, labels):
    rows = [f"2026/03/29 {h:02}:{m:02}:00.000, 0, 40 %, 930 W\n" for h in hours for m in range(60)]
    header = "timestamp, index, utilization.gpu [%], power.draw [W]\n"
    (machine.folder / "gpu.csv").write_text(header + "".join(rows[20:-20]))
    machine.env["TZ"] = zone
    machine.gputape("report", "--html", "report.html", "gpu.csv")
    page.add_init_script(NOTE_LABELS)
    page.set_viewport_size({"width": 500, "height": 900})
    page.goto((machine.folder / "report.html").as_uri())

    def drawn(metric):
        return set(chart(page, metric).locator("canvas").evaluate("(it) => [...it.labels]"))

    assert drawn("utilization_pct") == {*labels.split(), "0", "25", "50", "75", "100"}
    assert drawn("power_w") == {*labels.split(), "0", "250", "500", "750", "1,000"}
