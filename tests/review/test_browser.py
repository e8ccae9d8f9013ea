"""The real command in real Chromium, at laptop size."""

import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from fewbeat.run.review.targets import Target
from playwright.sync_api import expect, sync_playwright

import fewbeat
from fewbeat.datasets.simulator import simulate
from fewbeat.io.labels import Label
from fewbeat.jobs.demo import write_edf
from fewbeat.review.server import make_server
from fewbeat.review.session import Reply

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
PATIENCE_MS = 180_000  # for a loaded machine
expect.set_options(timeout=PATIENCE_MS)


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
        context.set_default_timeout(PATIENCE_MS)

        def open_tab(url):
            page, home = context.new_page(), url.partition("?")[0]
            page.on("pageerror", faults.append)
            page.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
            page.goto(url)
            return page

        yield open_tab
    assert not faults


@pytest.fixture
def serve(visit):
    """Open a session's page, with the server in this process, which saves its start."""
    with ExitStack() as stack:

        def open_page(session):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = make_server(session, "secret")
            thread = Thread(target=server.run, args=[[listener]])
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            page = visit(f"http://127.0.0.1:{listener.getsockname()[1]}/?token=secret")
            press(page)
            return page

        yield open_page


@pytest.fixture
def page(session, serve):
    return serve(session)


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


def find(page, text, record):
    reply(page, "f", text)
    expect(page.locator("#record")).to_have_text(record)


def send_key(page, **event):
    """What a keyboard of another layout, or a key held down, sends."""
    page.dispatch_event("body", "keydown", event)
    return press(page)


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


def test_reading_tools_and_labelling_a_stretch(page, on_disk):
    paper = page.locator("#paper svg").first
    press(page, "c", *["ArrowLeft"] * 20)
    expect(page.locator("#measure")).to_have_text("800 ms · 75 bpm")
    press(page, "w")
    expect(page.locator("#intervals")).to_contain_text("QRS")
    expect(page.locator("#measure")).to_have_text("800 ms · 75 bpm")
    press(page, "p", "g", "v")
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
    find(page, "holter.edf", "holter")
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


def test_an_audit_outlasts_a_restart_and_reaches_both_reports(page, visit, session):
    press(page, "k", "t", "Enter", "s", "u")
    page = visit(page.url)  # a new tab remembers nothing
    record = press(page)
    expect(page.locator("#audit")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#opinion")).to_be_empty()
    press(page, "l", "y")
    expect(page.locator("#question")).to_contain_text("audit of wide is not finished")
    page.get_by_role("button", name="Cancel").click()
    assert press(page, "t") == record
    for _ in range(3):
        record = press(page, "y" if record.startswith("wide") else "n")
    rest = session.progress.unaudited("wide")[1:]
    session.answer(
        *(Reply(own, "label", ["wide" if "wide" in own.record else "none"]) for own in rest), audit="wide"
    )
    press(page, "y" if record.startswith("wide") else "n")
    expect(page.locator("#estimates")).to_contain_text("Prevalence14%")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Show the audit").click()
    expect(opened.value.locator("#accuracy")).to_contain_text("37 of 37")
    press(page, "e")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Open the report").click()
    expect(opened.value.locator("#accuracy")).to_contain_text("37 of 37")
    card = opened.value.locator(".card svg").first
    width = card.bounding_box()["width"]
    card.click()
    assert card.bounding_box()["width"] > 1.9 * width


def test_no_slip_of_the_hand_answers_an_unseen_ecg(page, on_disk):
    first = press(page)
    button = page.locator("#classes button").first
    button.click()
    second = press(page)
    button.dispatch_event("click", {"detail": 2})  # the second click of a double click
    assert press(page) == second and len(on_disk()) == 7

    third = send_key(page, key="2", code="Digit2", shiftKey=True)  # French, with Shift and without
    send_key(page, key="&", code="Digit1")
    assert {(first, "af"), (second, "wide"), (third, "af")} <= on_disk()
    send_key(page, key="z", ctrlKey=True)
    send_key(page, key="z", ctrlKey=True, repeat=True)
    assert len(on_disk()) == 8
    fourth = press(page, "r")
    press(page, ",", "1", "2", "Enter")
    assert {(third, "af"), (fourth, "af"), (fourth, "wide")} <= on_disk()


def test_find_and_the_dialogs_work_by_mouse(page, on_disk):
    page.locator("#find").click()
    page.locator("#find-text").fill("zebra")
    expect(page.locator("#find-note")).to_contain_text("Nothing matches")
    page.locator("#find-text").fill("IDE")
    expect(page.locator("#matches button")).to_have_count(8)
    page.get_by_role("button", name="wide6").click()
    expect(page.locator("#yes")).to_contain_text("wide")  # the class shown, though the queue is of af
    press(page, "y")
    assert ("wide6", "wide") in on_disk()

    record = press(page)
    for choice in ("Cancel", "OK"):
        assert (record, "af") not in on_disk()
        page.locator("#other").click()
        page.locator("#reply").fill("A-F")
        page.get_by_role("button", name=choice).click()
    expect(page.locator("#status")).to_contain_text(f"{record} is af")


def test_a_sheet_is_confirmed_with_its_exceptions_and_undone_whole(page, on_disk):
    press(page, "x")
    tiles = page.locator(".tile")
    expect(tiles).to_have_count(18)
    expect(tiles.last).to_be_in_viewport(ratio=1)
    expect(tiles.first).to_be_checked()
    names = tiles.locator(".soft").all_inner_texts()
    press(page, "Space")
    expect(page.locator("#enlarged h2")).to_have_text(names[0])
    press(page, "Space", "a", "ArrowRight", "2", "ArrowRight", "Delete", "ArrowRight", "0")
    expect(tiles.first).not_to_be_checked()
    press(page, "Enter")
    expect(page.locator("#fit")).to_contain_text("17 answers")
    assert {(names[1], "wide"), (names[3], "none")} <= on_disk()
    assert not {(names[0], "none"), (names[2], "af")} & on_disk()  # not af, but it may be wide
    assert not set(names) & set(tiles.locator(".soft").all_inner_texts())
    press(page, "Control+z")
    assert len(on_disk()) == 6 and tiles.locator(".soft").all_inner_texts() == names
    assert press(page, "Escape")


def test_a_sheet_of_beats_is_answered_beat_by_beat(open_session, serve, tmp_path):
    made = simulate("ventricular-ectopy", duration_s=300, fs=200, leads=["II", "V1"], seed=2)
    ectopic_s = made.beats_s[made.labels == "V"]
    labels = [Label("holter", "PVC", None, time_s - 0.05, time_s + 0.05) for time_s in ectopic_s[1:6]]
    fewbeat.teach({"holter": made.recording}, labels, tmp_path / "run")
    page = serve(open_session(tmp_path / "run"))
    press(page, "x")
    expect(page.locator(".tile")).to_have_count(18)
    press(page, "a", "Enter")
    expect(page.locator("#fit")).to_contain_text("18 answers")
    saved = pd.read_csv(tmp_path / "run/review/labels.csv").query("label == 'PVC'")
    firsts, stops = np.searchsorted(made.beats_s, saved[["start_s", "end_s"]].T)
    assert len(saved) == 5 + 17 and (stops - firsts == 1).all() and set(made.labels[firsts]) == {"V"}


def test_the_history_mends_an_old_answer_an_example_and_a_mistyped_class(page, on_disk):
    first = press(page)
    reply(page, "a", "fa")
    second = press(page)
    press(page, "n", "n", "n", "h")
    rows = page.locator("#log-rows tr")
    expect(rows).to_have_count(10)
    page.keyboard.type(f"{second} none")
    expect(rows).to_have_count(1)
    rows.get_by_label("Label").select_option("wide")
    expect(rows).to_have_count(0)
    page.locator("#log-text").fill("wide0 example")
    rows.get_by_role("button", name="Remove").click()
    expect(rows).to_have_count(0)
    page.get_by_role("button", name="Rename or merge").last.click()
    page.keyboard.type("AF\n")
    expect(page.locator("#log-classes > span")).to_have_count(2)
    assert {(first, "af"), (second, "wide")} <= on_disk() and ("wide0", "wide") not in on_disk()
    page.get_by_role("button", name="Delete").last.click()
    page.get_by_role("button", name="OK").click()
    expect(page.locator("#log-classes > span")).to_have_count(1)
    page.locator("#log-text").fill(first)
    expect(rows).to_have_count(1)
    rows.get_by_role("button", name="Open").click()
    expect(page.locator("#facts")).to_contain_text("labelled af")


def test_a_long_recording_is_walked_by_episode_and_by_time(open_session, serve, ward, tmp_path):
    parts = [
        simulate(rhythm, duration_s=60, fs=250, seed=3).recording
        for rhythm in ("sinus", "atrial-fibrillation")
    ]
    long = fewbeat.Recording(np.hstack([own.signal for own in parts]), 250, parts[0].leads)
    write_edf(long, tmp_path / "long.edf")
    fewbeat.teach([ward, tmp_path / "long.edf"], {f"af{n}": "af" for n in range(5)}, tmp_path / "long-run")
    page = serve(open_session(tmp_path / "long-run"))
    find(page, "long", "long")
    reply(page, "z", "0:05")
    expect(page.locator("#scope")).to_contain_text("0:00:05 to 0:00:15")
    assert not re.search(r"af (9\d|100)%", page.locator("#opinion").text_content())
    press(page, "j")
    expect(page.locator("#scope")).to_contain_text("for 0:01:00")
    expect(page.locator("#opinion")).to_contain_text(re.compile(r"af (9\d|100)%"))
    reply(page, "z", "9:00")
    expect(page.locator("#status")).to_contain_text("to 0:02:00")
    reply(page, "z", "1:25")
    expect(page.locator("#scope")).to_contain_text("0:01:25 to 0:01:35")
    expect(page.locator("#status")).to_be_empty()
    press(page, "1")
    find(page, "long", "long")
    expect(page.locator("#paper .saved")).to_have_count(0)
    reply(page, "z", "80")
    expect(page.locator("#paper .saved")).to_have_count(1)


def test_an_explored_folder_is_searched_and_then_taught(open_session, serve, ward, tmp_path):
    fewbeat.explore(ward, tmp_path / "explored")
    page = serve(open_session(tmp_path / "explored"))
    assert press(page)  # the oddest record
    reply(page, "f", "fibrillation")
    expect(page.locator("#facts")).to_contain_text("AFIB")
    assert press(page).startswith("af")
    reply(page, "f", "qrs > 120")
    expect(page.locator("#find-note")).to_contain_text("Did you mean qrs_ms")
    page.locator("#find-text").fill("qrs_ms > 120")
    page.keyboard.press("Enter")
    expect(page.locator("#anchor")).to_contain_text("qrs_ms > 120")
    press(page, "x")
    page.locator("#tile-view").select_option("beat")
    expect(page.locator(".tile").first).to_contain_text("V5")
    reply(page, "Enter", "LBBB")
    expect(page.locator("#counts")).to_contain_text("LBBB")
    labels = (
        fewbeat.predict(tmp_path / "explored", [ward / "wide0.edf", ward / "plain0.edf"])
        .set_index("record")
        .label
    )
    assert (labels["wide0"], labels["plain0"]) == ("LBBB", "none")


def test_the_edge_queue_shows_the_range_of_each_count(page):
    asked = {press(page, "i"), press(page, "n"), press(page, "n")}
    assert len(asked) == 3
    expect(page.locator("#estimates .band")).to_have_count(2)
    expect(page.locator("#estimates")).to_contain_text("More answers would")


def test_the_page_says_what_sets_a_class_apart(page, session):
    session.answer(*(Reply(Target(f"wide{number}"), "label", ["wide"]) for number in range(3, 8)))
    session.settle()
    press(page, "k")
    expect(page.locator("#analysis")).to_contain_text(re.compile(r"What sets wide apart.*QRS.*--focus"))
    expect(page.locator("#analysis svg")).to_be_visible()
