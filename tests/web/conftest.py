"""Chromium, a folder of 70 made-up photos, and a server for it."""

import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from scenequery import Collection
from scenequery.web.server import create_app

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
QUIET += ["--disable-component-update"]


@pytest.fixture(scope="session")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="session")
def known_photos(held_out, model, tmp_path_factory):
    """An index that has the photos' contents, so that no test has to decode them again."""
    Collection(held_out / "images", model, index := tmp_path_factory.mktemp("index")).update()
    return index


@pytest.fixture
def collection(held_out, known_photos, model, home, tmp_path):
    shutil.copytree(known_photos, home / "index")
    collection = Collection(shutil.copytree(held_out / "images", tmp_path / "album"), model)
    collection.update()
    return collection


@pytest.fixture
def serve():
    """Serves a collection from this process, and returns the address."""

    def start(collection):
        own = Collection(collection.folder, collection.model)
        config = uvicorn.Config(create_app(own, update=True), log_level="error")
        server, listener = uvicorn.Server(config), socket.create_server(("127.0.0.1", 0))
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        running.callback(thread.join)
        running.callback(setattr, server, "should_exit", True)
        return f"http://127.0.0.1:{listener.getsockname()[1]}/"

    with ExitStack() as running:
        yield start


@pytest.fixture
def command():
    """Starts the real command, and returns its process, with its `address` and `port`."""

    def start(*arguments, port=0, **options):
        line = [sys.executable, "-m", "scenequery", "serve", *arguments, "--port", str(port)]
        process = subprocess.Popen(line, stderr=subprocess.PIPE, text=True, **options)
        running.enter_context(process)
        running.callback(process.kill)
        found = re.search(r"http://127\.0\.0\.1:(\d+)/", process.stderr.readline())
        process.address, process.port = found[0], found[1]
        return process

    with ExitStack() as running:
        yield start


class Tab:
    """A page of the app, with the steps that many tests take. All else is Playwright's."""

    def __init__(self, page, address):
        self.page, self.address = page, address

    def __getattr__(self, name):
        return getattr(self.page, name)

    def __call__(self, selector):
        """Within the view that is open."""
        return self.page.locator("main:not([hidden])").locator(selector)

    def visit(self, **parameters):
        self.page.goto(f"{self.address}?{urlencode(parameters)}")
        return self.settle()

    def settle(self):
        self.page.wait_for_selector("main:not([hidden])[aria-busy=false]", state="attached")
        return self

    def press(self, key):
        """As someone who waits to see the photo first."""
        control = f"[data-key={key.lower()}]:not(.tile *)"
        expect(self(control)).to_have_attribute("aria-disabled", "false")
        self.page.keyboard.press(key)
        return self.settle()

    def stop_polling(self):
        """Until it is loaded again, the page hears of no change, as in a tab in the background."""
        self.page.evaluate("Object.defineProperty(document, 'hidden', { value: true }) && null")

    def names(self):
        return self(".tile").evaluate_all("tiles => tiles.map((tile) => tile.dataset.name)")

    def scroll_through(self, count):
        while (shown := len(self.names())) < count:
            self(".end").scroll_into_view_if_needed()
            expect(self(".tile")).not_to_have_count(shown)
        return self.names()

    def download(self, label):
        with self.page.expect_download() as started:
            self(f"button:text-is('{label}')").click()
        return Path(started.value.path())

    def downloaded_names(self):
        return [Path(line).name for line in self.download("Paths").read_text().splitlines()]

    def question(self):
        return self(".quiz [role=status]").inner_text().rpartition(" · ")[2]

    def answer(self, is_wanted, count):
        """Returns the names that were asked about."""
        asked = []
        for _ in range(count):
            asked.append(self.question())
            self.press("y" if is_wanted(asked[-1]) else "n")
        return asked


@pytest.fixture
def tab(browser, serve, command):
    """Opens a tab in a browser of its own. No script may fail in it."""
    errors = []

    def open_tab(address, width=1280, **options):
        context = browser.new_context(viewport={"width": width, "height": 760}, **options)
        (page := opened.enter_context(context).new_page()).on("pageerror", errors.append)
        return Tab(page, address)

    with ExitStack() as opened:
        yield open_tab
    assert errors == []


@pytest.fixture
def page(tab, serve, collection):
    return tab(serve(collection))
