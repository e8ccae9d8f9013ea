"""report.html: one offline page about a run."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fewbeat.pipeline.parts.interface import PartPredictions
from fewbeat.report.cohorts import KIND_WORDS, describe_cohorts
from fewbeat.report.drawings import draw_cards, read_drawings, write_drawings
from fewbeat.report.folder_map import map_folder
from fewbeat.report.gallery import choose_gallery, unit_labels
from fewbeat.report.histograms import predicted_values
from fewbeat.report.layout import write_page
from fewbeat.report.methods import methods_paragraph
from fewbeat.report.pages import colours
from fewbeat.report.timelines import LongRecordings, long_recordings
from fewbeat.report.why import say_why
from fewbeat.run.counts import count_classes
from fewbeat.run.estimates import Estimates
from fewbeat.run.run import Run


def write_report(run: Run, folder: Path, estimates: Estimates = Estimates()) -> None:
    """Of a taught run, into a new folder. It uses again the drawings that `run.folder` has."""
    predictions = run.predictions
    hues, counts = colours(predictions.classes), count_classes(predictions)
    with ThreadPoolExecutor() as beside:
        whys = beside.submit(say_why, run, hues)
        folder_map = beside.submit(
            map_folder, run, predictions.parts[0].units, unit_labels(predictions.parts[0])
        )
        gallery = choose_gallery(run, counts)
        drawings = draw_cards(run, gallery.cards, read_drawings(run.folder))
    write_drawings(folder, drawings)
    audits = [*run.audits, *(audit for audit in estimates.audits if audit not in run.audits)]
    is_current = [evaluation.model == run.model.identity for evaluation in estimates.evaluations]
    write_page(
        "report/report.html",
        run,
        folder,
        colours=hues,
        counts=counts,
        amounts=describe_cohorts(run),
        kind_words=KIND_WORDS,
        methods=methods_paragraph(run, estimates),
        prevalence=run.model.prevalence,
        judged=run.judged[0],
        gallery=gallery,
        drawings={strip: drawing.svg for strip, drawing in drawings.items()},
        whys=whys.result(),
        map=folder_map.result(),
        longs=list(filter(None, (_long_recordings(run, part) for part in predictions.parts))),
        values=predicted_values(run),
        cohorts=[cohort for cohort in run.cohort_estimates.values() if cohort.audit.is_finished],
        open_audits=[audit for audit in run.audits if audit.describes(run.model) and not audit.is_finished],
        other_audits=[audit for audit in audits if audit.is_finished and not audit.describes(run.model)],
        evaluations=[item for item, keep in zip(estimates.evaluations, is_current, strict=True) if keep],
        other_evaluations=[
            item for item, keep in zip(estimates.evaluations, is_current, strict=True) if not keep
        ],
    )


def _long_recordings(run: Run, part: PartPredictions) -> LongRecordings | None:
    kinds = {name: run.model.kinds[name] for name in sorted(part.classes)}
    burdens = part.records.burdens[:, [part.classes.index(name) for name in kinds]]
    return long_recordings(
        run.dataset, part.units, kinds, part.segments, burdens, run.decided.limited_to(kinds)
    )
