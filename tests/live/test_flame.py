"""The page's flame graph and its notice of a hang, in Chromium."""

import re
import subprocess
import sys

import pytest
from browser import HOSTILE, SHOWN, drag, held_data, view_of, watched_page
from machine import JOB, SIM, Machine
from pausing_job import PAUSING_JOB, SAVING_LINE
from playwright.sync_api import expect
from served import Served

expect.set_options(timeout=60_000)

HANGING_JOB = f"""
import ctypes, sys, time
gpu = ctypes.CDLL("{SIM}/libgputape-simjob.so")
def train(seconds):
    gpu.gputape_sim_busy(0, ctypes.c_double(0.9))
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        time.sleep(0.02)
        time.sleep(0.02)
    gpu.gputape_sim_busy(0, ctypes.c_double(0))
def stuck():
    sys.stdin.readline()
gpu.gputape_sim_hold(0, ctypes.c_double(4096))
train(6)
stuck()
train(600)
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("flame"))
    (machine.folder / "train.py").write_text(PAUSING_JOB)
    job = [sys.executable, "train.py", "2.5", HOSTILE, "2"]
    machine.record("-o", "run.tape", "--html", "run.html", *job)
    yield machine
    machine.clean_up()


def frame(page, text):
    return page.get_by_role("treeitem").filter(has_text=text)


def zoom_to_span(recorded, page, name, shares=(0.3, 0.7)):
    charts = held_data(recorded.folder / "run.html")["charts"]
    ((after_ms, length_ms),) = next(of["periods"] for of in charts["spans"] if of["name"] == name)
    page.get_by_role("button", name="Reset").click()
    start, end = view_of(page, "strip")
    times_ms = [charts["range"][0] + after_ms + share * length_ms for share in shares]
    drag(page, "strip", *((time_ms - start) / (end - start) for time_ms in times_ms))


@pytest.mark.parametrize("is_served", [False, True])
def test_it_follows_the_zoom_and_its_names_stay_text(recorded, page, is_served):
    file = (recorded.folder / "run.html").as_uri()
    page.goto(Served(recorded, "serve", "run.tape").url if is_served else file)
    expect(page.get_by_role("button", name="GPU waited")).to_have_attribute("aria-pressed", "true")
    saving, hostile = frame(page, f"save train.py:{SAVING_LINE}"), frame(page, SHOWN)
    expect(saving).to_be_visible()
    expect(hostile).to_be_visible()
    expect(page.locator(".flame-warning")).to_be_hidden()

    zoom_to_span(recorded, page, "saving")
    expect(hostile).to_have_count(0)
    expect(saving).to_have_attribute("aria-label", re.compile("100% of the wholly idle time"))
    assert view_of(page, "power_w") == view_of(page, "strip")

    zoom_to_span(recorded, page, "other", (0.3, 0.55))
    expect(saving).to_have_count(0)
    hostile.hover()
    expect(page.locator(".flame-readout")).to_contain_text(f"{SHOWN} {SHOWN}.py:10")
    expect(page.locator(".flame-warning")).to_contain_text("too few")
    assert page.locator("img").count() == 0
    assert "\x1b" not in (recorded.folder / "run.html").read_text()


def test_keys_lead_to_a_library_and_unfold_it(recorded, page):
    page.goto((recorded.folder / "run.html").as_uri())
    zoom_to_span(recorded, page, "saving")
    expect(frame(page, "threading.py")).to_have_count(1)
    page.get_by_role("treeitem").first.focus()
    for key in ("ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator(".flame-readout")).to_contain_text(f"train.py:{SAVING_LINE}")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(frame(page, "threading.py")).to_have_count(2)
    page.keyboard.press("0")
    expect(frame(page, "threading.py")).to_have_count(1)
    expect(page.get_by_role("treeitem").first).to_be_focused()


def test_a_finger_zooms_into_a_frame_and_a_reload_keeps_the_view(recorded, browser):
    phone = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
    with browser.new_context(**phone) as context:
        page = watched_page(context)
        page.goto((recorded.folder / "run.html").as_uri())
        page.get_by_role("button", name="Host time").tap()
        page.reload()
        frame(page, SHOWN).tap()
        expect(frame(page, "save train.py")).to_have_count(0)
        expect(page.locator(".flame-readout")).to_contain_text("of the host's time")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.complaints == []


def test_a_tape_without_stacks_has_no_box_for_them(machine, page):
    machine.record("--html", "run.html", *JOB, "hold=4096", "sleep=0.3")
    page.goto((machine.folder / "run.html").as_uri())
    expect(page.get_by_role("heading", name="Over time")).to_be_visible()
    expect(page.get_by_role("heading", name="Python stacks")).to_have_count(0)


def test_a_hang_has_a_banner_for_as_long_as_it_lasts(machine, page):
    (machine.folder / "train.py").write_text(HANGING_JOB)
    job = ["--hang-after", "3s", sys.executable, "train.py"]
    server = Served(machine, "run", *job, stdin=subprocess.PIPE)
    page.goto(server.url)
    banner = page.get_by_role("alert").filter(has_text="seems to hang")
    expect(banner).to_be_visible()
    expect(banner).not_to_contain_text("So it seemed")
    expect(page).to_have_title(re.compile("^Hangs: "))
    expect(page.locator(".card dl")).to_contain_text("stuck (train.py:12)")
    frame(page, "stuck train.py:12").scroll_into_view_if_needed()
    expect(banner).to_be_in_viewport()
    print(file=server.process.stdin, flush=True)
    expect(banner).to_have_count(0)
    expect(page).to_have_title(re.compile("^[^H]"))
    page.close()
    server.stop()
