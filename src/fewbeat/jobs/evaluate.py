"""Scoring a model against labels: of its own folder, or of new files."""

from pathlib import Path
from typing import Any, Unpack

from fewbeat.core.errors import FewbeatError
from fewbeat.io import ReadKeywords, ReadOptions
from fewbeat.io.folder.scan import PathLike, Paths, scan
from fewbeat.io.labels import read_labels
from fewbeat.jobs.predict import featurize_for
from fewbeat.run.estimates import read_estimates
from fewbeat.run.evaluation import Evaluation, score_model
from fewbeat.run.label_tables import label_sources
from fewbeat.run.review.reviewed import load_reviewed
from fewbeat.run.run import Run


def evaluate(
    run: Run | PathLike,
    labels: Any,
    paths: Paths = None,
    *,
    metadata: Any = None,
    as_taught: bool = False,
    **reading: Unpack[ReadKeywords],
) -> Evaluation:
    """Score a run's model on patients that it has not learned from.

    Args:
        run: What `teach` returned, or a run's folder.
        labels: True labels, in any form that `teach` takes.
        paths: New records to score. Without any, the run's own are scored.
        metadata: For new records, a table with the columns record and patient.
        as_taught: Leave out what a review has added to the run.
        **reading: For new records, the keywords of `read`, such as ``fs`` in Hz.

    Example:
        >>> import fewbeat
        >>> rhythms = ["atrial-flutter"] * 8 + ["sinus"] * 32
        >>> ecgs = {f"r{n}": fewbeat.simulate(name, seed=n).recording for n, name in enumerate(rhythms)}
        >>> run = fewbeat.teach(ecgs, {f"r{n}": "flutter" for n in range(5)})
        >>> truth = {f"r{n}": "flutter" if n < 8 else "none" for n in range(40)}
        >>> fewbeat.evaluate(run, truth)["accuracy"] > 0.9
        True
    """
    if not isinstance(run, Run):
        run = load_reviewed(Path(run), as_taught)
    elif as_taught:
        run = run.as_taught()
    run.model.require_taught()
    sources, options = label_sources(labels).values(), ReadOptions(**reading)
    if paths is None:
        if metadata is not None or options != ReadOptions():
            raise FewbeatError(
                "The metadata and the reading options are for new files. Name some, or leave them out."
            )
        return score_model(
            run, [read_labels(source, run.dataset.files, run.model.classes) for source in sources]
        )
    found = scan(paths, exclude=[*sources, metadata], options=options)
    files = {item.record: item.path for item in found.skipped} | dict(found.files)
    readers = [read_labels(source, files, run.model.classes) for source in sources]
    return score_model(run, readers, featurize_for(run.model, found, options, metadata, copies=True))


def add_to_report(folder: Path, evaluation: Evaluation) -> None:
    """Keep an evaluation with a saved run, whose report then shows it."""
    from fewbeat.report.results import update_run

    update_run(load_reviewed(folder), read_estimates(folder).with_evaluation(evaluation))
