"""The folders and findings of `bench cohort`, and how their first examples are drawn."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fewbeat.bench import glue, protocols
from fewbeat.bench.few_shot.unforeseen import TAUGHT_CONDITIONS, chapman_findings
from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.datasets import chapman
from fewbeat.encoder.embed import embed_sources
from fewbeat.recipes.head.findings import clearest_quarter, validation_findings

_FEWEST_CASES = 20


@dataclass(frozen=True)
class Records:
    """Public records, each of a patient of its own."""

    paths: list[Path]

    @cached_property
    def embeddings(self) -> Floats:
        return embed_sources(self.paths, "base")

    @cached_property
    def glue_features(self) -> Floats:
        return glue.cached_features(glue.cached_strips(self.paths))


@dataclass(frozen=True)
class Finding:
    group: str
    name: str
    records: Records
    rows: Ints  # its folder, among the records
    truth: Bools  # for each of those rows

    @classmethod
    def of(cls, group: str, name: str, records: Records, in_folder: Bools, is_case: Bools) -> "Finding":
        """The folder leaves out records without a usable signal."""
        rows = np.flatnonzero(in_folder & np.isfinite(records.embeddings[:, 0]))
        return cls(group, name, records, rows, is_case[rows])

    @property
    def embeddings(self) -> Floats:
        return self.records.embeddings[self.rows]

    @cached_property
    def clear_cases(self) -> Ints:
        return clearest_quarter(self.embeddings, self.truth)

    def cases(self, picked: str) -> Ints:
        """Those from which examples are drawn."""
        return self.clear_cases if picked == "clear" else np.flatnonzero(self.truth)

    def examples(self, picked: str, count: int, draw: int) -> Ints:
        return np.random.default_rng(draw).permutation(self.cases(picked))[:count]


def findings_to_test() -> list[Finding]:
    """`base` was taught four of the rhythms and the taught conditions. The simulator makes the other rhythms,
    and most of the rare findings."""
    return [finding for finding in (*_chapman(), *_rare()) if finding.truth.sum() >= _FEWEST_CASES]


def findings_to_choose_on() -> Iterator[Finding]:
    """The validation findings of the mixed folder, as they are and thinned to a fifth."""
    paths, _, mixed = validation_findings()
    records = Records([Path(path) for path in paths[mixed[0].records]])
    for finding in mixed:
        for every in (1, 5):
            in_folder = ~finding.truth | (finding.truth.cumsum() % every == 0)
            yield Finding.of("validation", finding.name, records, in_folder, finding.truth)


def _chapman() -> Iterator[Finding]:
    table = chapman.partial_records()
    records = Records(list(table["path"]))
    for rhythm in sorted(set(table["label"])):
        is_case = (table["label"] == rhythm).to_numpy()
        yield Finding.of("rhythms", rhythm, records, np.ones(len(table), bool), is_case)
    described, conditions = chapman_findings()
    for condition in conditions:
        group = "taught conditions" if condition.name in TAUGHT_CONDITIONS else "untaught conditions"
        in_folder, is_case = table.index.isin(described.index), table.index.isin(condition.members)
        yield Finding.of(group, condition.name, records, in_folder, is_case)


def _rare() -> Iterator[Finding]:
    protocol = protocols.ptbxl_rare()
    table = pd.concat([protocol.test, protocol.background])
    records = Records(list(table["path"]))
    for name in sorted(set(protocol.test["label"])):
        is_case = (table["label"] == name).to_numpy()
        yield Finding.of("rare", name, records, is_case | (table["label"] == "none").to_numpy(), is_case)
