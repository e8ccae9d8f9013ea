import numpy as np
import pytest

import fewbeat
from fewbeat import FewbeatError, Recording
from fewbeat.core.metrics import average_precision
from fewbeat.datasets.simulator import simulate
from fewbeat.io import ReadOptions
from fewbeat.io.labels import Label
from fewbeat.jobs.predict import apply_model
from fewbeat.pipeline.focus import Focus
from fewbeat.pipeline.model import fit
from fewbeat.pipeline.predictions import predict

FS, MARKED, PLAIN = 100, 12, 48
LABELS = {f"marked{number}": "marked" for number in range(5)}


def ecg(seed, marked, duration_s=10):
    """A marked ECG has a small dip in the ST segment of V4 alone, which no encoder was trained to see."""
    made = simulate(fs=FS, leads=["II", "V1", "V4"], duration_s=duration_s, seed=seed)
    signal, delays_s = (
        made.recording.signal,
        np.arange(duration_s * FS)[:, None] / FS - made.waves["QRS"][:, 1],
    )
    signal[2] -= 0.15 * marked * np.exp(-0.5 * ((delays_s - 0.05) / 0.04) ** 2).sum(axis=1)
    return Recording(signal, FS, made.recording.leads)


@pytest.fixture(scope="module")
def records():
    marked = {f"marked{number}": ecg(number, True) for number in range(MARKED)}
    return marked | {f"plain{number}": ecg(100 + number, False) for number in range(PLAIN)}


@pytest.fixture(scope="module")
def focused(records, tmp_path_factory):
    output = tmp_path_factory.mktemp("focus") / "run"
    return fewbeat.teach(records, LABELS, output, focus="Marked: v4 st"), output


def search_precision(run):
    table = run.table().set_index("record").drop(list(LABELS))
    return float(average_precision(table["score_marked"].to_numpy(), table.index.str.startswith("marked")))


def test_a_right_focus_finds_what_lies_there(focused):
    assert search_precision(focused[0]) > 0.9


def test_the_focus_is_saved_and_holds_in_predict_and_in_relearning(records, focused):
    run, output = focused
    some = {name: records[name] for name in ("marked7", "plain3")}
    expected = run.table().set_index("record").loc[list(some), "score_marked"].to_numpy()
    np.testing.assert_allclose(fewbeat.predict(output, some)["score_marked"], expected, atol=0.02)
    loaded = fewbeat.Run.load(output)
    assert loaded.model.focus.words("marked") == "V4 ST"
    again = fit(loaded.dataset, loaded.learned, focus=loaded.model.focus)
    scores = predict(again, loaded.dataset).records.scores
    np.testing.assert_allclose(scores, run.predictions.records.scores, atol=1e-3)


def test_windows_of_long_recordings_and_clips_have_their_own_columns(focused):
    halves = np.hstack([ecg(500, marked, 40).signal for marked in (False, True)])
    new = {"long": Recording(halves, FS, ["II", "V1", "V4"]), "clip": ecg(500, True, 30)}
    found = apply_model(focused[0].model, new, ReadOptions())
    windows = found.parts[0].scores[found.dataset.units.of(found.dataset.row_of["long"]), 0]
    assert windows[4:].min() > windows[:4].max()
    assert found.records.scores[found.dataset.row_of["clip"], 0] > windows[:4].max()


def test_a_stretch_can_be_an_example_with_a_focus_in_a_closed_run(records):
    labels = [Label(f"marked{number}", "marked", start_s=1.0, end_s=8.0) for number in range(3)]
    labels += [Label(f"plain{number}", "plain") for number in range(3)]
    run = fewbeat.teach(records, labels, closed=True, focus=["st_V4_mv", "plain: rhythm"], encoder="ssl")
    table = run.table()
    assert ((table["label"] == "marked") == table["record"].str.startswith("marked")).mean() > 0.8


def test_each_class_attends_to_its_own_regions():
    focus = Focus.parse(["qrs_ms", "a: II T", "b: type 2: V1-2 QRS"], ["a", "b: type 2"])
    attends = focus.attends(["a", "b: type 2", "new"], ["qrs_ms", "II T", "V1 QRS", "V2 QRS"])
    assert attends.sum(axis=1).tolist() == [1 + 7, 1 + 30, 1]


@pytest.mark.parametrize(
    ("focus", "message"),
    [
        ("II QSR", "unknown word 'QSR'.*QRS"),
        ("qtc", "Did you mean qtc_fridericia_ms"),
        ("lbbb: QRS", "'lbbb'.*Choose from: marked"),
        ("marked:", "nowhere to look"),
        ("V6 T", "V6, which could be measured in none"),
    ],
)
def test_a_focus_that_cannot_be_followed_is_refused(records, focus, message):
    with pytest.raises(FewbeatError, match=message):
        fewbeat.teach({name: records[name] for name in LABELS}, LABELS, focus=focus)
