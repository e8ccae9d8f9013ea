"""Whether a user's own encoder tells their examples apart better than `base` does."""

from dataclasses import replace

from fewbeat.core.errors import FewbeatError
from fewbeat.core.metrics import Interval
from fewbeat.encoder.folder import embed_folder
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.kernel import evenly
from fewbeat.io.folder.scan import Scan
from fewbeat.report.examples import judge_examples
from fewbeat.run.model import Task
from fewbeat.run.run import Run

_MOST_UNLABELLED = 1000


def compared_with_base(run: Run, found: Scan) -> Run:
    """The run, with a notice of how both encoders do on examples whose patient is left out."""
    return replace(run, notice=f"{run.notice} {_verdict(run, found)}".strip())


def _verdict(run: Run, found: Scan) -> str:
    if not (own := _cross_validated(run)):
        return "There are too few patients to check this encoder against base, which is often better."
    records = list(found.files)
    wanted = {records[row] for row in evenly(len(records), _MOST_UNLABELLED)}
    wanted |= {label.record for label in run.labels}
    some = replace(found, files={record: path for record, path in found.files.items() if record in wanted})
    base, model = SavedEncoder.open("base"), run.model
    task: Task = "number" if model.task == "number" else "classes"
    try:
        folder = embed_folder(some, base, run.options)
        theirs = _cross_validated(
            Run.learn(folder, run.options, run.labels, run.metadata, base, model.closed, task)
        )
    except FewbeatError:
        theirs = None
    if not theirs or theirs[0] != own[0]:
        return "base finds too few of these examples usable to be compared with this encoder."
    (metric, ours), (_, bases) = own, theirs
    scores = (f"{each.value:.2f} (95% interval {each.low:.2f} to {each.high:.2f})" for each in (ours, bases))
    text = "With each patient left out, the examples' {} is {} with this encoder and {} with base. "
    if round(ours.value, 2) == round(bases.value, 2):
        advice = "They are level here."
    elif bases.value > ours.value:
        advice = "base does better here: teach again without --encoder."
    else:
        advice = "This encoder does better here" + (
            "." if bases.value < ours.low else ", but that may be luck."
        )
    card = model.encoder.card
    if set(card.targets) & set(model.classes) and set(card.fingerprints) & {
        run.folder.records[item.row].fingerprint for item in run.examples.items
    }:
        advice += " It was trained on some of these examples and their classes, which flatters it."
    return text.format(metric, *scores) + advice


def _cross_validated(run: Run) -> tuple[str, Interval] | None:
    """A metric's name and its estimate. Higher is better."""
    judged = judge_examples(run)
    if judged.separation:
        return "balanced accuracy", judged.separation.accuracy
    if judged.standing:
        return "share of the folder outranked", judged.standing.mean
    return ("R²", judged.numbers.r2) if judged.numbers else None
