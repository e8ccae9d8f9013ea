"""Public records as a head sees them, with the columns of several foci."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from fewbeat.core.arrays import Floats, Ints
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.interface import Features
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import Scan
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.featurize import Needs, featurize
from fewbeat.pipeline.focus import Focus, FocusScale

_ATRIAL_WORDS = {"P", "PR", "p_ms", "pr_ms", "rhythm"}


@dataclass(frozen=True)
class Measured:
    """Some records, with the columns of several foci."""

    dataset: Dataset
    columns: dict[str, Floats]  # by the words of a focus: (units, columns)

    @classmethod
    def of(cls, paths: "pd.Series[str]", foci: set[str]) -> Self:
        every = Focus([(words, words.split()) for words in sorted(foci)])
        files = {str(name): Path(path) for name, path in paths.items()}
        needs = Needs(windows=True, regions=every.regions)
        dataset = featurize(Scan(files, []), needs, SavedEncoder.open("base"), ReadOptions())
        regions = dataset.require_windows().regions
        scale = FocusScale.fit(every, regions)
        scores = scale.scores(np.hstack([regions[region] for region in scale.regions]))
        return cls(dataset, {words: scores[:, every.attends([words], scale.regions)[0]] for words in foci})

    def units(self, records: pd.Index) -> Ints:
        return self.dataset.units.first[[self.dataset.row_of[str(name)] for name in records]]

    def usable_units(self, records: pd.Index) -> Ints:
        units = self.units(records)
        usable: Ints = units[self.dataset.units.usable[units]]
        return usable

    def features(self, units: Ints, words: str) -> Features:
        """No words mean no focus."""
        embedding = self.dataset.units.embeddings[units].astype(np.float32)
        return Features(embedding, self.columns[words][units]) if words else Features.plain(embedding)


def wrong_focus(right: str) -> str:
    """One that looks at the other chambers."""
    return "V5 V6 ST" if _ATRIAL_WORDS & set(right.split()) else "II V1 P"
