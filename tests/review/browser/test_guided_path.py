"""The three steps, and what stands beside the ECG on the way."""

import re

import pandas as pd
from playwright.sync_api import expect

import fewbeat

_CONTROLS = "button:visible, select:visible, summary:visible, input:visible, a:visible"


def test_the_page_leads_from_the_examples_to_the_cohort(open_session, serve, visit, ward, tmp_path):
    files = [path for path in ward.glob("*.edf") if path.stem not in ("holter", "clip")]
    fewbeat.teach(files, {f"wide{number}": "wide" for number in range(3)}, tmp_path / "one")
    tab = serve(open_session(tmp_path / "one"))
    assert tab(_CONTROLS).count() <= 15
    expect(tab("#paper svg")).to_be_in_viewport(ratio=0.99)
    expect(tab("#no")).to_be_in_viewport(ratio=1)

    steps = []
    while not tab("#cohort").is_visible():
        record = tab.look()
        if tab("#pause").is_visible():
            tab.press("Enter")
        elif record:
            steps.append(tab("#steps [aria-current] b").inner_text())
            tab.press("y" if record.startswith("wide") else "n")
    assert steps[0] == "Teach"
    assert steps == sorted(steps, key=["Teach", "Confirm", "Audit"].index)

    tab = visit(tab.page.url)  # a new tab remembers nothing
    expect(tab("#cohort-classes")).to_contain_text("wide: 8 ECGs")
    expect(tab("#cohort-classes")).to_contain_text("Precision100%")
    expect(tab("#methods")).to_contain_text("Teaching was to stop")
    with tab.page.expect_popup() as opened:
        tab.page.get_by_role("link", name="Open the report").click()
    expect(opened.value.locator("#methods blockquote")).to_have_text(tab("#methods").inner_text())


def test_an_audit_is_blind_goes_on_in_a_new_tab_and_is_not_spoiled_unasked(tab, visit):
    tab.press("t", "k", "Enter", "s", "u")
    tab = visit(tab.page.url)
    record = tab.look()
    expect(tab("#steps [aria-current]")).to_contain_text("Audit")
    expect(tab("#opinion")).to_be_empty()
    expect(tab("#why")).to_be_hidden()
    expect(tab("#no")).to_contain_text("Not wide")
    tab.press("l", "y")
    expect(tab("#question")).to_contain_text("audit of wide is not finished")
    tab.click("Cancel")
    assert tab.press("d") == record


def test_an_ecgs_values_stand_beside_those_of_its_class_and_the_folder(tab):
    tab.press("l")  # the queue is of af
    tab.find("wide6")
    expect(tab("#why-class")).to_have_text("wide")
    row = tab("#why-rows tr").filter(has_text="QRS duration")
    here, examples, folder = (int(re.match(r"\d+", text)[0]) for text in row.locator("td").all_inner_texts())
    assert min(here, examples) >= 120 > folder
    tab.find("plain3")
    tab.reply("a", "plain")
    tab.press("l", "k", "k")
    expect(tab("#why-class")).to_have_text("plain")
    expect(tab("#why-note")).to_contain_text("1 example is too few")


def test_a_focus_is_set_by_ticking_leads_and_waves(tab, session):
    tab.find("wide6")
    tab.click("Say where to look")
    for name in ("V1", "V6", "QRS complex"):
        tab.page.get_by_label(name, exact=True).check()
    tab.click("Apply")
    expect(tab("#status")).to_contain_text("QRS complex in V1 and V6")
    assert session.settle().run.model.focus.words("wide") == "QRS V1 V6"
    tab.find("wide6")
    expect(tab("#focus-words")).to_contain_text("QRS complex in V1 and V6")


def test_an_explored_folder_is_searched_and_then_taught(open_session, serve, ward, tmp_path):
    fewbeat.explore(ward, tmp_path / "explored")
    tab = serve(open_session(tmp_path / "explored"))
    assert tab.look()  # the oddest record
    tab.reply("f", "AF")
    expect(tab("#facts")).to_contain_text("Atrial fibrillation")
    assert tab.look().startswith("af")
    tab.reply("f", "qrs > 120")
    expect(tab("#find-note")).to_contain_text("Did you mean qrs_ms")
    tab("#find-text").fill("qrs_ms > 120")
    tab.press("Enter")
    expect(tab("#advice")).to_contain_text("qrs_ms > 120")
    tab.press("x")
    tab("#tile-view").select_option("beat")
    expect(tab(".tile").first).to_contain_text("V5")
    tab.reply("Enter", "LBBB")
    expect(tab("#counts")).to_contain_text("LBBB")
    labels = pd.read_csv(tmp_path / "explored/review/labels.csv")
    assert sorted(labels["record"]) == [f"wide{number}" for number in range(8)]
    assert fewbeat.predict(tmp_path / "explored", ward / "wide0.edf")["label"].tolist() == ["LBBB"]
