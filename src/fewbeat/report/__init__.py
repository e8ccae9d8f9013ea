"""report.html: one offline page about a run."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fewbeat.card import read_versioned
from fewbeat.errors import FewbeatError
from fewbeat.io.output import state_file
from fewbeat.pages import colours, render
from fewbeat.paper import GRID
from fewbeat.report.checks import check_run
from fewbeat.report.examples import judge_examples
from fewbeat.report.folder_map import map_folder
from fewbeat.report.gallery import choose_gallery, draw_gallery
from fewbeat.report.inventory import take_inventory
from fewbeat.report.timelines import long_recordings
from fewbeat.review.audit import AuditResult, model_mark
from fewbeat.teaching.evaluation import Evaluation, Figure
from fewbeat.teaching.run import Run

FORMAT_VERSION = 1
REPORT_FILE, _ESTIMATES_FILE = "report.html", "estimates.json"


class _Estimates(NamedTuple):
    """Measured after teaching. They are kept beside the report, so that adding one never drops the other."""

    evaluation: Evaluation | None = None
    audits: Sequence[AuditResult] = ()


def write_report(
    run: Run, folder: Path, evaluation: Evaluation | None = None, audits: Sequence[AuditResult] | None = None
) -> None:
    """Write the report into a run's folder. What is not given is kept from the report that was there."""
    earlier = _read_estimates(folder / _ESTIMATES_FILE)
    estimates = _Estimates(evaluation or earlier.evaluation, earlier.audits if audits is None else audits)
    path = folder / REPORT_FILE
    page = _page(run, estimates, path.read_text(encoding="utf-8") if path.exists() else "")
    if estimates != earlier:
        with state_file(folder / _ESTIMATES_FILE) as draft:
            fields = {"format_version": FORMAT_VERSION, **estimates._asdict()}
            draft.write_text(json.dumps(fields, default=vars), encoding="utf-8")
    with state_file(path) as draft:
        draft.write_bytes(page)


def _page(run: Run, estimates: _Estimates, earlier_page: str) -> bytes:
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


def _read_estimates(path: Path) -> _Estimates:
    if not path.exists():
        return _Estimates()
    fields = read_versioned(path, FORMAT_VERSION)
    try:
        if evaluation := fields["evaluation"]:
            evaluation = Evaluation(
                **evaluation | {"figures": [Figure(*row) for row in evaluation["figures"]]}
            )
        return _Estimates(evaluation, [AuditResult.from_json(audit) for audit in fields["audits"]])
    except (KeyError, TypeError) as error:
        raise FewbeatError(f"{path} is damaged ({error}). Delete it, and evaluate again.") from error
