"""A sheet saves what it shows, and only once it has been seen."""

from collections import Counter

import numpy as np
import pandas as pd
from playwright.sync_api import expect

# Enter, and Enter again the moment that the next sheet is there.
_ENTER_TWICE = """() => new Promise((resolve) => {
  const keydown = { key: "Enter", bubbles: true };
  const enter = () => document.body.dispatchEvent(new KeyboardEvent("keydown", keydown));
  const observer = new MutationObserver(() => {
    if (document.body.ariaBusy === "true") return;
    observer.disconnect();
    enter();
    resolve();
  });
  observer.observe(document.body, { attributeFilter: ["aria-busy"] });
  enter();
})"""


def test_a_sheet_is_saved_with_its_exceptions_and_undone_whole(tab, on_disk):
    tab.press("l", "x")
    expect(tab(".tile")).to_have_count(8)
    expect(tab(".tile").last).to_be_in_viewport(ratio=1)
    expect(tab(".tile").first).to_be_checked()
    names = tab.tile_names()
    tab.press("n", "2", "s", "0")
    marks = tab.tile_marks()
    assert marks[:4] == ["not af", "wide", "skipped", "none"]
    expect(tab("#confirm")).to_contain_text("1 wide, 1 none")

    tab.press("Enter")
    expect(tab("#fit")).to_contain_text("7 answers")
    assert {(names[1], "wide"), (names[3], "none")} <= on_disk()
    assert not {(names[0], "none"), (names[2], "af")} & on_disk()  # not af, but it may be wide
    assert not set(names) & set(tab.tile_names())
    tab.press("u")
    assert len(on_disk()) == 6 and (tab.tile_names(), tab.tile_marks()) == (names, marks)
    assert tab.press("Escape")


def test_a_second_enter_does_not_save_the_next_sheet(tab):
    tab.press("l", "x")
    tab.page.evaluate(_ENTER_TWICE)
    tab.look()
    expect(tab("#fit")).to_have_text("8 answers")


def test_the_tiles_out_of_sight_are_shown_before_they_are_saved(tab):
    tab.page.set_viewport_size({"width": 900, "height": 330})
    tab.press("l", "x", "Enter")
    expect(tab("#status")).to_contain_text("Nothing is saved yet")
    expect(tab("#fit")).to_have_text("0 answers")


def test_a_sheet_of_similar_ecgs_starts_from_the_models_answers(tab, session):
    tab.press("l")  # the queue is of af
    tab.find("wide5")
    tab.press("m", "x")
    marks = dict(zip(tab.tile_names(), tab.tile_marks(), strict=True))
    labels = session.run.table().set_index("record")["label"]
    assert marks["wide6"] == "wide"
    for name in marks.keys() & set(labels.index):
        assert marks[name] == labels[name] or (marks[name].startswith("not ") and labels[name] == "none")


def test_answers_for_the_whole_sheet_reach_every_tile_but_those_set_by_hand(tab, on_disk):
    tab.press("l", "x")
    tab.click("None of these")
    assert tab.tile_marks() == ["none"] * 8

    names = tab.tile_names()
    tab.press("2")
    tab.click("A class for the rest")
    tab.type_reply("odd")
    assert tab.tile_marks() == ["wide"] + ["odd"] * 7
    tab.click("None of the rest")
    tab.press("Enter")
    assert Counter(row[1] for row in on_disk()) == {"af": 3, "wide": 3 + 1, "none": 7}
    assert (names[0], "wide") in on_disk()


def test_letters_mean_on_a_sheet_what_they_mean_elsewhere(tab):
    tab.press("l", "x")
    marks = tab.tile_marks()
    for key, dialog in (("h", "#log"), ("f", "#finder")):
        tab.press(key)
        expect(tab(dialog)).to_be_visible()
        tab.press("Escape")
    assert tab.tile_marks() == marks
    tab.press("k")
    assert tab.tile_marks()[0] == "wide"
    tab.press("e")
    expect(tab("#cohort")).to_be_visible()
    expect(tab("#fit")).to_have_text("0 answers")


def test_unsaved_marks_outlast_a_change_of_view_and_a_reload(tab):
    tab.press("l", "x")
    tab("#tile-count").select_option("12")
    expect(tab(".tile")).to_have_count(12)
    tab.press("n", *["ArrowRight"] * 10, "2")
    names = tab.tile_names()
    expected = {names[0]: "not af", names[11]: "wide"}

    def has_kept_them():
        tab.look()
        return expected.items() <= dict(zip(tab.tile_names(), tab.tile_marks(), strict=True)).items()

    for choice, value in (("#tile-view", "beat"), ("#tile-count", "8")):
        tab(choice).select_option(value)
        assert has_kept_them()
    tab.press("x")
    expect(tab("#many")).to_contain_text("2 unsaved marks")
    tab.press("x")
    tab.page.reload()
    assert has_kept_them()
    tab.click("Forget my marks")
    assert not has_kept_them()


def test_a_strip_is_legible_has_its_rate_and_enlarges_by_mouse(tab):
    tab.press("l", "x")
    px_per_mm = tab(".tile svg").first.evaluate("svg => svg.getScreenCTM().a")
    assert px_per_mm > 1.8
    expect(tab(".tile .rate").first).to_contain_text("bpm")
    marks = tab.tile_marks()
    tab.click("Enlarge")
    expect(tab("#enlarged h2")).to_have_text(tab.tile_names()[-1])
    tab.press("Space")
    expect(tab("#enlarged")).to_be_hidden()
    assert tab.tile_marks() == marks


def test_a_sheet_of_beats_is_answered_beat_by_beat(beat_tab, beat_session, ectopy):
    beat_tab.press("l", "x")
    expect(beat_tab(".tile")).to_have_count(12)
    beat_tab(".tile").first.click()
    beat_tab.press("Enter")
    expect(beat_tab("#fit")).to_contain_text("12 answers")
    saved = pd.read_csv(beat_session.path / "review/labels.csv").query("label == 'PVC'")
    firsts, stops = np.searchsorted(ectopy.beats_s, saved[["start_s", "end_s"]].T)
    assert len(saved) == 5 + 11 and (stops - firsts == 1).all() and set(ectopy.labels[firsts]) == {"V"}
