"""Drives a real JupyterLab in headless Chromium, for tests and benchmarks.

with start_jupyter_lab(directory) as lab:
    notebook = lab.create_notebook()
    notebook.run_cell("%load_ext ppc_widgets")
    lineup = notebook.run_cell("%%ppcheck ...").wait_for_view()
    milliseconds = lineup.move_slider(39)
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

TIMEOUT_SECONDS = 90  # only a failing test waits this long
CHROMIUM_MISSING_MESSAGE = (
    "Chromium was not found. Install it (apt install chromium, or playwright install chromium), "
    "or set PPC_CHROMIUM to the path of Chrome or Chromium."
)
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
}
LINEUP_SLIDER = "Replications in the lineup"
TEST_SLIDER = "Replications behind the tests"

NOTEBOOK_JS = "jupyterapp.shell.currentWidget"
KERNEL_JS = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"


def find_chromium():
    """Return the path of a Chromium or Chrome executable, or None."""
    for name in (os.environ.get("PPC_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"):
        if name and (path := shutil.which(name)):
            return path
    with sync_playwright() as playwright:
        path = playwright.chromium.executable_path
    return path if Path(path).exists() else None


@contextmanager
def start_jupyter_lab(directory, chromium=None):
    """Yield a `Lab`: a server on loopback, with all its files under `directory`, and a browser connected to it."""
    chromium = chromium or find_chromium()
    if chromium is None:
        raise RuntimeError(CHROMIUM_MISSING_MESSAGE)
    directory = Path(directory)
    token = secrets.token_hex(16)
    server = _start_server(directory, token)
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
            yield Lab(browser, _wait_for_url(server, directory), token, directory / "notebooks")
            browser.close()
    finally:
        server.terminate()  # the server shuts its kernels down
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            server.kill()


def _start_server(directory, token):
    (directory / "notebooks").mkdir(parents=True)
    for plugin, settings in SETTINGS.items():
        path = directory / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    directories = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    environment = {
        **os.environ,
        **{name: str(directory / subdirectory) for name, subdirectory in directories.items()},
    }
    options = [
        "--no-browser",
        "--allow-root",
        "--ServerApp.ip=127.0.0.1",
        "--ServerApp.port=0",
        f"--ServerApp.root_dir={directory / 'notebooks'}",
        f"--IdentityProvider.token={token}",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    with (directory / "server.log").open("w") as log:
        command = [sys.executable, "-m", "jupyterlab", *options]
        return subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def _wait_for_url(server, directory):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        for path in (directory / "runtime").glob("jpserver-*.json"):
            if (text := path.read_text()).rstrip().endswith("}"):
                return f"http://127.0.0.1:{json.loads(text)['port']}"
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{(directory / 'server.log').read_text()}")


class Lab:
    """A running server, and the browser that opens its notebooks."""

    def __init__(self, browser, url, token, notebook_directory):
        self.browser = browser
        self.url = url
        self.token = token
        self.notebook_directory = notebook_directory

    def create_notebook(self, width=1180, height=1000, scale=1):
        """Open an empty notebook in a new window, and wait until its kernel is idle."""
        name = f"check-{secrets.token_hex(3)}"
        path = self.notebook_directory / f"{name}.ipynb"
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        empty = {"cells": [], "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
        path.write_text(json.dumps(empty))
        page = self.browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=scale)
        page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        notebook = Notebook(page, path)
        page.goto(f"{self.url}/lab/workspaces/{name}/tree/{path.name}?token={self.token}")
        notebook.wait_until_ready()
        page.evaluate("jupyterapp.shell.collapseLeft()")
        return notebook


class Notebook:
    """A notebook that is open in the Playwright `page`, and stored at `path`."""

    def __init__(self, page, path):
        self.page = page
        self.path = path
        self.frames = []  # the WebSocket frames that the page has received
        self.errors = []  # the page's uncaught exceptions
        page.on("websocket", lambda socket: socket.on("framereceived", lambda data: self.frames.append(data)))
        page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))

    def wait_until_ready(self):
        self.page.wait_for_function(
            f"{KERNEL_JS}?.status === 'idle' && {KERNEL_JS}.connectionStatus === 'connected'"
        )
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def execute_command(self, name, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def run_cell(self, source, wait=True):
        """Run `source` in a new last cell, and return that cell."""
        script = f"""source => {{
            const model = {NOTEBOOK_JS}.content.model.sharedModel;
            if (model.cells.at(-1)?.getSource() === "") model.deleteCell(model.cells.length - 1);
            model.addCell({{cell_type: "code", source, metadata: {{trusted: true}}}});
            return model.cells.length - 1;
        }}"""
        return Cell(self, self.page.evaluate(script, source)).run(wait)

    def clear(self):
        """Delete all cells, and clear `frames` and `errors`."""
        self.page.evaluate(
            f"{NOTEBOOK_JS}.content.model.sharedModel.deleteCellRange(0, {NOTEBOOK_JS}.model.cells.length)"
        )
        self.evaluate("None")  # waits for the replies to the deleted widgets' pending requests
        self.frames.clear()
        self.errors.clear()

    def evaluate(self, expression, setup=""):
        """Run `setup` in the kernel without output, and return the value of `expression`, passed as JSON."""
        script = f"""async ([code, value]) => {{
            const request = {{code, silent: true, user_expressions: {{value}}}};
            const reply = (await {KERNEL_JS}.requestExecute(request).done).content;
            return reply.status === "ok" ? reply.user_expressions.value : reply;
        }}"""
        as_text = f"__import__('json').dumps({expression}).encode().hex()"
        reply = self.page.evaluate(script, [setup, as_text])
        if reply["status"] != "ok":
            raise RuntimeError(f"{reply.get('ename')}: {reply.get('evalue')}")
        return json.loads(bytes.fromhex(reply["data"]["text/plain"].strip("'")))

    def save(self):
        """Save the notebook, and return its parsed file."""
        self.page.evaluate(f"{NOTEBOOK_JS}.context.save()")
        return json.loads(self.path.read_text(encoding="utf-8"))

    def reload(self):
        self.save()
        self.page.reload()
        self.wait_until_ready()

    def set_theme(self, name):
        self.execute_command("apputils:change-theme", theme=name)
        self.page.locator(f"body[data-jp-theme-name='{name}']").wait_for(state="attached")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def interrupt(self):
        self.page.evaluate(f"{KERNEL_JS}.interrupt()")

    def restart(self):
        self.page.evaluate(f"{NOTEBOOK_JS}.sessionContext.restartKernel()")
        self.wait_until_ready()

    def close(self):
        self.page.evaluate(f"{NOTEBOOK_JS}.sessionContext.shutdown()")
        self.page.context.close()


class Cell:
    """The cell at `index` in `notebook`."""

    def __init__(self, notebook, index):
        self.notebook = notebook
        self.index = index
        self.node = notebook.page.locator(".jp-Notebook .jp-Cell").nth(index)
        self.output = self.node.locator(".jp-OutputArea")

    def run(self, wait=True):
        script = f"""index => {{
            {NOTEBOOK_JS}.content.activeCellIndex = index;
            {NOTEBOOK_JS}.content.deselectAll();
            window.cellDone = jupyterapp.commands.execute("notebook:run-cell").then(() => {{}}, () => {{}});
        }}"""
        self.notebook.page.evaluate(script, self.index)
        return self.wait_until_done() if wait else self

    def wait_until_done(self):
        script = """seconds => Promise.race([
            window.cellDone,
            new Promise((_, fail) => setTimeout(fail, 1000 * seconds, new Error("The cell did not finish."))),
        ])"""
        self.notebook.page.evaluate(script, TIMEOUT_SECONDS)
        return self

    def wait_for_view(self, index=0):
        """Return the cell's view at `index`, once it is idle."""
        node = self.node.locator(".ppc-view").nth(index)
        traceback = self.node.locator("[data-mime-type='application/vnd.jupyter.stderr']", has_text="Error")
        node.or_(traceback).first.wait_for(state="attached")
        if not node.count():
            raise RuntimeError(self.output.inner_text())
        return ViewPageObject(node).wait_until_idle()


class ViewPageObject:
    """Operates the view whose root element is `node`: a lineup, a network or an exercise."""

    def __init__(self, node):
        self.node = node
        self.panels = node.locator(".ppc-panel")

    def wait_until_idle(self):
        self.node.and_(self.node.page.locator("[data-render-count]")).wait_for(state="attached")
        return self

    def get_slider(self, label=LINEUP_SLIDER):
        return self.node.get_by_role("slider", name=label)

    def move_slider(self, stop, label=LINEUP_SLIDER):
        """Move a slider to the one-based `stop`. Return the milliseconds until the result is painted."""
        script = """(input, stop) => new Promise((done) => {
            const root = input.closest(".ppc-view");
            const start = performance.now();
            input.value = stop;
            input.dispatchEvent(new Event("input", {bubbles: true}));
            new MutationObserver((_, observer) => {
                if (!root.dataset.renderCount) return;
                observer.disconnect();
                requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
            }).observe(root, {attributeFilter: ["data-render-count"]});
        })"""
        self.get_slider(label).hover()
        return self.get_slider(label).evaluate(script, stop)

    def pick_panel(self, panel):
        self.panels.nth(panel - 1).click()
        return self.wait_until_idle()

    def click_button(self, button):
        self.node.get_by_role("button", name=button).click()
        return self.wait_until_idle()

    def get_text(self, part):
        """Return the text of the first element with the class ppc-`part`."""
        return self.node.locator(f".ppc-{part}").first.inner_text()
