"""The truth answers what `fewbeat.Review` asks."""

from collections.abc import Collection, Iterator, Mapping
from hashlib import blake2b

import numpy as np

from fewbeat.bench.teaching.cohort.scores import SHEET, Scores, score_cohort
from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.core.metrics import Interval
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.labels import NONE, Label
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.labels import LabelRows
from fewbeat.pipeline.model import fit
from fewbeat.pipeline.records import RecordInfo
from fewbeat.pipeline.units import Windows
from fewbeat.review.review import Review
from fewbeat.run.audit import ROUND
from fewbeat.run.run import Run
from fewbeat.run.sampling import Stratum, cohort_figures

_CLASS = "finding"
_STRIP_S = 10.0


def as_dataset(embeddings: Floats) -> Dataset:
    """What `featurize` gives for strips with these embeddings. A record's id is its row."""
    leads = ",".join(INDEPENDENT_LEADS)
    records = [
        RecordInfo(str(row), "", "", 100.0, leads, _STRIP_S, "ok", blake2b(embedding).hexdigest()[:24], None)
        for row, embedding in enumerate(embeddings)
    ]
    spans = np.tile([0.0, _STRIP_S], (len(records), 1))
    windows = Windows(np.arange(len(records) + 1), spans, embeddings)
    return Dataset(records, [], ReadOptions(), SavedEncoder.open("base"), windows)


def review(
    dataset: Dataset, truth: Bools, said: Bools, examples: Ints, budgets: Collection[int]
) -> Iterator[tuple[int, Scores]]:
    """The scores after each budget of answers. `said` is what a reader answers on each record."""
    labels = dict.fromkeys(examples.tolist(), True)
    with Review(_teach(dataset, labels)) as session:
        for answers in range(0, max(budgets) + 1, SHEET):
            if answers:
                labels |= _answer(session, SHEET, said)
            if answers in budgets:
                scores = _score_run(session.run, truth, examples, np.array(list(labels)))
                yield answers, scores | (_audit(dataset, labels, truth, said) if answers else {})


def follow_guide(dataset: Dataset, truth: Bools, examples: Ints) -> Scores:
    """The scores of a reader who answers until the review says to audit, with the answers that took."""
    labels = dict.fromkeys(examples.tolist(), True)
    with Review(_teach(dataset, labels)) as session:
        while session.step != "audit":
            labels |= _answer(session, SHEET, truth)
        scores = _score_run(session.run, truth, examples, np.array(list(labels)))
    return scores | _audit(dataset, labels, truth, truth) | {"answers": len(labels) - len(examples)}


def _teach(dataset: Dataset, labels: Mapping[int, bool]) -> Run:
    rows = [Label(str(row), _CLASS if is_case else NONE) for row, is_case in labels.items()]
    known = LabelRows(rows).meaning()
    return Run.of(dataset, known, fit(dataset, known))


def _answer(session: Review, count: int, said: Bools) -> dict[int, bool]:
    answers = {int(record): bool(said[int(record)]) for record in session.next(count)}
    for row, is_case in answers.items():
        session.answer(str(row), _CLASS if is_case else NONE)
    return answers


def _score_run(run: Run, truth: Bools, examples: Ints, read: Ints) -> Scores:
    records = run.predictions.records
    low, _, high = run.model.prevalence[_CLASS]
    of_range = {"range_holds": float(low <= truth.mean() <= high), "range_high_over_low": high / low}
    return score_cohort(records.present[:, 0], records.scores[:, 0], truth, examples, read) | of_range


def _audit(dataset: Dataset, labels: Mapping[int, bool], truth: Bools, said: Bools) -> Scores:
    """In a run of its own, so that the review can go on. The same labels give the same model."""
    with Review(_teach(dataset, labels)) as session:
        plain = _plain_sample(session.run.predictions.records.present[:, 0], labels, said)
        session.start_audit(_CLASS)
        _answer(session, ROUND, said)
        listed = session.run.predictions.records.present[:, 0]
        figures = session.run.cohort_estimates[_CLASS].figures
    actual = {
        "precision": truth[listed].mean(),
        "sensitivity": listed[truth].mean(),
        "prevalence": truth.mean(),
    }
    scores: Scores = {}
    for metric, (_, low, high) in figures.items():
        scores[f"{metric}_holds"] = float(low - 1e-9 <= actual[metric] <= high + 1e-9)
        scores[f"{metric}_width"] = high - low
        scores[f"{metric}_width_if_plain"] = plain[metric].high - plain[metric].low
    return scores


def _plain_sample(listed: Bools, labels: Mapping[int, bool], said: Bools) -> dict[str, Interval]:
    """The figures from a simple random sample of the unread, joined with what was read."""
    unread = np.delete(np.arange(len(listed)), list(labels))
    sample = np.random.default_rng(len(unread)).choice(unread, ROUND, replace=False)
    strata = []
    for called in (True, False):
        checked = sample[listed[sample] == called]
        strata.append(
            Stratum(called, int((listed[unread] == called).sum()), len(checked), said[checked].sum())
        )
    left = np.array([stratum.size - stratum.checked for stratum in strata])
    return cohort_figures(strata, left, sum(labels.values()) + int(said[sample].sum()), len(listed))
