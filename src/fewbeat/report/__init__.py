"""report.html: one offline page about a run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import call
from pathlib import Path

from fewbeat.core.parallel import map_in_threads
from fewbeat.report.drawings import draw_cards
from fewbeat.report.examples import judge_examples
from fewbeat.report.folder_map import map_folder
from fewbeat.report.gallery import choose_gallery, piece_labels
from fewbeat.report.histograms import predicted_values
from fewbeat.report.layout import REPORT_FILE, write_page
from fewbeat.report.pages import colours
from fewbeat.report.timelines import LongRecordings, long_recordings
from fewbeat.report.why import say_why
from fewbeat.run.counts import count_classes
from fewbeat.run.estimates import read_estimates
from fewbeat.run.evaluation import Evaluation
from fewbeat.run.events.beat_classes import labels_for
from fewbeat.run.review.audit import AuditResult, model_mark
from fewbeat.run.run import Run


def write_report(
    run: Run,
    folder: Path,
    evaluation: Evaluation | None = None,
    audits: Sequence[AuditResult] | None = None,
    earlier: Path | None = None,
) -> None:
    """Write the report into a run's folder, with the estimates and drawings of the one that was there.

    `earlier` is the folder that this one is about to replace, if it is a draft.
    """
    earlier, mark = earlier or folder, model_mark(run)
    evaluation = evaluation and replace(evaluation, model=evaluation.model or mark)
    estimates = read_estimates(earlier).updated(evaluation, audits)
    estimates.write(folder)
    if run.model.task == "none":  # the report of an exploration has no estimates
        return
    page = earlier / REPORT_FILE
    judged, counts = judge_examples(run), count_classes(run.findings)
    gallery = choose_gallery(run, judged.doubts, counts)
    hues = colours(run.findings.predictions.classes)
    earlier_page = page.read_text("utf-8", "replace") if page.exists() else ""
    slow: dict[str, Callable[[], object]] = {
        "whys": partial(say_why, run, {section.label for section in gallery.sections.values()}, hues),
        "drawings": partial(draw_cards, run, gallery.cards, earlier_page),
        "map": partial(map_folder, run, piece_labels(run)),
    }
    write_page(
        "report/report.html",
        run,
        folder,
        colours=hues,
        counts=counts,
        judged=judged,
        gallery=gallery,
        longs=list(filter(None, map(_long_recordings, run.parts))),
        values=predicted_values(run),
        estimates=estimates,
        model_mark=mark,
        **dict(zip(slow, map_in_threads(call, slow.values()), strict=True)),
    )


def _long_recordings(part: Run) -> LongRecordings | None:
    found, min_beats = part.predictions, part.model.min_beats
    labels = labels_for(part.labels, (part.model.beats or part.model).min_beats, part.folder.of_beats)
    classes = {name: min_beats.get(name, 0) for name in found.classes}
    return long_recordings(part.folder, classes, found.episodes, found.burdens, labels)
