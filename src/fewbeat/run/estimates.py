"""RUN/estimates.json: what was measured after teaching."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fewbeat.core.card import read_versioned
from fewbeat.core.errors import FewbeatError
from fewbeat.run.evaluation import Evaluation, Metric
from fewbeat.run.review.audit import AuditResult

FORMAT_VERSION = 1


class Estimates(NamedTuple):
    """Measured after teaching. They are kept beside the report, so that adding one never drops the other."""

    evaluation: Evaluation | None = None
    audits: Sequence[AuditResult] = ()


def read_estimates(path: Path) -> Estimates:
    if not path.exists():
        return Estimates()
    fields = read_versioned(path, FORMAT_VERSION)
    try:
        if evaluation := fields["evaluation"]:
            evaluation = Evaluation(
                **evaluation | {"figures": [Metric(*row) for row in evaluation["figures"]]}
            )
        return Estimates(evaluation, [AuditResult.from_json(audit) for audit in fields["audits"]])
    except (KeyError, TypeError) as error:
        raise FewbeatError(f"{path} is damaged ({error}). Delete it, and evaluate again.") from error
