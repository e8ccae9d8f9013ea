"""The search for findings that nothing here was built for."""

from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fewbeat.bench import Request, Result
from fewbeat.bench.episodes import Scorer
from fewbeat.bench.few_shot.embeddings import GLUE_METHODS, features_of, saved, scorers
from fewbeat.bench.few_shot.phrases import unforeseen_phrases
from fewbeat.bench.protocols import ptbxl_table
from fewbeat.bench.search import search_precision
from fewbeat.bench.statistics import t_interval
from fewbeat.core.arrays import Floats
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.datasets import chapman, ptbxl
from fewbeat.encoder.saved import SHIPPED_ENCODERS

DRAWS = 10
_BACKGROUND = 4000
_FEWEST_IN_CHAPMAN = 10
# Chapman's conditions that `base` was taught, as PTB-XL's 1AVB, PAC, CLBBB, CRBBB and PVC.
TAUGHT_CONDITIONS = frozenset({"1AVB", "APB", "LBBB", "RBBB", "VPB"})


class Finding(NamedTuple):
    name: str
    part: str  # "validation" or "test" in PTB-XL; "Chapman", which is for testing too
    members: pd.Index  # of the records, one for each patient
    background: pd.Index

    @property
    def groups(self) -> list[str]:
        """The means that it counts in."""
        if self.part != "Chapman":
            return [self.part]
        return [self.part, "Chapman, taught" if self.name in TAUGHT_CONDITIONS else "Chapman, untaught"]


def unforeseen(request: Request) -> Iterator[Result]:
    known = [*SHIPPED_ENCODERS, *GLUE_METHODS, *saved(request.methods)]
    methods = request.choose(known, default=("base", "glue", "glue+head"))
    for records, findings in (ptbxl_findings(), chapman_findings()):
        for method in methods:
            features = pd.DataFrame(features_of(method, records, INDEPENDENT_LEADS), records.index)
            yield from searches(
                Path(method).name, features, findings, scorers(method)[1], request.runs or DRAWS
            )
            if findings[0].part == "Chapman":
                areas = [_auroc_with_all_labels(features, finding) for finding in findings]
                yield Result(Path(method).name, "Chapman, all labels", "auroc", *t_interval(areas))


def searches(
    method: str, features: pd.DataFrame, findings: list[Finding], scorer: Scorer, draws: int
) -> Iterator[Result]:
    """Each finding, then the mean of each group, with an interval over its findings."""
    precisions: dict[str, list[float]] = defaultdict(list)
    for finding in findings:
        members = features.loc[finding.members].to_numpy()
        background = features.loc[finding.background].to_numpy()
        estimate = search_precision(members, np.zeros(len(members)), None, background, scorer, draws)
        yield Result(method, f"{finding.part}: {finding.name}", "average_precision", *estimate, runs=draws)
        for group in finding.groups:
            precisions[group].append(estimate.value)
    for group, values in precisions.items():
        yield Result(method, group, "average_precision", *t_interval(values), runs=draws)


def ptbxl_findings() -> tuple[pd.DataFrame, list[Finding]]:
    """The records that are needed, and the findings. Language and device go together, so sites must match."""
    table = ptbxl.records().sample(frac=1, random_state=0)
    records = ptbxl_table(table, [""] * len(table))
    findings = []
    for phrase, has, sites in unforeseen_phrases(table):
        members = records[has & sites].drop_duplicates("patient").index
        others = sites & ~records["patient"].isin(records["patient"][has]).to_numpy()
        part = ("validation", "test")[sha256(phrase.encode()).digest()[0] % 2]
        findings.append(Finding(phrase, part, members, records.index[others][:_BACKGROUND]))
    needed = {name for finding in findings for name in (*finding.members, *finding.background)}
    return records.loc[sorted(needed)], findings


def chapman_findings() -> tuple[pd.DataFrame, list[Finding]]:
    records = chapman.cart_values()
    has = records["Beat"].str.get_dummies(" ").drop(columns="NONE").astype(bool)
    common = has.columns[has.sum() >= _FEWEST_IN_CHAPMAN]
    return records, [Finding(name, "Chapman", has.index[has[name]], has.index[~has[name]]) for name in common]


def _auroc_with_all_labels(features: pd.DataFrame, finding: Finding) -> float:
    """What a linear probe finds in the embedding, in five folds: whether the finding is in it at all."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from sklearn.preprocessing import scale

    standard: Floats = scale(features.fillna(0).to_numpy(float))
    truth = features.index.isin(finding.members)
    return float(cross_val_score(LogisticRegression(C=0.01), standard, truth, scoring="roc_auc").mean())
