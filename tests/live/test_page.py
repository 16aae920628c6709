"""The HTML report and the live page, in Chromium."""

import getpass
import shutil

import pytest
from browser import HOSTILE, SHOWN, chart, drag, held_data, view_of, watched_page
from machine import GPUTAPE, JOB, REPO, SIM, python, until
from playwright.sync_api import expect
from served import Served

expect.set_options(timeout=60_000)

MARKED = f"""
import ctypes, sys, time, gputape
ctypes.CDLL("{SIM}/libgputape-simjob.so").gputape_sim_hold(0, ctypes.c_double(4096))
ctypes.CDLL(None).prctl(15, b"</script>\\x1b[2J")
with gputape.span(sys.argv[1]):
    for _ in gputape.steps(range(10)): time.sleep(0.15)
with gputape.span("last"): pass
"""

NOTE_LABELS = """
window.labels = {};
const { fillText } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
  labels[text] = this.fillStyle;
  fillText.call(this, text, ...place);
};"""


def test_a_historys_page_has_users_commands_and_their_usage(machine, page):
    program = machine.folder / HOSTILE[-10:]
    program.symlink_to(JOB[0])
    markup = "print=<img/src=x/onerror=alert(1)>"
    machine.spawn(program, "job", "hold=3000", markup, "sleep=100").stdout.readline()
    machine.gputape("record", "--duration", "1s", "-o", "machine.tape")
    machine.gputape("report", "machine.tape", "--html", "page.html")
    page.goto((machine.folder / "page.html").as_uri())
    own = getpass.getuser()
    expect(page.locator("tr", has_text=markup)).to_contain_text(own)
    expect(page.locator("table", has_text="GPU hours")).to_contain_text(own)
    expect(page.locator("table", has_text="GPU hours")).to_contain_text("3,000")
    assert page.locator("img").count() == 0


def write_log(machine, seconds, utilization):
    """A reading a second of 2 GPUs, with no temperature."""
    with (machine.folder / "gpu.csv").open("w") as log:
        log.write("timestamp, index, utilization.gpu [%], memory.used [MiB]\n")
        for s in seconds:
            time = (
                f"2026/01/{5 + s // 86400:02} {s // 3600 % 24:02}:{s // 60 % 60:02}:{s % 60:02}.000"
            )
            log.write(f"{time}, 0, {utilization(s)} %, 1024 MiB\n{time}, 1, 3 %, 2048 MiB\n")


def open_report(machine, page, *inputs):
    assert machine.gputape("report", "--html", "report.html", *inputs).returncode == 0
    page.context.set_offline(True)
    page.goto((machine.folder / "report.html").as_uri())


def coloured_pixels(page, metric, rows):
    """How many pixels between two shares of a chart's height are blue, as GPU 0 is."""
    return (
        chart(page, metric)
        .locator("canvas")
        .evaluate(
            """(canvas, [from, to]) => {
          const { width, height } = canvas;
          const area = [60, from * height, width - 60, (to - from) * height];
          const { data } = canvas.getContext("2d").getImageData(...area);
          const isBlue = (alpha, i) => i % 4 === 3 && alpha > 20 && data[i - 1] > data[i - 3] + 60;
          return data.filter(isBlue).length;
        }""",
            rows,
        )
    )


def test_a_jobs_report_works_offline_and_its_names_stay_text(machine, page):
    machine.script(gpus=[{"model": "h100", "name": HOSTILE}])
    machine.record("--html", "run.html", *python(MARKED), HOSTILE)
    page.add_init_script(NOTE_LABELS)
    page.context.set_offline(True)
    page.goto((machine.folder / "run.html").as_uri())
    expect(page.locator("h1")).to_contain_text("</script><img src=x onerror=alert(1)>")
    expect(page.locator("header")).to_contain_text("simulated GPUs")
    expect(page.locator(".overview")).to_contain_text("4,096 MiB")
    expect(page.get_by_role("region", name="GPUs")).to_contain_text(SHOWN)
    expect(page.get_by_role("region", name="Spans")).to_contain_text(SHOWN)
    expect(page.get_by_role("region", name="Processes")).to_contain_text("4,096")
    expect(page.get_by_role("heading", name="Processes of the whole report")).to_be_visible()
    expect(page.get_by_role("region", name="Steps")).to_contain_text("10")
    expect(chart(page, "step_ms")).to_be_visible()
    assert page.locator("img").count() == 0
    assert page.requests_made == [page.url]
    assert "\x1b" not in (machine.folder / "run.html").read_text()

    until(lambda: page.evaluate("'last' in labels"))
    spans = held_data(machine.folder / "run.html")["charts"]["spans"]
    (first,) = (span for span in spans if span["name"] != "last")
    ((after_ms, length_ms),) = first["periods"]
    start, end = view_of(page, "power_w")
    drag(page, "power_w", *((after_ms + share * length_ms) / (end - start) for share in (0.2, 0.8)))
    page.evaluate("labels = {}")
    page.get_by_role("button", name="Zoom in").click()
    assert "last" not in until(
        lambda: page.evaluate("(name) => labels[name] && labels", first["name"])
    )


def test_a_failure_and_its_events_are_shown(machine, page):
    machine.script(gpus=[{"model": "h100"}], faults=[{"kind": "xid", "xid": 79, "at_s": 1}])
    machine.gputape("run", "-o", "run.tape", *JOB, "hold=100", "sleep=2.5", "exit=3")
    open_report(machine, page, "run.tape")
    expect(page.locator(".card.failure")).to_contain_text("Xid 79")
    expect(page.get_by_role("region", name="Events")).to_contain_text("Xid 79")
    assert held_data(machine.folder / "report.html")["charts"]["events"][0]["kind"] == "xid"


def test_charts_zoom_together_by_mouse_and_by_keyboard(machine, page):
    write_log(machine, range(1001), lambda s: s // 100)
    open_report(machine, page, "gpu.csv")
    whole = view_of(page, "utilization_pct")
    drag(page, "utilization_pct", 0.42, 0.48)
    start, end = view_of(page, "memory_used_mib")
    assert [start - whole[0], end - whole[0]] == pytest.approx([420_000, 480_000], abs=2000)
    expect(chart(page, "utilization_pct").get_by_role("status")).to_contain_text("GPU 0: 4%")
    chart(page, "utilization_pct").locator(".area").dblclick()
    assert view_of(page, "memory_used_mib") == whole

    page.mouse.move(0, 0)
    page.get_by_role("button", name="Reset").focus()
    for key in ["Tab", "+", "Shift+ArrowRight", "ArrowRight"]:
        page.keyboard.press(key)
    assert view_of(page, "memory_used_mib") == [whole[0] + 375_000, whole[0] + 875_000]
    expect(chart(page, "utilization_pct").get_by_role("status")).to_contain_text("GPU 0: 6%")
    page.keyboard.press("0")
    assert view_of(page, "memory_used_mib") == whole


def test_a_spike_of_one_reading_in_two_days_is_drawn(machine, page):
    write_log(machine, range(2 * 86400), lambda s: 100 if s == 99_999 else 10)
    open_report(machine, page, "gpu.csv")
    assert coloured_pixels(page, "utilization_pct", [0.08, 0.12]) > 0
    page.get_by_role("button", name="GPU 0").click()
    until(lambda: coloured_pixels(page, "utilization_pct", [0.08, 0.12]) == 0)


def test_gaps_and_missing_metrics_are_not_zero(machine, page):
    write_log(machine, [*range(100), *range(200, 300)], lambda s: 50)
    open_report(machine, page, "gpu.csv")
    expect(page.locator("[data-metric=temperature_c]")).to_contain_text("no readings")
    chart(page, "utilization_pct").locator(".area").hover()
    expect(chart(page, "utilization_pct").get_by_role("status")).to_contain_text(
        "GPU 0: no reading"
    )


def test_spinning_is_in_the_bar_and_on_the_utilization_chart(machine, page):
    open_report(machine, page, REPO / "tests/verdict/logs/rank0-checkpoint.csv")
    expect(page.get_by_text("spinning 62%")).to_be_visible()
    expect(page.get_by_text("waiting for GPU 0")).to_be_visible()
    shaded = """(canvas) => {
      const { data } = canvas.getContext("2d").getImageData(0, canvas.height / 3, canvas.width, 1);
      return data.filter((red, i) => i % 4 === 0 && red === 0xf3 && data[i + 2] === 0xbf).length
        / canvas.width;
    }"""
    until(lambda: chart(page, "utilization_pct").locator("canvas").evaluate(shaded) > 0.5)
    assert chart(page, "power_w").locator("canvas").evaluate(shaded) == 0


def test_it_is_dark_when_the_system_is(machine, page):
    write_log(machine, range(10), lambda s: 50)
    page.emulate_media(color_scheme="dark")
    open_report(machine, page, "gpu.csv")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
    page.get_by_role("button", name="Dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_reload_keeps_the_zoom_and_the_theme(machine, page):
    write_log(machine, range(100), lambda s: 50)
    open_report(machine, page, "gpu.csv")
    drag(page, "utilization_pct", 0.2, 0.4)
    zoomed = view_of(page, "utilization_pct")
    page.get_by_role("button", name="Dark").click()
    page.reload()
    assert view_of(page, "utilization_pct") == zoomed
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"


@pytest.mark.parametrize(
    ("zone", "names"),
    [
        ("IST-5:30", "IST (UTC+05:30)"),
        # Its clocks go forward at 01:00 on 5 January.
        ("AST3ADT,J5/1,J300", "AST (UTC-03:00), then ADT (UTC-02:00)"),
    ],
)
def test_charts_and_text_have_one_time_zone_and_name_it(machine, browser, zone, names):
    machine.env["TZ"] = zone
    write_log(machine, [*range(3600), *range(7200, 10800)], lambda s: 50)
    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        page = watched_page(context)
        open_report(machine, page, "gpu.csv")
        expect(page.locator(".outcome")).to_contain_text("started 2026-01-05 00:00")
        area = chart(page, "utilization_pct").locator(".area")
        tooltip = chart(page, "utilization_pct").get_by_role("status")
        for x, time in [(2, "00:00:"), (area.bounding_box()["width"] - 2, "02:59:")]:
            area.hover(position={"x": x, "y": 20})
            assert tooltip.inner_text().startswith(time)
        expect(page.locator(".overview")).to_contain_text(names)
        expect(page.get_by_role("heading", name="Over time")).to_contain_text(names)


def test_a_command_keeps_its_lines(machine, page):
    machine.record("--html", "run.html", "sh", "-c", "true\n\ttrue")
    assert "gputape: sh -c 'true\\n\\ttrue'" in machine.stderr
    page.goto((machine.folder / "run.html").as_uri())
    assert page.locator("h1").inner_text() == "gputape sh -c 'true\n\ttrue'"


def test_a_recovery_is_not_red(machine, page):
    fault = {"kind": "lost", "at_s": 0.5, "until_s": 1}
    machine.script(gpus=[{"model": "h100"}], faults=[fault])
    recording = machine.spawn(GPUTAPE, "record", "-o", "run.tape")
    until(lambda: "recovered" in machine.gputape("report", "--json", "-", "run.tape").stdout)
    recording.terminate()
    recording.wait()
    page.add_init_script(NOTE_LABELS)
    open_report(machine, page, "run.tape")
    colours = until(lambda: page.evaluate("labels.recovered && labels"))
    assert (colours["gpu_lost"], colours["recovered"]) == ("#b3261e", "#1b6e3c")


def test_a_phone_has_room_for_the_header_the_buttons_and_the_tables(machine, browser):
    machine.script(gpus=[{"model": "h100", "count": 2}])
    machine.record("--html", "run.html", *JOB, "hold=4096", "sleep=0.3")
    phone = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
    with browser.new_context(**phone) as context:
        page = watched_page(context)
        page.goto((machine.folder / "run.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.locator("h1").bounding_box()["width"] > 340
        buttons = [each.bounding_box() for each in page.get_by_role("button").all()]
        assert min(min(box["width"], box["height"]) for box in buttons) >= 44
        table = page.get_by_role("region", name="GPUs")
        assert max(row.bounding_box()["height"] for row in table.locator("tr").all()) < 35
        # The GPU's number stays beside the columns that are scrolled to.
        table.evaluate("(table) => { table.scrollLeft = table.scrollWidth; }")
        assert table.locator("td").first.bounding_box()["x"] >= 0
        assert table.locator("td").last.bounding_box()["x"] < 390


def test_many_gpus_become_one_line(machine, page):
    machine.script(gpus=[{"model": "h100", "count": 40}])
    machine.gputape("record", "--duration", "300ms", "-o", "run.tape")
    open_report(machine, page, "run.tape")
    expect(page.get_by_role("button", name="All 40 GPUs")).to_be_visible()


def test_the_live_page_follows_the_machine(machine, page):
    page.goto(Served(machine).url)
    legend = page.locator("[data-metric=memory_used_mib] .legend")
    expect(legend).to_contain_text("GPU 0: 0.00")
    program = machine.folder / "<b>held"
    shutil.copy(JOB[0], program)
    machine.spawn(program, "job", "hold=8192", "sleep=100")
    expect(legend).to_contain_text("GPU 0: 8.00")
    expect(page.get_by_role("region", name="Processes")).to_contain_text("<b>held")
    expect(page.locator(".overview")).to_contain_text("8,192 MiB")
    expect(page.locator("header")).to_contain_text("live")


def test_the_live_page_names_a_lost_gpu_and_is_not_live_once_its_server_is_gone(machine, page):
    machine.script(
        gpus=[{"model": "h100", "count": 2}], faults=[{"gpu": 1, "at_s": 3, "kind": "lost"}]
    )
    served = Served(machine)
    page.goto(served.url)
    expect(page.locator("section > div > .bad")).to_contain_text("GPU 1")
    expect(page.get_by_text("of the last 60 s")).to_be_visible()
    expect(page.locator("header")).to_contain_text("live")
    served.process.terminate()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator("header")).not_to_contain_text("live")
    page.close()
    page.complaints[:] = [each for each in page.complaints if "Failed to load resource" not in each]


def test_a_chart_names_the_gpus_that_it_lacks(machine, page):
    machine.script(gpus=[{"model": "h100"}, {"model": "gb10"}])
    machine.gputape("record", "--duration", "1s", "-o", "run.tape")
    open_report(machine, page, "run.tape")
    expect(page.locator("[data-metric=memory_used_mib] h3")).to_contain_text(
        "none of GPU 1 (not supported)"
    )


def test_the_served_page_fetches_detail_on_zoom(machine, page):
    write_log(machine, range(86400), lambda s: 100 if s == 43_200 else 10)
    machine.call(GPUTAPE, "import", "gpu.csv", "-o", "day.tape")
    page.goto(Served(machine, "serve", "day.tape").url)
    expect(page.get_by_role("button", name="All")).to_have_attribute("aria-pressed", "true")
    frame = chart(page, "utilization_pct")
    until(lambda: int(frame.get_attribute("data-step-ms")) > 60_000)
    for _ in range(10):
        page.get_by_role("button", name="Zoom in").click()
    until(lambda: int(frame.get_attribute("data-step-ms")) < 1000)
    frame.locator(".area").hover()
    expect(frame.get_by_role("status")).to_contain_text("GPU 0: 100%")
