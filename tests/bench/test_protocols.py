from pathlib import Path

from fewbeat.bench import protocols
from fewbeat.datasets import ptbxl


def test_ptbxl_rare_keeps_its_patients_apart(real_data, monkeypatch):
    # The tables are whole even where most signals are absent.
    monkeypatch.setattr(ptbxl, "paths", lambda rows: [Path(name) for name in rows["filename_lr"]])
    protocol = protocols.ptbxl_rare()
    assert set(protocol.test["label"]) == set(ptbxl.RARE_CLASSES)
    assert protocol.test["patient"].is_unique
    assert not set(protocol.train["patient"]) & {*protocol.test["patient"], *protocol.background["patient"]}
    assert not set(protocol.background.index) & set(protocol.test.index)
    assert 4000 < len(protocol.background) < 4400


def test_chapman_partial_tests_on_other_classes_than_it_trains_on(real_data):
    protocol = protocols.chapman_partial()
    assert protocol.test["label"].value_counts().to_dict() == {"AFL": 315, "SA": 248, "SVT": 137, "AT": 103}
    assert set(protocol.train["label"]) == {"SB", "SR", "AFIB", "ST"}
