"""What the commands say when they finish."""

import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from fewbeat.heads.statements import STATEMENTS
from fewbeat.io.folder import describe_skipped
from fewbeat.io.text import counted, printable
from fewbeat.jobs.outlook import describe_outlook
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.parts.beat_classes import BeatClasses
from fewbeat.pipeline.parts.window_classes import WindowClasses
from fewbeat.pipeline.predictions import Predictions
from fewbeat.report.cohorts import describe_cohorts
from fewbeat.run.counts import count_classes
from fewbeat.run.evaluation import Evaluation
from fewbeat.run.exploration import Exploration
from fewbeat.run.run import Run

_MOST_LISTED = 20


def describe_dataset(dataset: Dataset, most_listed: int | None = None) -> str:
    lines = [describe_skipped(dataset.skipped[:most_listed])] if dataset.skipped else []
    lines.append(f"Read {counted(len(dataset.records), 'record')}; skipped {len(dataset.skipped):,}.")
    if unusable := int((~dataset.units.has_signal).sum()):
        lines.append(f"No usable signal in {unusable:,} of them: fewbeat inspect says why.")
    return "\n".join(lines)


def describe_predictions(predictions: Predictions, most_listed: int | None = None) -> str:
    lines = [describe_dataset(predictions.dataset, most_listed)]
    if counts := count_classes(predictions):
        lines.append(_listed("Labels", {count.label: count.labelled for count in counts}))
    else:
        lines.append(
            "The labels are numbers, so a number is predicted. If they name classes, pass --task classes."
        )
    if more := {count.label: count.present for count in counts if count.present != count.labelled}:
        lines.append(_listed("With findings that co-occur (the is_ columns)", more))
    if beats := {count.label: count.segments for count in counts if count.unit and count.segments}:
        lines.append(_listed("Beats or runs, each a row of the segments table", beats))
    return "\n".join([*lines, *map(printable, _about_other_patients(predictions))])


def _about_other_patients(predictions: Predictions) -> Iterator[str]:
    dataset = predictions.dataset
    for part in predictions.model.parts:
        if isinstance(part, WindowClasses) and len(rows := part.strangers(dataset)):
            yield (
                f"{', '.join(part.classes[:_MOST_LISTED])} cannot be judged yet in "
                f"{counted(len(rows), 'record')} unlike the few patients taught on, such as "
                f"{dataset.records[rows[0]].record}. They have no confidence and no count. "
                "Teach on a folder that holds them."
            )
        if doubted := [name for name in part.classes if len(predictions.may_be_missed(name))]:
            yield (
                f"{', '.join(doubted[:_MOST_LISTED])} may look different in other patients, so a count of 0 "
                "does not rule it out. Label it in at least three patients."
            )
        for name, kinship in part.kinships.items() if isinstance(part, BeatClasses) else ():
            if kinship.is_whole_class and len(kinship.elsewhere(dataset)):
                yield (
                    f"{name} was taught in too few patients to go by its shape in others, so there it is "
                    f"every beat of the standard class {kinship.standard_class}."
                )
            elif len(rows := predictions.unjudged(name)):
                yield (
                    f"{name} cannot be judged yet in {counted(len(rows), 'record')} of other patients, "
                    f"such as {dataset.records[rows[0]].record}, so they have no count. "
                    "In a run that holds them, fewbeat review asks about their beats."
                )


def _listed(title: str, counts: dict[str, int]) -> str:
    shown = {name for name, _ in Counter(counts).most_common(_MOST_LISTED)}
    rest = f", and {len(counts) - len(shown):,} rarer classes" if len(counts) > len(shown) else ""
    listed = ", ".join(f"{name} {count:,}" for name, count in counts.items() if name in shown)
    return printable(f"{title}: {listed}{rest}.")


def describe_run(run: Run, output: Path) -> str:
    before = [*_about_labels(run), *_about_answers(run), *filter(None, [run.notice])]
    after = [
        *describe_outlook(run),
        f"Open {output / 'report.html'}. The table is {output / 'predictions.csv'}.",
    ]
    return "\n".join([*map(printable, before), _found(run), *map(printable, after)])


def _found(run: Run) -> str:
    """For long recordings a burden says more than a count of records."""
    cohorts = list(describe_cohorts(run).values())
    if not cohorts or not all(cohort.is_burden for cohort in cohorts):
        return describe_predictions(run.predictions, _MOST_LISTED)
    burdens = [f"{cohort.label}: {'; '.join([cohort.headline, *cohort.details])}." for cohort in cohorts]
    lines = [*burdens[:_MOST_LISTED], *_about_other_patients(run.predictions)]
    return "\n".join([describe_dataset(run.dataset, _MOST_LISTED), *map(printable, lines)])


def _about_labels(run: Run) -> Iterator[str]:
    for judged in run.judged:
        unused = Counter((verdict.target.record, reason) for verdict, reason in judged.examples.unused)
        for (record, reason), count in unused.items():
            what = record if count == 1 else f"{count:,} labels of {record}"
            yield f"Not used as an example: {what}. {reason}"
    conflicts, agreements = run.taught.readers
    for first, second, shared, agreed, kappa in agreements:
        figure = "is undefined, since both give one label" if kappa is None else f"is {kappa:.2f}"
        alike = f"{agreed:,} of {counted(shared, 'label')}"
        yield f"{first} and {second} agree on {alike}. Cohen's kappa {figure}."
    for conflict in conflicts:
        yield f"Conflict on {conflict}."
    if conflicts:
        yield "A disputed label is not used until it is answered. fewbeat review asks about these first."


def _about_answers(run: Run) -> Iterator[str]:
    if run.origin.answers:
        yield f"The result includes {counted(run.origin.answers, 'answer')} from this run's review."
    if run.origin.lost_answers:
        yield (
            f"Not used: {counted(run.origin.lost_answers, 'answer')} about ECGs that are not among these. "
            "They are kept, and will count again if you teach with those ECGs."
        )


def describe_exploration(exploration: Exploration, output: Path) -> str:
    likely = list(exploration.likely.items())
    lines = [describe_dataset(exploration.run.dataset, _MOST_LISTED)]
    if likely:
        lines.append("Records in which a finding is likely (one may have several):")
        lines += [
            f"{count:>9,}  {STATEMENTS[code].words} (p_{code})" for code, count in likely[:_MOST_LISTED]
        ]
    lines.append(f"Open {output / 'report.html'}. The table is {output / 'findings.csv'}.")
    return "\n".join(
        [*lines, f"To search it and teach a class of your own: fewbeat review {shlex.quote(str(output))}"]
    )


def describe_evaluation(evaluation: Evaluation) -> str:
    lines = [f"Scored {counted(evaluation.scored, 'record')}."]
    lines += [f"Left out {count:,} labels {reason}." for reason, count in evaluation.left_out.items()]
    lines += evaluation.notes
    width = max(len("label"), *(len(figure.label) for figure in evaluation.figures))
    lines.append(f"{'label':<{width}}  {'metric':<18} value  95% interval    guessing  records")
    lines += [
        f"{label:<{width}}  {metric.replace('_', ' '):<18} {value:.3f}  "
        f"{low:.3f} to {high:.3f}  {guess:<8.3f}  {count:,}"
        for label, metric, value, low, high, guess, count in evaluation.figures
    ]
    return "\n".join(map(printable, lines))
