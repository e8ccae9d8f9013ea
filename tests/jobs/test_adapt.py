import numpy as np
import pytest

import fewbeat
from fewbeat.training import adapt


def test_only_a_gain_beyond_chance_counts():
    rng = np.random.default_rng(0)
    before, patients = rng.random(40), np.arange(40)
    assert adapt.has_helped(before, before - rng.normal(0.1, 0.1, 40), patients)
    assert not adapt.has_helped(before, before - rng.normal(0, 0.1, 40), patients)
    one_lucky_patient = np.minimum(patients, 4)
    assert not adapt.has_helped(before, before - (one_lucky_patient == 4), one_lucky_patient)


def test_one_class_cannot_show_a_gain(ecgs):
    assert (
        "not adapted" in fewbeat.teach(ecgs, {f"af0{number}": "af" for number in range(5)}, adapt=True).notice
    )


@pytest.mark.parametrize(
    ("many", "helped", "how"), [(200, False, "pretrained further"), (8, True, "fine-tuned")]
)
def test_the_adapted_encoder_is_kept_only_if_it_helped(
    ecgs, five_each, tmp_path, monkeypatch, many, helped, how
):
    monkeypatch.setattr(adapt, "MANY_PATIENTS", many)
    monkeypatch.setattr(adapt, "has_helped", lambda *errors: helped)
    run = fewbeat.teach(ecgs, five_each, tmp_path / "run", adapt=True, minutes=0.05)
    assert how in run.notice
    assert run.notice in (tmp_path / "run" / "report.html").read_text("utf-8")
    base, own = (
        fewbeat.Encoder(name).transform(ecgs / "af09.edf")
        for name in ("base", tmp_path / "run/model/encoder")
    )
    assert (own.shape[1] > base.shape[1]) == helped
    assert np.allclose(own[:, : base.shape[1]], base, atol=0.02)  # what the towers knew is kept
    assert fewbeat.predict(tmp_path / "run", ecgs / "af09.edf")["label"][0] == "af"
