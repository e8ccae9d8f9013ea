"""Every tuned number of the heads for windows, as `fewbeat rebuild head` fits them on validation findings.

They act on standardised quantities, so all encoders share them. The heads for beats and for numbers have
their own.
"""

import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Self

from fewbeat.core.card import SHIPPED

SETTINGS_FILE = "settings.json"


@dataclass(frozen=True)
class Settings:
    # The ranking (ranking.py)
    shrinkage: float  # added to the diagonal of the folder's correlations
    pooling: float  # examples' worth of belief that a feature varies in a class as it does in the folder
    half_evidence: float  # at which a feature counts by half
    nearness: float  # the weight of nearness to the examples, beside the discriminant
    selectivity: float  # the power that confines that nearness to the strongest features
    # The score (scoring.py)
    feedback_share: float  # of the folder: if the feedback holds so many units, it counts by half
    focus: float  # the weight of a focus in which the examples stand out as far as in the embedding
    # The prior of the logistic regression (prior.py, search.py), in log-odds
    intercept: float
    per_share: float  # for the log of the share of the folder that lies nearer to them than to the rest
    slope: float  # for the score, times the log of how far the examples stand out
    most_clarity: float  # standard deviations, which that distance approaches but does not pass
    intercept_sd: float
    slope_sd: float
    detail_sd: float  # of what single features add to the score
    overlap: float  # the least that another taught class leaves of a class's odds (rivalry.py)
    # Its labels and decisions (search.py)
    yes_per_no: float  # the most that the yeses weigh together, for each no and one more
    boldness: float  # log-odds by which the threshold is lowered, until noes show where the class ends
    range_margin: float  # log-odds from the estimate to each end of the 90% range, until then
    # Without a folder to search (closed.py, nearby.py)
    importance: float  # of an example, which is the inverse of the ridge
    evening: float  # a feature is divided by this power of its variance
    most_emphasis: float  # for a feature that differs between the classes
    temperature: float  # the prior's median for the factor from scores to logits
    temperature_sd: float  # of its log
    guesses: float  # what the unlabelled units that are taken for a class weigh together, in examples
    reach: float  # how far a class extends, in standard deviations of the log distance between its examples

    def save(self, folder: Path) -> None:
        (folder / SETTINGS_FILE).write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / SETTINGS_FILE).read_text(encoding="utf-8")))


@cache
def shipped_settings() -> Settings:
    return Settings.load(SHIPPED / "head")
