"""In a long recording, an answer is about what is on the screen, and leaves a class's kind alone."""

import re

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import fewbeat


def saved_stretches(session):
    return pd.read_csv(session.path / "review/labels.csv")


def test_a_stretch_is_marked_over_several_pages(tab, on_disk):
    tab.find("holter")
    tab.press("PageDown")
    expect(tab("#scope")).to_contain_text("0:00:10 to 0:00:20")
    tab.press("[", "PageDown")
    expect(tab("#scope")).to_contain_text("0:00:20 to 0:00:30 (10 s). ] ends the stretch begun at 0:00:10")
    tab.press("]", "1")
    assert ("holter", "af", "10.0", "30.0") in on_disk()


def test_a_stretch_cannot_end_before_it_starts(tab):
    tab.find("holter")
    tab.reply("z", "60")
    tab.press("[")
    tab.reply("z", "20")
    tab.press("]")
    expect(tab("#status")).to_contain_text("must end after its start")
    expect(tab("#scope")).to_contain_text("0:00:20 to 0:00:30")


def test_a_stretch_over_labels_that_are_out_of_sight_asks_first(tab, on_disk):
    tab.find("holter")
    tab.reply("z", "20")
    tab.press("2")
    tab.find("holter")
    tab.press("[")
    tab.reply("z", "90")
    tab.press("]", "1")
    expect(tab("#question")).to_contain_text("1 earlier label")
    tab.click("Cancel")
    assert ("holter", "wide", "20.0", "30.0") in on_disk()


def test_after_a_typed_time_the_keys_act_on_what_is_shown(beat_tab, beat_session, ectopy):
    beat_tab.press("l")
    expect(beat_tab("#scope")).to_contain_text("the beat at")
    was_at_s = float(beat_tab("#paper svg").first.get_attribute("data-start"))
    now_s = 20 if was_at_s > 150 else 280
    beat_tab.reply("z", str(now_s))
    expect(beat_tab("#scope")).to_contain_text("(10 s)")
    expect(beat_tab("#paper .scope")).to_be_in_viewport()

    beat_s = ectopy.beats_s[np.searchsorted(ectopy.beats_s, now_s + 3)]
    beat_tab.drag(beat_tab.point_at(beat_s - 0.2), beat_tab.point_at(beat_s + 0.2))
    beat_tab.press("[")
    expect(beat_tab("#scope")).to_contain_text("the beat at")
    beat_tab.press("n")
    [stretch] = saved_stretches(beat_session).query("label == 'none'").itertuples()
    assert beat_s - 0.25 < stretch.start_s < stretch.end_s < beat_s + 0.25


def test_an_audit_that_was_scrolled_away_comes_back_instead_of_being_answered(beat_tab):
    beat_tab.press("t", "Enter")
    was_at_s = float(beat_tab("#paper svg").first.get_attribute("data-start"))
    beat_tab.reply("z", "20" if was_at_s > 150 else "280")
    beat_tab.press("y")
    expect(beat_tab("#status")).to_contain_text("Nothing was saved")
    expect(beat_tab("#paper .scope")).to_be_in_viewport()
    expect(beat_tab("#fit")).to_have_text("0 answers")


def test_a_class_of_beats_takes_neither_a_strip_nor_two_beats(beat_tab, ectopy):
    expect(beat_tab("#counts")).to_contain_text("single beats")
    beat_tab.reply("z", "100")
    beat_tab.press("Escape", "1")
    expect(beat_tab("#status")).to_contain_text("PVC is a class of single beats")

    first_s, second_s = ectopy.beats_s[ectopy.beats_s > 102][:2]
    beat_tab.drag(beat_tab.point_at(first_s - 0.1), beat_tab.point_at(second_s + 0.1))
    beat_tab.press("[", "1")
    expect(beat_tab("#status")).to_contain_text("holds 2 beats")
    expect(beat_tab("#fit")).to_have_text("0 answers")


def test_clicked_beats_are_labelled_one_after_another(beat_tab, beat_session, ectopy):
    ectopic = np.flatnonzero(ectopy.labels == "V")[10]
    beat_tab.reply("z", f"{ectopy.beats_s[ectopic] - 4:.0f}")
    for beat, key in ((ectopic, "y"), (ectopic + 1, "n")):
        beat_tab.page.mouse.click(*beat_tab.point_at(ectopy.beats_s[beat]))
        beat_tab.press(key)
    saved = saved_stretches(beat_session)
    firsts, stops = np.searchsorted(ectopy.beats_s, saved[["start_s", "end_s"]].T)
    assert {(ectopic, "PVC"), (ectopic + 1, "none")} <= set(zip(firsts, saved["label"], strict=True))
    assert len(saved) == 7 and (stops - firsts == 1).all()


def test_a_holter_leads_with_its_burden_and_lists_every_beat_found(beat_tab):
    expect(beat_tab("#counts .caption")).to_contain_text(re.compile(r"\d% of beats"))
    found = int(beat_tab("#list-episodes").inner_text().split()[0])
    expect(beat_tab("#counts")).to_contain_text(f"{found} beats")
    beat_tab("#list-episodes").click()
    expect(beat_tab("#episode-list option")).to_have_count(found)
    beat_tab.press("End", "Enter")
    expect(beat_tab("#scope")).to_contain_text("the beat at 0:04:")


def test_a_long_recording_is_walked_by_episode_and_by_time(open_session, serve, ward, paroxysm, tmp_path):
    fewbeat.teach([ward, paroxysm], {f"af{number}": "af" for number in range(5)}, tmp_path / "long-run")
    tab = serve(open_session(tmp_path / "long-run"))
    likely = re.compile(r"af >?([5-9]\d|100)%")
    tab.find("long")
    tab.reply("z", "0:05")
    expect(tab("#scope")).to_contain_text("0:00:05 to 0:00:15")
    expect(tab("#opinion")).not_to_contain_text(likely)
    tab.press("j")
    expect(tab("#scope")).to_contain_text("for 0:01:00")
    expect(tab("#opinion")).to_contain_text(likely)
    tab.reply("z", "9:00")
    expect(tab("#status")).to_contain_text("to 0:02:00")
    tab.reply("z", "1:25")
    expect(tab("#scope")).to_contain_text("0:01:25 to 0:01:35")
    tab.press("1")
    tab.find("long")
    expect(tab("#paper .saved")).to_have_count(0)
    tab.reply("z", "80")
    expect(tab("#paper .saved")).to_have_count(1)


def test_an_explored_holter_lists_its_episodes(open_session, serve, paroxysm, tmp_path):
    fewbeat.explore(paroxysm, tmp_path / "explored")
    tab = serve(open_session(tmp_path / "explored"))
    tab("#list-episodes").click()
    expect(tab("#episode-list")).to_contain_text("0:01:00  Atrial fibrillation")
