"""--focus: where the user says that a finding shows, as measured columns beside the embedding."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import CHEST_LEADS, STANDARD_LEADS, canonical_lead
from fewbeat.io.labels import match_class
from fewbeat.waves.measurements import BEAT_LEADS, COLUMNS
from fewbeat.waves.measurements.regions import NO_P, PARTS, RHYTHM, region_width

EVERY_CLASS = ""
_WORDS = {word.casefold(): word for word in (*BEAT_LEADS, *PARTS, RHYTHM, *COLUMNS)}
_WHOLE_BEAT = ("P", "QRS", "ST", "T")
_CHEST_RANGE = re.compile(r"v([1-6])[-–]v?([1-6])", re.IGNORECASE)
_DEVIATES = np.linspace(-3, 3, 25)


@dataclass(frozen=True)
class Focus:
    """`asked` holds each class's name, or EVERY_CLASS, with the words of one --focus. It may be empty."""

    asked: Sequence[tuple[str, Sequence[str]]] = ()

    @classmethod
    def parse(cls, texts: str | Sequence[str] | None, classes: Sequence[str]) -> Self:
        """
        >>> Focus.parse(["v1-3 st", "long qt: qtc_bazett_ms"], ["Long QT", "WPW"]).words("Long QT")
        'V1 V2 V3 ST qtc_bazett_ms'
        """
        texts = [texts] if isinstance(texts, str) else texts or ()
        asked = tuple(_parse_one(text, classes) for text in texts)
        if asked and not classes:
            raise FewbeatError("A focus is for classes of records or stretches, not for beats or a number.")
        return cls(asked)

    @property
    def regions(self) -> list[str]:
        """All that must be measured for it."""
        return sorted({region for _, words in self.asked for region in _regions(words)})

    def words(self, name: str) -> str:
        """All that holds for a class."""
        return " ".join(dict.fromkeys(word for words in self._of_class(name) for word in words))

    def leads(self, name: str) -> list[str]:
        return [word for word in self.words(name).split() if word in STANDARD_LEADS]

    def renamed(self, old: str, new: str) -> "Focus":
        return Focus(tuple((new if name == old else name, words) for name, words in self.asked))

    def limited_to(self, classes: Sequence[str]) -> "Focus":
        return Focus(tuple((name, words) for name, words in self.asked if name in (EVERY_CLASS, *classes)))

    def attends(self, classes: Sequence[str], regions: Sequence[str]) -> Bools:
        """(classes, columns of `regions`): which each class attends to."""
        rows = []
        for name in classes:
            wanted = {region for words in self._of_class(name) for region in _regions(words)}
            rows.append([region in wanted for region in regions])
        return np.array(rows, bool).repeat([region_width(region) for region in regions], axis=1)

    def _of_class(self, name: str) -> list[Sequence[str]]:
        return [words for owner, words in self.asked if owner in (EVERY_CLASS, name)]


@dataclass(frozen=True)
class FocusScale:
    """The regions that could be measured in the folder, and the folder's quantiles of each of their columns.

    Each column becomes a normal score, so that none leads by its unit or its tail.
    """

    regions: Sequence[str] = ()
    quantiles: Sequence[Sequence[float]] = ()

    @classmethod
    def fit(cls, focus: Focus, measured: Mapping[str, Floats]) -> Self:
        regions = [region for region in focus.regions if np.isfinite(measured[region]).any()]
        shown = {word for region in regions if region != NO_P for word in region.split()}
        if missing := [word for _, words in focus.asked for word in words if word not in shown]:
            raise FewbeatError(
                f"The focus names {missing[0]}, which could be measured in none of these records. "
                "Leave it out, or see with fewbeat measure what they show."
            )
        shares = [NormalDist().cdf(deviate) for deviate in _DEVIATES]
        quantiles = []
        for region in regions:
            for column in measured[region].T:
                known = column[np.isfinite(column)]
                quantiles.append(np.quantile(known if len(known) else [0.0], shares).tolist())
        return cls(regions, quantiles)

    def scores(self, values: Floats) -> Floats:
        """(units, columns) from the regions' values side by side."""
        scores = np.empty(values.shape, np.float32)
        for place, quantiles in enumerate(np.array(self.quantiles)):
            # From both ends, so that a value that many records share falls in the middle of them.
            from_below = np.interp(values[:, place], quantiles, _DEVIATES)
            from_above = -np.interp(-values[:, place], -quantiles[::-1], _DEVIATES)
            scores[:, place] = (from_below + from_above) / 2
        return scores

    def values(self, scores: Floats) -> dict[str, Floats]:
        """Each region's values that have these scores: the inverse of `scores`."""
        columns = [
            np.interp(column, _DEVIATES, quantiles)
            for column, quantiles in zip(scores.T, self.quantiles, strict=True)
        ]
        ends = np.cumsum([region_width(region) for region in self.regions])
        return dict(zip(self.regions, np.split(np.transpose(columns), ends[:-1], axis=1), strict=True))


def _parse_one(text: str, classes: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    named, _, typed = text.rpartition(":")
    name = match_class(named, classes) if named.strip() else EVERY_CLASS
    if name != EVERY_CLASS and name not in classes:
        raise FewbeatError(
            f"The focus names the class {name!r}, which has no examples that are records or "
            f"stretches of five seconds or more. Choose from: {', '.join(classes) or 'none'}."
        )
    words = tuple(word for spelling in typed.replace(",", " ").split() for word in _spelled(spelling))
    if not words:
        raise FewbeatError(f'The focus {text!r} says nowhere to look. Pass it as --focus "II aVF P".')
    return name, words


def _spelled(word: str) -> list[str]:
    if span := _CHEST_RANGE.fullmatch(word):
        first, last = sorted(map(int, span.groups()))
        return list(CHEST_LEADS[first - 1 : last])
    folded = word.casefold()
    if known := _WORDS.get(folded) or _WORDS.get(canonical_lead(word).casefold()):
        return [known]
    near = [key for key in _WORDS if key.startswith(folded)] or difflib.get_close_matches(folded, _WORDS)
    hint = f" Did you mean {' or '.join(_WORDS[key] for key in near[:2])}?" if near else ""
    raise FewbeatError(
        f"The focus has the unknown word {word!r}.{hint} Use leads (II, V4), parts of the beat "
        f"({', '.join(PARTS)}), {RHYTHM}, or columns of fewbeat measure."
    )


def _regions(words: Sequence[str]) -> list[str]:
    """Each part named, in each lead named. Parts alone mean every lead, and leads alone the whole beat."""
    leads = [word for word in words if word in BEAT_LEADS]
    parts = [word for word in words if word in PARTS]
    regions = [word for word in words if word not in leads + parts]
    if leads or parts:
        regions += [f"{lead} {part}" for part in parts or _WHOLE_BEAT for lead in leads or BEAT_LEADS]
    rests_on_p = any(word in ("P", "PR", RHYTHM) or word.startswith(("p_", "pr_")) for word in words)
    return [*regions, NO_P] if rests_on_p else regions
