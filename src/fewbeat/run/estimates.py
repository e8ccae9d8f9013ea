"""RUN/estimates.json: what was measured after teaching, of this model or of one before or after it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from fewbeat.core.card import read_versioned
from fewbeat.core.errors import FewbeatError
from fewbeat.io.output import replace_files
from fewbeat.run.evaluation import Evaluation, Metric
from fewbeat.run.review.audit import AuditResult, model_mark
from fewbeat.run.run import Run

FORMAT_VERSION = 2
_ESTIMATES_FILE = "estimates.json"


class Estimates(NamedTuple):
    """The latest evaluation of each model, and the latest audit of each of its classes. Oldest first."""

    evaluations: Sequence[Evaluation] = ()
    audits: Sequence[AuditResult] = ()

    def updated(self, evaluation: Evaluation | None, audits: Sequence[AuditResult] | None) -> Self:
        """A finished audit gives way only to a finished one of the same class and model."""
        evaluations = {each.model: each for each in filter(None, [*self.evaluations, evaluation])}
        kept = [audit for audit in self.audits if audit.is_finished or audits is None]
        latest = {(audit.label, audit.model, audit.is_finished): audit for audit in [*kept, *(audits or ())]}
        return type(self)(list(evaluations.values()), list(latest.values()))

    def write(self, folder: Path) -> None:
        if self.evaluations or self.audits or (folder / _ESTIMATES_FILE).exists():
            text = json.dumps({"format_version": FORMAT_VERSION, **self._asdict()}, default=vars)
            replace_files(folder, lambda draft: (draft / _ESTIMATES_FILE).write_text(text, encoding="utf-8"))


def read_estimates(folder: Path) -> Estimates:
    if not (path := folder / _ESTIMATES_FILE).exists():
        return Estimates()
    fields = read_versioned(path, FORMAT_VERSION, oldest=1)
    try:
        is_first_version = fields["format_version"] == 1  # one evaluation, of the run beside it
        stored = filter(None, [fields["evaluation"]]) if is_first_version else fields["evaluations"]
        evaluations = [
            Evaluation(**each | {"figures": [Metric(*row) for row in each["figures"]]}) for each in stored
        ]
        audits = [AuditResult.from_json(audit) for audit in fields["audits"]]
    except (KeyError, TypeError) as error:
        raise FewbeatError(f"{path} is damaged ({error}). Delete it, and evaluate again.") from error
    if is_first_version:
        with suppress(FewbeatError):
            evaluations = [replace(each, model=model_mark(Run.load(folder))) for each in evaluations]
    return Estimates(evaluations, audits)
