"""The guided path, driven as a script would drive it."""

import pytest

import fewbeat
from fewbeat.review.api import Api
from fewbeat.run import stopping
from fewbeat.run.stopping import effort


@pytest.fixture
def short_rule(monkeypatch):
    """The ward is too small for the real one."""
    monkeypatch.setattr(stopping, "MOST_ANSWERS", 6)
    monkeypatch.setattr(stopping, "IN_A_ROW", 4)
    monkeypatch.setattr(stopping, "FEW_SURPRISES", 0)


def truth(question):
    return next((name for name in ("af", "wide") if question.record.startswith(name)), "none")


def answer_until(review, step):
    steps = []
    while review.step != step:
        steps.append(review.step)
        [question] = review.next()
        review.answer(question, truth(question))
    return steps


def test_the_rule_is_met_once_and_for_all_or_ends_at_its_limit():
    calm = [True] * 3 + [False] * 18
    assert not effort(calm[:-1]).is_enough and effort(calm[:-1]).fewest_left == 1
    assert effort(calm).agreed_after == effort(calm + [True] * 50).agreed_after == 21
    blurred = [True, False] * 50
    assert not effort(blurred[:-1]).is_enough and effort(blurred).is_enough


def test_the_steps_come_in_order_and_follow_from_the_saved_answers(run_folder, short_rule):
    with fewbeat.Review(run_folder) as review:
        steps = answer_until(review, "audit")
        efforts = review.progress.efforts
    assert steps[0] == "teach" and steps == sorted(steps, reverse=True)
    assert all(efforts[name]["teach"].is_enough for name in ("af", "wide"))

    with fewbeat.Review(run_folder) as review:
        assert review.step == "audit" and review.progress.efforts == efforts
        review.start_audit("af")
        while questions := review.next(100):
            for question in questions:
                review.answer(question, truth(question))
        assert review.step == "audit"  # of the other class
        review.start_audit("wide")
        answer_until(review, "done")
    report = (run_folder / "report.html").read_text("utf-8")
    assert f"For af, teaching took {efforts['af']['teach'].answers} answers" in report


def test_answers_that_the_path_did_not_ask_for_do_not_end_the_teaching(run_folder, short_rule):
    with fewbeat.Review(run_folder) as review:
        for number in range(14):
            review.answer(f"plain{number}", "none")
        assert review.step == "teach" and not review.progress.efforts


def test_a_renamed_class_keeps_its_progress_and_its_focus(session):
    session.set_focus("wide", "v1 qrs")
    for question in session.next(4):
        session.answer(question, truth(question))
    before = session.progress.efforts["wide"]
    session.rename("wide", "LBBB")
    assert session.progress.efforts["LBBB"] == before
    assert session.run.model.focus.words("LBBB") == "V1 QRS"


def test_a_focus_set_in_review_gives_the_model_that_teach_would(ward, run_folder):
    with fewbeat.Review(run_folder) as review:
        unfocused = review.run.model.identity
        review.set_focus("wide", "V1 QRS")
        with pytest.raises(fewbeat.FewbeatError, match="unknown word"):
            review.set_focus("wide", "somewhere")
    taught = fewbeat.teach(ward, ward / "labels.csv", focus="wide: V1 QRS")
    with fewbeat.Review(run_folder) as review:
        assert review.run.model.identity == taught.model.identity != unfocused
        assert review.run.table()["score_wide"].tolist() == pytest.approx(
            taught.table()["score_wide"], abs=0.01
        )
        review.set_focus("wide", "")
        assert review.run.model.identity == unfocused


def test_the_page_asks_what_next_gives_and_a_sheet_keeps_to_one_class(session):
    api = Api(session)
    for _ in range(3):
        [question] = session.next()
        assert api.call("next", {"queue": "guided"})["item"]["target"]["record"] == question.record
        session.answer(question, truth(question))
    tiles = api.call("sheet", {"queue": "guided"})["tiles"]
    assert len(tiles) == 8 and len({tile["label"] for tile in tiles}) == 1


def test_a_sheet_ends_where_its_step_does(session, short_rule):
    session.rename("af", None)
    assert len(Api(session).call("sheet", {"queue": "guided", "count": 24})["tiles"]) == stopping.MOST_ANSWERS
