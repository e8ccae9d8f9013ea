"""Whether another encoder tells a user's examples apart better than `base` does."""

from dataclasses import replace

from fewbeat.core.errors import FewbeatError
from fewbeat.core.metrics import Interval
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.kernel import evenly
from fewbeat.io.folder.scan import Scan
from fewbeat.pipeline.featurize import Needs, featurize
from fewbeat.pipeline.model import Task, fit
from fewbeat.run.run import Run

_MOST_UNLABELLED = 1000


def compare_with_base(run: Run, found: Scan) -> str:
    """A notice of how both encoders do on examples whose patient is left out."""
    if not run.model.needs.windows:
        return "These classes are beats or short runs, which are learned without the encoder."
    with_this = _cross_validated(run)
    if not with_this:
        return "There are too few patients to check this encoder against base, which is often better."
    try:
        with_base = _cross_validated(_taught_with_base(run, found))
    except FewbeatError:
        with_base = None
    if not with_base or with_base[0] != with_this[0]:
        return "base finds too few of these examples usable to be compared with this encoder."
    (metric, this), (_, base) = with_this, with_base
    figures = (
        f"With each patient left out, the examples' {metric} is {_in_words(this)} with this encoder and "
        f"{_in_words(base)} with base."
    )
    return " ".join(filter(None, [figures, _advice(this, base), _flattery(run)]))


def _taught_with_base(run: Run, found: Scan) -> Run:
    """On the labelled records and a sample of the others."""
    records, model = list(found.files), run.model
    wanted = {records[row] for row in evenly(len(records), _MOST_UNLABELLED)} | run.learned.by_record.keys()
    some = replace(found, files={record: path for record, path in found.files.items() if record in wanted})
    labels = run.learned.limited_to(model.parts[0].classes or run.learned.classes)
    needs = Needs(labels=labels, regions=model.focus.regions, copies=True)
    dataset = featurize(some, needs, SavedEncoder.open("base"), run.dataset.options)
    dataset = replace(dataset, patient_names=run.dataset.patient_names)
    task: Task = "number" if model.quantity else "classes"
    return Run.of(dataset, labels, fit(dataset, labels, task, model.closed, model.focus))


def _cross_validated(run: Run) -> tuple[str, Interval] | None:
    """A metric's name and its estimate. Higher is better."""
    estimate = run.judged[0].estimate
    return (estimate.metric, estimate.merit) if estimate else None


def _in_words(estimate: Interval) -> str:
    return f"{estimate.value:.2f} (95% interval {estimate.low:.2f} to {estimate.high:.2f})"


def _advice(this: Interval, base: Interval) -> str:
    if round(this.value, 2) == round(base.value, 2):
        return "They are level here."
    if base.value > this.high:
        return "base does better here: teach again without --encoder."
    if base.value > this.value:
        return "base does better here, but that may be luck."
    return "This encoder does better here" + ("." if base.value < this.low else ", but that may be luck.")


def _flattery(run: Run) -> str:
    card = run.model.encoder.card
    examples = {run.dataset.records[stretch.row].fingerprint for stretch in run.judged[0].examples.stretches}
    if set(card.targets) & set(run.model.classes) and examples.intersection(card.fingerprints):
        return "It was trained on some of these examples and their classes, which flatters it."
    return ""
