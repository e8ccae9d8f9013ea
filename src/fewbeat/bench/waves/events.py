"""Brief events: kinds of beat and runs, each taught from five examples."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fewbeat.bench import Request, Result
from fewbeat.bench.statistics import t_interval
from fewbeat.bench.waves.mitdb import OURS
from fewbeat.bench.waves.scores import LOOSE_S, covered, match
from fewbeat.core.arrays import Floats
from fewbeat.core.metrics import f1, f1_of_counts
from fewbeat.datasets import mitdb
from fewbeat.datasets.holdout import MITDB_DS1, MITDB_DS2
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import scan
from fewbeat.io.labels import Label
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.featurize import Needs, complete, featurize
from fewbeat.pipeline.labels import LabelRows
from fewbeat.pipeline.model import fit
from fewbeat.pipeline.parts.interface import PartPredictions
from fewbeat.pipeline.predictions import predict
from fewbeat.pipeline.targets import BRIEF_S
from fewbeat.run.run import Run

_EXAMPLES, _DRAWS = 5, 5
_FEWEST_OF_A_KIND, _LARGEST_SHARE = 20, 0.45
_HALF_STRETCH_S = 0.1


def events(request: Request) -> Iterator[Result]:
    request.choose([OURS])
    encoder, draws = SavedEncoder.open("base"), request.runs or _DRAWS
    yield from _kinds_of_beat(encoder, draws)
    yield from _other_patients(encoder, draws)
    yield from _runs(encoder, 2 * draws)


def _beats(records: Sequence[str], encoder: SavedEncoder) -> Dataset:
    paths: list[Path] = [mitdb.header(record) for record in records]
    return featurize(scan(paths), Needs(beats=True), encoder, ReadOptions())


def _taught(dataset: Dataset, rows: list[Label]) -> Run:
    labels = LabelRows(rows).meaning()
    dataset = complete(dataset, Needs(labels=labels))
    return Run.of(dataset, labels, fit(dataset, labels))


def _kinds_of_beat(encoder: SavedEncoder, draws: int) -> Iterator[Result]:
    """Each symbol that marks 20 or more of a DS2 record's beats, and under 45%. Examples are not scored."""
    means: dict[bool, list[float]] = {True: [], False: []}
    for name in MITDB_DS2:
        record, dataset = mitdb.load(name), _beats([name], encoder)
        marked, found = match(record.beats_s, dataset.units.middles_s, LOOSE_S)
        for symbol, count in zip(*np.unique(record.symbols, return_counts=True), strict=True):
            if not _FEWEST_OF_A_KIND <= count < _LARGEST_SHARE * len(record.symbols):
                continue
            is_kind, scores = record.symbols == symbol, []
            for draw in range(draws):
                times_s = np.random.default_rng(draw).choice(
                    record.beats_s[is_kind], _EXAMPLES, replace=False
                )
                labels = [_beat_label(name, time_s) for time_s in times_s]
                called = _taught(dataset, labels).predictions.parts[0].called[:, 0]
                hits = (called[found] & is_kind[marked]).sum() - _EXAMPLES
                scores.append(2 * hits / (called.sum() + count - 2 * _EXAMPLES))
            yield Result(OURS, f"record {name}, {symbol}", "F1", *t_interval(scores), runs=draws)
            means[symbol == "V"].append(float(np.mean(scores)))
    for is_ventricular, setting in ((True, "ventricular beats"), (False, "other kinds of beat")):
        yield Result(OURS, setting, "F1", *t_interval(means[is_ventricular]), runs=len(means[is_ventricular]))


def _other_patients(encoder: SavedEncoder, draws: int) -> Iterator[Result]:
    """Five ventricular beats from one, two, three or five records of DS2, looked for in its other records."""
    dataset = _beats(MITDB_DS2, encoder)
    records = [mitdb.load(info.record) for info in dataset.records]
    true_s = [record.beats_s[record.labels == "V"] for record in records]
    with_enough = [row for row, times_s in enumerate(true_s) if len(times_s) >= _FEWEST_OF_A_KIND]
    for patients in (1, 2, 3, 5):
        scores, unjudged = [], []
        for draw in range(2 * draws):
            rng = np.random.default_rng(draw)
            taught = np.resize(rng.choice(with_enough, patients, replace=False), _EXAMPLES).tolist()
            labels = [_beat_label(dataset.records[row].record, rng.choice(true_s[row])) for row in taught]
            predicted = _taught(dataset, labels).predictions
            others = np.setdiff1d(np.arange(len(records)), taught)
            judged = np.setdiff1d(others, predicted.unjudged("kind"))
            unjudged.append(1 - len(judged) / len(others))
            counts = np.sum([_counts(predicted.parts[0], row, true_s[row]) for row in judged], axis=0)
            if len(judged) == len(others):
                scores.append(float(f1_of_counts(counts)))
        setting = f"examples from {patients}"
        yield Result(OURS, setting, "F1 in others", *t_interval(scores), runs=len(scores))
        yield Result(OURS, setting, "not judged", float(np.mean(unjudged)), runs=len(unjudged))


def _beat_label(record: str, time_s: float) -> Label:
    return Label(record, "kind", None, max(time_s - _HALF_STRETCH_S, 0), time_s + _HALF_STRETCH_S)


def _counts(judged: PartPredictions, row: int, true_s: Floats) -> tuple[int, int, int]:
    """Beats of one record that are found, missed and false."""
    beats = judged.units.of(row)
    found_s = judged.units.middles_s[beats][judged.called[beats, 0]]
    hits = len(match(true_s, found_s, LOOSE_S)[0])
    return hits, len(true_s) - hits, len(found_s) - hits


def _runs(encoder: SavedEncoder, draws: int) -> Iterator[Result]:
    """Five brief runs of ventricular tachycardia in DS1, as MIT-BIH marks them, and its time in DS2."""
    runs = [
        Label(name, "VT", None, start_s, end_s)
        for name in MITDB_DS1
        for start_s, end_s in mitdb.load(name).stretches("VT")
        if end_s - start_s < BRIEF_S
    ]
    taught_on, tested_on = _beats(MITDB_DS1, encoder), _beats(MITDB_DS2, encoder)
    truth = np.concatenate([covered(mitdb.load(info.record).stretches("VT")) for info in tested_on.records])
    scores = []
    for draw in range(draws):
        labels = [
            runs[row] for row in np.random.default_rng(draw).choice(len(runs), _EXAMPLES, replace=False)
        ]
        found = predict(_taught(taught_on, labels).model, tested_on).segments
        called = np.concatenate(
            [
                covered((run.start_s, run.end_s) for run in found if run.row == row)
                for row in range(len(tested_on.records))
            ]
        )
        scores.append(float(f1(called, truth)))
    yield Result(OURS, "runs of VT", "F1 of time", *t_interval(scores), runs=draws)
