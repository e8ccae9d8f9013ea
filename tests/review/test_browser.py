"""The real command in real Chromium, at laptop size."""

import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as launched:
        yield launched


@pytest.fixture
def start(run_folder):
    """Start fewbeat review; returns the process and its address."""
    started = []

    def start_one():
        command = [sys.executable, "-m", "fewbeat", "review", run_folder, "--no-browser"]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return started[-1], re.search(r"http://127\.0\.0\.1:\S+", started[-1].stdout.readline())[0]

    yield start_one
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def visit(browser):
    """Open a tab. It may raise no error, and load nothing from elsewhere."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 640}) as context:

        def open_tab(url):
            page, home = context.new_page(), url.partition("?")[0]
            page.on("pageerror", faults.append)
            page.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
            page.goto(url)
            return page

        yield open_tab
    assert not faults


def press(page, *keys):
    for key in keys:
        expect(page.locator("body")).to_have_attribute("aria-busy", "false")
        page.keyboard.press(key)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    return page.locator("#record").inner_text()


def reply(page, key, text):
    press(page, key)
    page.keyboard.type(text)
    return press(page, "Enter")


def test_labelling_by_keyboard_survives_a_second_tab_and_a_kill(start, visit, on_disk):
    server, url = start()
    page, other = visit(url), visit(url)
    first = press(page)
    assert first == press(other)
    expect(page.locator("#nearest svg")).to_be_visible()
    expect(page.locator("#reject")).to_be_in_viewport(ratio=1)
    expect(page.locator("#paper svg")).to_be_in_viewport(ratio=0.99)

    second = press(page, "y")
    assert (first, "af") in on_disk() and second != first
    press(other, "n")
    expect(other.locator("#status")).to_contain_text("Another tab")
    assert press(page, "n", "u") == second and (second, "none") not in on_disk()
    third = press(page, "s")
    fourth = press(page, "Shift+Digit1", "2")
    reply(page, "a", "<b>odd</b>")
    expect(page.locator("#counts")).to_contain_text("<b>odd</b>")
    expect(page.locator("#fit")).to_have_text("3 answers · ranking is up to date")
    for key in "imo":
        assert press(page, key) not in (first, third, fourth, "")

    server.kill()
    server.wait()
    press(page, "n")
    expect(page.locator("#status")).to_contain_text("server has stopped")
    assert {(first, "af"), (third, "af"), (third, "wide"), (fourth, "<b>odd</b>")} <= on_disk()
    assert press(visit(start()[1]), "u") == fourth and len(on_disk()) == 9


def test_reading_tools_and_labelling_a_stretch(start, visit, on_disk):
    page = visit(start()[1])
    paper = page.locator("#paper svg").first
    press(page, "c", *["ArrowLeft"] * 20)
    expect(page.locator("#measure")).to_have_text("800 ms · 75 bpm")
    press(page, "p", "g", "v", "w")
    expect(paper).to_contain_text("50 mm/s, 20 mm/mV")
    expect(page.locator("#intervals")).to_contain_text("QRS")
    width = paper.bounding_box()["width"]
    press(page, "+")
    box = paper.bounding_box()
    assert box["width"] == pytest.approx(1.5 * width, abs=1)
    per_mm = box["width"] / float(paper.get_attribute("viewBox").split()[2])
    page.mouse.move(box["x"] + 100, box["y"] + 150)
    page.mouse.down()
    page.mouse.move(box["x"] + 100 + 25 * per_mm, box["y"] + 150 - 20 * per_mm)
    page.mouse.up()
    expect(page.locator("#measure")).to_have_text("500 ms · 120 bpm · 1.00 mV")

    press(page, "-", "p", "p", "w")
    assert reply(page, "f", "holter.edf") == "holter"
    for key, scope in (
        ("PageDown", "0:00:10 to 0:00:20"),
        ("[", "0:00:10 to 0:00:20"),
        ("PageDown", "0:00:10"),
    ):
        press(page, key)
        expect(page.locator("#scope")).to_contain_text(scope)
    expect(paper).to_have_attribute("data-start", "20")
    press(page, "]", "1")
    assert ("holter", "af", "10.0", "30.0") in on_disk()


def test_an_audit_reaches_the_exported_report(start, visit):
    page = visit(start()[1])
    record = press(page, "k", "t", "Enter")
    expect(page.locator("#opinion")).to_be_empty()
    while record:
        record = press(page, "y" if record.startswith("wide") else "n")
    expect(page.locator("#estimates")).to_contain_text("Prevalence14%")
    press(page, "e")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Open the report").click()
    expect(opened.value.locator("#accuracy")).to_contain_text("37 of 37")
    card = opened.value.locator(".card svg").first
    width = card.bounding_box()["width"]
    card.click()
    assert card.bounding_box()["width"] > 1.9 * width
