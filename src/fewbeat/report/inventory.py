"""What was read, and in what state."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.records import RecordInfo


@lru_cache(maxsize=256)
def _lead_set(joined: str) -> str:
    leads = joined.split(",")
    standard = [name for name in STANDARD_LEADS if name in leads]
    text = ", ".join([*standard, *sorted(set(leads) - set(standard))])
    text = text.replace(", ".join(STANDARD_LEADS), "the standard 12")
    return text.replace("V1, V2, V3, V4, V5, V6", "V1–V6")


TRAITS: dict[str, Callable[[RecordInfo], str]] = {
    "format": lambda info: info.format,
    "sampling rate": lambda info: f"{round(info.fs)} Hz",
    "lead set": lambda info: _lead_set(info.leads),
}


class Kind(NamedTuple):
    """Records with one format, rate and lead set."""

    traits: tuple[str, ...]
    records: int
    shortest_s: float
    longest_s: float


@dataclass(frozen=True)
class Inventory:
    kinds: list[Kind]  # commonest first
    problems: dict[str, list[RecordInfo]]  # quality flag: records, commonest first
    flagged: int
    unusable: int
    patients: int
    skipped_paths: dict[str, Path]
    left_out: dict[str, list[str]]  # what else their files hold: records, commonest first


def take_inventory(dataset: Dataset) -> Inventory:
    durations, problems = defaultdict(list), defaultdict(list)
    flagged = [info for info in dataset.records if info.quality != "ok"]
    for info in dataset.records:
        durations[tuple(describe(info) for describe in TRAITS.values())].append(info.duration_s)
    left_out = defaultdict(list)
    for info in dataset.records:
        if info.left_out:
            left_out[info.left_out].append(info.record)
    for info in flagged:
        for flag in info.quality.split("; "):
            problems[re.split(r":| \(", flag)[0]].append(info)
    kinds = [Kind(traits, len(seconds), min(seconds), max(seconds)) for traits, seconds in durations.items()]
    return Inventory(
        kinds=sorted(kinds, key=lambda kind: -kind.records),
        problems=dict(sorted(problems.items(), key=lambda item: -len(item[1]))),
        flagged=len(flagged),
        unusable=int((~dataset.units.has_signal).sum()),
        patients=len(np.unique(dataset.patients)),
        skipped_paths={item.record: item.path for item in dataset.skipped},
        left_out=dict(sorted(left_out.items(), key=lambda item: -len(item[1]))),
    )
