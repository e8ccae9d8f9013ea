"""The review page in real Chromium, at laptop size."""

import shutil
import socket
from contextlib import ExitStack
from threading import Thread

import numpy as np
import pytest
from playwright.sync_api import expect

import fewbeat
from fewbeat.datasets.simulator import simulate
from fewbeat.io.labels import Label
from fewbeat.jobs.demo import write_edf
from fewbeat.review.server import make_server

PATIENCE_MS = 180_000  # for a loaded machine
expect.set_options(timeout=PATIENCE_MS)


class Tab:
    """A page, used as a person uses it: they look before they press. `tab("#id")` is a locator."""

    def __init__(self, page):
        self.page = page

    def __call__(self, selector):
        return self.page.locator(selector)

    def look(self):
        """Returns the record on the paper."""
        self.page.wait_for_selector("body[aria-busy=false][data-seen=true]:not(:has([aria-busy=true]))")
        return self("#record").text_content()

    def press(self, *keys):
        for key in keys:
            self.look()
            self.page.keyboard.press(key)
        return self.look()

    def click(self, name):
        self.look()
        self.page.get_by_role("button", name=name).last.click()
        return self.look()

    def type_reply(self, text):
        self.page.wait_for_selector("dialog[open] input:focus")
        self.page.keyboard.type(text)
        return self.press("Enter")

    def reply(self, key, text):
        self.press(key)
        return self.type_reply(text)

    def find(self, record):
        self.reply("f", record)
        expect(self("#record")).to_have_text(record)
        self.look()

    def send_key(self, **event):
        """What a keyboard of another layout, or a key held down, sends."""
        self.look()
        self.page.dispatch_event("body", "keydown", event)
        return self.look()

    def point_at(self, seconds):
        """Where a time lies on the screen, on the first strip."""
        strip = self("#paper svg").first
        box = strip.bounding_box()
        px_per_mm = box["width"] / float(strip.get_attribute("viewBox").split()[2])
        millimetres = 10 + 25 * (seconds - float(strip.get_attribute("data-start")))
        return box["x"] + px_per_mm * millimetres, box["y"] + box["height"] / 2

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()

    def tile_names(self):
        return self(".tile .soft").all_text_contents()

    def tile_marks(self):
        return self(".tile b").all_text_contents()


@pytest.fixture
def visit(browser):
    """Open a tab. It may raise no error, and load nothing from elsewhere."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 640}) as context:
        context.set_default_timeout(PATIENCE_MS)

        def open_tab(url):
            page = context.new_page()
            home = url.partition("?")[0]
            page.on("pageerror", faults.append)
            page.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
            page.goto(url)
            return Tab(page)

        yield open_tab
    assert not faults


@pytest.fixture
def serve(visit):
    """Open a review's page, with the server in this process, which saves its start."""
    with ExitStack() as stack:

        def open_page(review):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = make_server(review, "secret")
            thread = Thread(target=server.run, args=[[listener]])
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            tab = visit(f"http://127.0.0.1:{listener.getsockname()[1]}/?token=secret")
            tab.look()
            return tab

        yield open_page


@pytest.fixture
def tab(session, serve):
    return serve(session)


@pytest.fixture(scope="package")
def ectopy():
    return simulate("ventricular-ectopy", duration_s=300, fs=200, leads=["II", "V1"], seed=2)


@pytest.fixture(scope="package")
def taught_beats(ectopy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("beats")
    write_edf(ectopy.recording, folder / "holter.edf")
    examples_s = ectopy.beats_s[ectopy.labels == "V"][1:6]
    labels = [Label("holter", "PVC", None, time_s - 0.05, time_s + 0.05) for time_s in examples_s]
    fewbeat.teach(folder / "holter.edf", labels, folder / "run")
    return folder / "run"


@pytest.fixture
def beat_session(taught_beats, open_session, tmp_path):
    return open_session(shutil.copytree(taught_beats, tmp_path / "beats"))


@pytest.fixture
def beat_tab(beat_session, serve):
    return serve(beat_session)


@pytest.fixture(scope="package")
def paroxysm(tmp_path_factory):
    """A minute of sinus rhythm, and then one of atrial fibrillation."""
    rhythms = ("sinus", "atrial-fibrillation")
    parts = [simulate(rhythm, duration_s=60, fs=250, seed=3).recording for rhythm in rhythms]
    path = tmp_path_factory.mktemp("paroxysm") / "long.edf"
    write_edf(fewbeat.Recording(np.hstack([part.signal for part in parts]), 250, parts[0].leads), path)
    return path
