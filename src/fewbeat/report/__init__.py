"""report.html: one offline page about a run."""

import json
from collections.abc import Sequence
from pathlib import Path

from fewbeat.io.output import state_file
from fewbeat.paper import GRID
from fewbeat.report.checks import check_run
from fewbeat.report.examples import judge_examples
from fewbeat.report.folder_map import map_folder
from fewbeat.report.gallery import choose_gallery, draw_gallery
from fewbeat.report.inventory import take_inventory
from fewbeat.report.pages import colours, render
from fewbeat.report.timelines import long_recordings
from fewbeat.run.estimates import FORMAT_VERSION, Estimates, read_estimates
from fewbeat.run.evaluation import Evaluation
from fewbeat.run.review.audit import AuditResult, model_mark
from fewbeat.run.run import Run

REPORT_FILE, _ESTIMATES_FILE = "report.html", "estimates.json"


def write_report(
    run: Run, folder: Path, evaluation: Evaluation | None = None, audits: Sequence[AuditResult] | None = None
) -> None:
    """Write the report into a run's folder. What is not given is kept from the report that was there."""
    earlier = read_estimates(folder / _ESTIMATES_FILE)
    estimates = Estimates(evaluation or earlier.evaluation, earlier.audits if audits is None else audits)
    path = folder / REPORT_FILE
    page = _page(run, estimates, path.read_text(encoding="utf-8") if path.exists() else "")
    if estimates != earlier:
        with state_file(folder / _ESTIMATES_FILE) as draft:
            fields = {"format_version": FORMAT_VERSION, **estimates._asdict()}
            draft.write_text(json.dumps(fields, default=vars), encoding="utf-8")
    with state_file(path) as draft:
        draft.write_bytes(page)


def _page(run: Run, estimates: Estimates, earlier_page: str) -> bytes:
    judged = judge_examples(run)
    gallery = choose_gallery(run, judged.doubts)
    return render(
        "report/report.html",
        run=run,
        grid=GRID,
        colours=colours(run.model.classes),
        inventory=take_inventory(run),
        judged=judged,
        checks=check_run(run),
        gallery=gallery,
        drawings=draw_gallery(run, gallery, earlier_page),
        map=map_folder(run),
        long=long_recordings(run),
        evaluation=estimates.evaluation,
        audits=[audit for audit in estimates.audits if audit.figures],
        model_mark=model_mark(run),
    )
