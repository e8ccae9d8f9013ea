import pytest

import fewbeat
from fewbeat.training.pretrain import Pretraining, pretrain


@pytest.fixture(scope="module")
def untrained(tmp_path_factory, ecgs):
    pretrain(
        ecgs / "af00.edf",
        folder := tmp_path_factory.mktemp("own") / "encoder",
        Pretraining("nerula", minutes=0),
    )
    return folder


def test_teach_says_when_base_beats_the_users_encoder(ecgs, five_each, untrained, tmp_path):
    run = fewbeat.teach(ecgs, five_each, tmp_path / "run", encoder=untrained)
    assert "balanced accuracy" in run.notice and "base does better" in run.notice
    assert "base does better" in (tmp_path / "run/report.html").read_text("utf-8")
    assert not fewbeat.teach(ecgs, five_each).notice


def test_a_lone_class_is_compared_by_its_rank_and_a_lone_example_is_not(ecgs, untrained):
    assert "outranked" in fewbeat.teach(ecgs, {f"af0{n}": "af" for n in range(5)}, encoder=untrained).notice
    assert "too few patients" in fewbeat.teach(ecgs, {"af00": "af"}, encoder=untrained).notice
