"""What release 0.1 stored opens whole, and predicts what it did. The ECGs are simulated."""

import json
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import fewbeat
from fewbeat.pipeline.targets import Target
from fewbeat.review.review import Reply
from fewbeat.review.session import Session

RUNS = ["open", "closed", "number", "open/review/export"]


@pytest.fixture
def stored(unpack):
    return unpack("0.1")


@pytest.mark.parametrize("name", RUNS)
def test_a_run_and_its_model_predict_the_same(stored, name, assert_as_stored):
    assert_as_stored(fewbeat.Run.load(stored / name).table(), stored / name)
    assert_as_stored(fewbeat.predict(stored / name / "model", stored / "ecgs"), stored / name)


def test_a_review_goes_on_with_its_answers_and_its_audit(stored):
    labels = stored / "open/review/labels.csv"
    before = set(pd.read_csv(labels)[["record", "label"]].itertuples(index=False))
    with closing(Session(stored / "open")) as session:
        session.reply(Reply(Target("af7"), "label", ["af"]))
        (audit,) = session.run.audits
        assert (audit.label, audit.checked) == ("wide", audit.population)
        assert session.run.model.classes == ["af", "wide"]
    after = pd.read_csv(labels)
    assert set(after[["record", "label"]].dropna().itertuples(index=False)) == before | {("af7", "af")}
    assert after[["record", "ruled_out"]].dropna().to_numpy().tolist() == [["plain1", "af"]]


def test_evaluating_again_keeps_the_audit_in_the_report(stored, cli):
    (stored / "more.csv").write_text("record,label\naf5,af\nwide5,wide\n")
    assert cli("evaluate", stored / "open", "--labels", stored / "more.csv")[0] == 0
    assert len(json.loads((stored / "open/estimates.json").read_bytes())["audits"]) == 1


def test_an_encoder_embeds_the_same_teaches_and_trains_on(stored, cli):
    expected = json.loads((stored / "expected.json").read_bytes())["encoder"]
    encoder, ecgs = stored / "encoder", stored / "ecgs"
    np.testing.assert_allclose(fewbeat.Encoder(encoder).transform([ecgs / "af0.edf"]), expected, atol=1e-3)
    assert fewbeat.teach(ecgs, {"af0": "af", "af1": "af"}, encoder=encoder).model.classes == ["af"]
    flags = ("--from", encoder, "--method", "clocs", "--steps", 1)
    assert cli("pretrain", ecgs, *flags, "-o", stored / "further")[0] == 0


@pytest.mark.parametrize(
    "name", ["two_tower.TwoTower", "stcp.StcpNet", "local_lead.LocalLead", "resnet.ResNet"]
)
def test_every_network_that_a_card_can_name_computes_the_same(stored, name):
    import torch

    from fewbeat.training.export import load_network

    expected = json.loads((stored / "expected.json").read_bytes())
    embedding = load_network(stored / "networks" / name)(torch.tensor(expected["signal"]))
    last_layer = embedding.detach()[:, -len(expected[name][0]) :]  # further training adds the earlier layers
    np.testing.assert_allclose(last_layer, expected[name], atol=1e-2 * np.std(expected[name]))
