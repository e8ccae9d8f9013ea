"""report.html: one offline page about a run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fewbeat.report.drawings import draw_cards
from fewbeat.report.examples import judge_examples
from fewbeat.report.folder_map import map_folder
from fewbeat.report.gallery import choose_gallery, piece_labels
from fewbeat.report.histograms import predicted_values
from fewbeat.report.layout import REPORT_FILE, write_page
from fewbeat.report.pages import colours
from fewbeat.report.timelines import long_recordings
from fewbeat.run.counts import count_classes
from fewbeat.run.estimates import read_estimates
from fewbeat.run.evaluation import Evaluation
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
    write_page(
        "report/report.html",
        run,
        folder,
        colours=colours(run.model.classes),
        counts=counts,
        judged=judged,
        gallery=gallery,
        drawings=draw_cards(run, gallery.cards, page.read_text("utf-8", "replace") if page.exists() else ""),
        map=map_folder(run, piece_labels(run)),
        long=long_recordings(run.folder, run.model.classes, run.predictions.episodes, run.labels),
        values=predicted_values(run),
        estimates=estimates,
        model_mark=mark,
    )
