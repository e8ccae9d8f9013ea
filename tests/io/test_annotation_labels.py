from collections import Counter

import numpy as np
import pytest
import wfdb

from fewbeat.core.errors import FewbeatError
from fewbeat.datasets.simulator import simulate
from fewbeat.io.labels import read_labels
from fewbeat.io.labels.annotation_file import Annotation
from fewbeat.jobs.demo import write_edf
from fewbeat.run.label_tables import read_label_rows
from fewbeat.waves.annotations import taught_beat, taught_episode, write_annotations

FS = 200


@pytest.fixture
def files(tmp_path):
    write_edf(simulate(duration_s=60, fs=FS, leads=["II"]).recording, tmp_path / "day 1.é.edf")
    return {"day 1.é": tmp_path / "day 1.é.edf"}


def labels_of(annotations, files, name="day 1.é.atr"):
    path = files["day 1.é"].with_name(name)
    write_annotations(path, annotations, FS, 1000 * FS)
    return [(label.label, label.start_s, label.end_s) for label in read_labels(path, files)]


def test_taught_beats_and_overlapping_episodes_come_back_under_their_names(files):
    episodes = taught_episode("AF", 10, 40, number=0) + taught_episode("Störung", 30, 50, number=1)
    labels = labels_of([taught_beat("期外収縮", 2), taught_beat("PVC", 3), *episodes], files)
    assert labels == [("期外収縮", 1.95, 2.05), ("PVC", 2.95, 3.05), ("AF", 10, 40), ("Störung", 30, 50)]
    assert wfdb.read_annotations(files["day 1.é"].with_suffix(".atr")).symbol[:2] == ["Q", "V"]


def test_normal_beats_rule_out_kinds_of_beat_and_normal_rhythm_rules_out_rhythms(files):
    rhythms = [Annotation(0, "+", "(N"), Annotation(20, "+", "(AFIB"), Annotation(25, "N")]
    assert labels_of(rhythms, files) == [("none", 0, 20), ("AFIB", 20, 60)]
    beats = [Annotation(1, "A"), Annotation(2, "a"), Annotation(3, "Q"), Annotation(4, "~")]
    assert [label for label, _, _ in labels_of(rhythms + beats, files)] == ["A", "aberrant", "none", "AFIB"]


def test_a_normal_rhythm_or_beat_rules_out_only_what_it_cannot_hold(files):
    rhythms = [Annotation(0, "+", "(N"), Annotation(20, "+", "(B"), Annotation(23, "+", "(N")]
    beats = [Annotation(5, "V"), Annotation(6, "N"), Annotation(21, "V"), Annotation(22, "N")]
    path = files["day 1.é"].with_suffix(".atr")
    write_annotations(path, rhythms + beats, FS, 60 * FS)
    verdicts = read_label_rows(path, files).meaning().verdicts
    ruled_out = {round(verdict.target.start_s): verdict.absent for verdict in verdicts if not verdict.present}
    assert ruled_out == {0: ("B",), 6: ("B", "V"), 22: ("V",), 23: ("B",)}


def test_a_file_without_a_rate_takes_its_records(files):
    path = files["day 1.é"].with_name("plain.atr")
    wfdb.write_annotations(path, wfdb.Annotation("plain", "atr", np.array([5 * FS]), ["V"]))
    [label] = read_labels(path, {"plain": files["day 1.é"]})
    assert label.start_s < 5 < label.end_s


def test_another_records_file_is_refused(files):
    with pytest.raises(FewbeatError, match="'other', which is not among"):
        labels_of([Annotation(1, "V")], files, "other.atr")
    with pytest.raises(FewbeatError, match="up to 900 s"):
        labels_of([Annotation(900, "V")], files)


def test_a_databases_reference_annotations(real_data):
    from fewbeat.datasets import mitdb

    header = mitdb.header("100")
    labels = read_labels(header.with_suffix(".atr"), {"100": header})
    assert Counter(label.label for label in labels) == {"none": 2239, "A": 33, "V": 1}
