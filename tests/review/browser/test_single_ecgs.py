"""Answering one ECG at a time, and the tools for reading it."""

import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect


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


def test_labelling_by_keyboard_survives_a_second_tab_and_a_kill(start, visit, on_disk):
    server, url = start()
    tab, other = visit(url), visit(url)
    first = tab.look()
    assert first == other.look()

    second = tab.press("1")
    assert (first, "af") in on_disk() and second != first
    other.press("n")
    expect(other("#status")).to_contain_text("Another tab")
    assert tab.press("n", "u") == second and (second, "none") not in on_disk()
    third = tab.press("s")
    fourth = tab.press("Shift+Digit1", "2")
    tab.reply("a", "<b>odd</b>")
    expect(tab("#counts")).to_contain_text("<b>odd</b>")
    expect(tab("#fit")).to_have_text("3 answers")
    for key in "limo":
        assert tab.press(key) not in (first, third, fourth, "")

    server.kill()
    server.wait()
    tab.press("n")
    expect(tab("#status")).to_contain_text("server has stopped")
    assert {(first, "af"), (third, "af"), (third, "wide"), (fourth, "<b>odd</b>")} <= on_disk()
    assert visit(start()[1]).press("u") == fourth


def test_no_slip_of_the_hand_answers_an_unseen_ecg(tab, on_disk):
    first = tab.look()
    button = tab("#classes button").first
    button.click()
    second = tab.look()
    button.dispatch_event("click", {"detail": 2})  # the second click of a double click
    assert tab.look() == second and len(on_disk()) == 7

    third = tab.send_key(key="2", code="Digit2", shiftKey=True)  # French, with Shift and without
    tab.send_key(key="&", code="Digit1")
    assert {(first, "af"), (second, "wide"), (third, "af")} <= on_disk()
    tab.send_key(key="z", ctrlKey=True)
    tab.send_key(key="z", ctrlKey=True, repeat=True)
    assert len(on_disk()) == 8
    fourth = tab.press("r")
    tab.press(",", "1", "2", "Enter")
    assert {(third, "af"), (fourth, "af"), (fourth, "wide")} <= on_disk()


def test_the_paper_has_speeds_gains_wave_marks_and_zoom(tab):
    paper = tab("#paper svg").first
    tab.press("c", *["ArrowLeft"] * 20)
    expect(tab("#measure")).to_have_text("800 ms · 75 bpm")
    tab.press("w")
    expect(tab("#intervals")).to_contain_text("QRS")
    expect(tab("#measure")).to_have_text("800 ms · 75 bpm")
    tab("#settings summary").click()
    for name in ("Speed", "Gain", "Layout"):
        tab.click(name)
    expect(paper).to_contain_text("50 mm/s, 20 mm/mV")
    width = paper.bounding_box()["width"]
    tab.press("+")
    assert paper.bounding_box()["width"] == pytest.approx(1.5 * width, abs=1)


def test_each_leg_of_the_callipers_can_be_dragged(tab):
    tab.drag(tab.point_at(2), tab.point_at(2.5))
    expect(tab("#measure")).to_have_text("500 ms · 120 bpm")
    tab.drag(tab.point_at(2.5), tab.point_at(3))
    expect(tab("#measure")).to_have_text("1000 ms · 60 bpm")
    tab.drag(tab.point_at(2), tab.point_at(1))
    expect(tab("#measure")).to_have_text("2000 ms · 30 bpm")


def test_find_and_the_dialogs_work_by_mouse(tab, on_disk):
    tab("#find").click()
    tab("#find-text").fill("zebra")
    expect(tab("#find-note")).to_contain_text("Nothing matches")
    tab("#find-text").fill("IDE")
    expect(tab("#matches button")).to_have_count(8)
    tab.click("wide6")
    expect(tab("#yes")).to_contain_text("wide")
    record = tab.press("y")
    assert ("wide6", "wide") in on_disk()

    for choice in ("Cancel", "OK"):
        assert (record, "af") not in on_disk()
        tab("#other").click()
        tab("#reply").fill("A-F")
        tab.click(choice)
    expect(tab("#status")).to_contain_text(f"{record} is af")
