from playwright.sync_api import expect


def test_a_dropdown_saves_nothing_by_itself_and_a_change_is_undone_in_place(tab, on_disk):
    before = on_disk()
    tab.press("h")
    tab("#log-text").fill("af0")
    expect(tab("#log-rows tr")).to_have_count(1)
    tab.page.get_by_label("Label", exact=True).focus()
    tab.press("ArrowDown")
    assert on_disk() == before

    tab.click("Save")
    expect(tab("#log-status")).to_contain_text("af0 is wide")
    assert ("af0", "wide") in on_disk()
    tab("#log-undo").click()
    expect(tab("#log-status")).to_contain_text("Undone")
    expect(tab("#log-rows select")).to_have_value("af")
    assert on_disk() == before


def test_the_history_mends_an_example_and_a_mistyped_class(tab, on_disk):
    tab.find("af5")
    tab.reply("a", "fa")
    tab.press("h")
    rows = tab("#log-rows tr")
    expect(rows).to_have_count(7)
    tab("#log-text").fill("wide0 example")
    expect(rows).to_have_count(1)
    tab.click("Remove")
    expect(rows).to_have_count(0)

    tab.click("Rename or merge")
    tab.type_reply("AF")
    expect(tab("#log-classes > p")).to_have_count(2)
    assert ("af5", "af") in on_disk() and ("wide0", "wide") not in on_disk()
    tab.click("Delete")
    tab.click("OK")
    expect(tab("#log-classes > p")).to_have_count(1)
    tab("#log-text").fill("af5")
    expect(rows).to_have_count(1)
    tab.click("Open")
    expect(tab("#facts")).to_contain_text("labelled af")


def test_a_kind_changes_when_that_is_asked_for(beat_tab):
    beat_tab.press("h")
    beat_tab.click("Change kind")
    beat_tab.page.get_by_label("whole ECGs").check()
    beat_tab.click("OK")
    expect(beat_tab("#counts")).to_contain_text("of the time")
    beat_tab("#log-undo").click()
    expect(beat_tab("#counts")).to_contain_text("single beats")
