"""Brief events: kinds of beat and runs, each taught from five examples."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fewbeat.bench import Request, Result
from fewbeat.bench.statistics import t_interval
from fewbeat.bench.waves.mitdb import OURS
from fewbeat.bench.waves.scores import LOOSE_S, covered, match
from fewbeat.core.metrics import f1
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
                labels = [
                    Label(name, "kind", None, at - _HALF_STRETCH_S, at + _HALF_STRETCH_S) for at in times_s
                ]
                called = _taught(dataset, labels).predictions.parts[0].called[:, 0]
                hits = (called[found] & is_kind[marked]).sum() - _EXAMPLES
                scores.append(2 * hits / (called.sum() + count - 2 * _EXAMPLES))
            yield Result(OURS, f"record {name}, {symbol}", "F1", *t_interval(scores), runs=draws)
            means[symbol == "V"].append(float(np.mean(scores)))
    for is_ventricular, setting in ((True, "ventricular beats"), (False, "other kinds of beat")):
        yield Result(OURS, setting, "F1", *t_interval(means[is_ventricular]), runs=len(means[is_ventricular]))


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
                covered((each.start_s, each.end_s) for each in found if each.row == row)
                for row in range(len(tested_on.records))
            ]
        )
        scores.append(float(f1(called, truth)))
    yield Result(OURS, "runs of VT", "F1 of time", *t_interval(scores), runs=draws)
