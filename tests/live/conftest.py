import pytest
from browser import chromium, watched_page
from terminal import Terminal


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1200, "height": 900})
    made = watched_page(context)
    yield made
    context.close()
    assert made.complaints == []


@pytest.fixture
def terminal(machine):
    opened = []

    def open_terminal(**options):
        opened.append(Terminal(machine, **options))
        return opened[-1]

    yield open_terminal
    for each in opened:
        each.close()
