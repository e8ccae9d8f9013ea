"""The report in real Chromium: on A4, enlarged, and reached by its links."""

import re

import fewbeat

A4_WIDTH_PX = round((210 - 2 * 12) / 25.4 * 96)


def test_links_land_on_their_headings_an_ecg_enlarges_in_view_and_tables_fit_a4(
    browser, ecgs, tmp_path, evaluate_saved
):
    names = {"af": "atrial fibrillation with a rapid response", "sinus": "sinus rhythm"}
    labels = [(f"{kind}{number}", name) for number in range(6) for kind, name in names.items()]
    fewbeat.teach(ecgs, labels[:6], tmp_path / "run")
    evaluate_saved(tmp_path / "run", labels[6:])
    with browser.new_page(viewport={"width": 1280, "height": 640}) as page:
        page.goto((tmp_path / "run" / "report.html").as_uri())
        for name in ("Checks", "Accuracy"):
            page.get_by_role("link", name=name, exact=True).click()
            bar, heading = (
                page.locator("nav").bounding_box(),
                page.locator("h2", has_text=name).bounding_box(),
            )
            assert bar["y"] + bar["height"] <= heading["y"] < 120

        right_hand = page.locator(".card svg").nth(1)
        right_hand.click()
        box = right_hand.bounding_box()
        assert box["width"] > 1000 and 0 <= box["x"] < 1280 - box["width"] and 0 <= box["y"] < 100
        right_hand.click()

        page.emulate_media(media="print")
        page.set_viewport_size({"width": A4_WIDTH_PX, "height": 1000})
        edges = page.locator("table").evaluate_all(
            "all => all.map(each => each.getBoundingClientRect().right)"
        )
        assert len(edges) > 3 and max(edges) <= A4_WIDTH_PX + 1


def test_four_audited_classes_print_on_a_few_pages_with_their_strata(browser, tmp_path):
    rhythms = ("atrial-fibrillation", "atrial-flutter", "ventricular-bigeminy", "sinus-tachycardia")
    truth = {f"{rhythm}{number}": rhythm for rhythm in rhythms for number in range(12)}
    ecgs = {
        name: fewbeat.simulate(truth[name], fs=100, seed=seed).recording for seed, name in enumerate(truth)
    }
    examples = {f"{rhythm}{number}": rhythm for rhythm in rhythms for number in range(5)}
    with fewbeat.Review(fewbeat.teach(ecgs, examples, tmp_path / "run")) as review:
        review.start_audit(rhythms[0])
        for record in review.next(100):
            review.answer(record, truth[record])
    with browser.new_page() as page:
        page.goto((tmp_path / "run" / "report.html").as_uri())
        page.emulate_media(media="print")
        assert page.get_by_text("From the highest scores").is_visible()
        pages = len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True)))
    assert 2 <= pages <= 8
