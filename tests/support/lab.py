"""Real JupyterLab in a page of Chromium, with one notebook whose cells a test replaces."""

import secrets
import subprocess
import sys
import urllib.request

import nbformat
import psutil
from browser import watched_page
from machine import until
from served import free_port

IS_READY = """() => {
  const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel;
  return kernel?.status === "idle" && kernel.connectionStatus === "connected";
}"""

REPLACE_CELLS = """(sources) => {
  const { sharedModel } = jupyterapp.shell.currentWidget.model;
  const old = sharedModel.cells.length;
  const cell = (source) => ({ cell_type: "code", source, metadata: { trusted: true } });
  sharedModel.insertCells(old, sources.map(cell));
  sharedModel.deleteCellRange(0, old);
}"""


class Lab:
    def __init__(self, machine, browser):
        self.machine = machine
        self.address = f"http://127.0.0.1:{(port := free_port())}"
        self.token = secrets.token_hex()
        self.server = machine.spawn(
            *[sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"],
            f"--port={port}",
            f"--IdentityProvider.token={self.token}",
            "--LabApp.expose_app_in_browser=True",
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
            stderr=subprocess.DEVNULL,
        )
        # Playwright would otherwise force a colour scheme on every frame.
        self.context = browser.new_context(
            viewport={"width": 1366, "height": 1800}, color_scheme="null"
        )
        self.page = None
        self.write("watch.ipynb", nbformat.v4.new_code_cell())
        until(self.is_up, seconds=90)

    def is_up(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return direct.open(f"{self.address}/api").status == 200
        except OSError:
            return False

    def write(self, name, *cells):
        notebook = nbformat.v4.new_notebook(cells=list(cells))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.machine.folder / name)

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, given]) => { await jupyterapp.commands.execute(name, given); }",
            [name, arguments],
        )

    def run(self, *cells):
        """Starts these cells in place of the notebook's, in a tab that it opens if need be."""
        if self.page is None or self.page.is_closed():
            self.page = watched_page(self.context)
            self.page.goto(f"{self.address}/lab/tree/watch.ipynb?token={self.token}")
        self.page.wait_for_function(IS_READY, timeout=120_000)
        self.page.evaluate(REPLACE_CELLS, list(cells))
        # What they show must not be mistaken for what the old ones did.
        self.page.wait_for_function("!document.querySelector('.jp-OutputArea-output')")
        self.page.evaluate("() => { jupyterapp.commands.execute('notebook:run-all-cells'); }")
        return self.page

    def recorders(self):
        family = psutil.Process(self.server.pid).children(recursive=True)
        return [each for each in family if each.name() == "gputape-record"]

    def take_complaints(self):
        """What the browser says of JupyterLab's own requests is not ours."""
        said, self.page.complaints[:] = self.page.complaints[:], []
        return [each for each in said if "Failed to load resource" not in each]

    def close(self):
        self.context.close()
        self.machine.started += psutil.Process(self.server.pid).children(recursive=True)
