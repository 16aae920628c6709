"""Headless Chromium, and what tests need to know of gputape's page."""

import contextlib
import json
import re
import shutil

from playwright.sync_api import sync_playwright

HOSTILE = "</script><img src=x onerror=alert(1)>\"'\x1b]0;owned\x07"
SHOWN = "</script><img src=x onerror=alert(1)>\"'\\x1b]0;owned\\x07"


@contextlib.contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=path, args=quiet)
        yield browser
        browser.close()


def watched_page(context):
    """A page that notes in `complaints` each error and dialog, and in `requests` each address."""
    page = context.new_page()
    page.set_default_timeout(60_000)
    page.complaints = []
    page.requests_made = []
    page.on("console", lambda said: said.type == "error" and page.complaints.append(said.text))
    page.on("pageerror", lambda error: page.complaints.append(str(error)))
    page.on("dialog", lambda dialog: (page.complaints.append("a dialog"), dialog.dismiss()))
    page.on("request", lambda request: page.requests_made.append(request.url))
    return page


def chart(page, metric):
    return page.locator(f"[data-metric={metric}] .frame")


def view_of(page, metric):
    return [float(edge) for edge in chart(page, metric).get_attribute("data-view").split()]


def drag(page, metric, start, end):
    """Across a part of a chart's width."""
    area = chart(page, metric).locator(".area")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 20, steps=4)
    page.mouse.up()


def held_data(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text())[1])
