"""RUN/estimates.json: evaluations against labels, of this model or of one before it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from fewbeat.core.card import read_versioned
from fewbeat.core.errors import FewbeatError
from fewbeat.run.audit import AuditResult
from fewbeat.run.evaluation import Evaluation
from fewbeat.run.figures import Metric
from fewbeat.run.run import Run

FORMAT_VERSION = 3
_ESTIMATES_FILE = "estimates.json"


class Estimates(NamedTuple):
    evaluations: Sequence[Evaluation] = ()  # the latest of each model on each kind of data, oldest first
    audits: Sequence[AuditResult] = ()  # those that earlier releases stored here

    def with_evaluation(self, evaluation: Evaluation) -> Self:
        latest = {(item.model, item.of_new_files): item for item in [*self.evaluations, evaluation]}
        return self._replace(evaluations=list(latest.values()))

    def write(self, folder: Path) -> None:
        if self.evaluations or self.audits:
            fields = {"format_version": FORMAT_VERSION, **self._asdict()}
            (folder / _ESTIMATES_FILE).write_text(json.dumps(fields, default=vars), encoding="utf-8")


def read_estimates(folder: Path) -> Estimates:
    path = folder / _ESTIMATES_FILE
    if not path.exists():
        return Estimates()
    fields = read_versioned(path, FORMAT_VERSION, oldest=1)
    try:
        is_first_version = fields["format_version"] == 1  # one evaluation, of the run beside it
        stored = filter(None, [fields["evaluation"]]) if is_first_version else fields["evaluations"]
        evaluations = [
            Evaluation(**item | {"figures": [Metric(*row) for row in item["figures"]]}) for item in stored
        ]
        audits = [AuditResult.from_json(audit) for audit in fields["audits"]]
    except (KeyError, TypeError) as error:
        raise FewbeatError(f"{path} is damaged ({error}). Delete it, and evaluate again.") from error
    if is_first_version:
        evaluations = [replace(item, model=Run.load(folder).taught.model.identity) for item in evaluations]
    return Estimates(evaluations, audits)
