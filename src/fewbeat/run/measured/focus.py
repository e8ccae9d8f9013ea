"""--focus: where the user says that a finding shows, as columns that join the embedding."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import CHEST_LEADS, STANDARD_LEADS, canonical_lead
from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.io import ReadOptions
from fewbeat.io.labels import match_class
from fewbeat.run.examples import Examples
from fewbeat.run.measured.pieces import Stretch, measure_stretches, stretches_of
from fewbeat.waves.measurements import BEAT_LEADS, COLUMNS
from fewbeat.waves.measurements.regions import NO_P, PARTS, RHYTHM, region_features, region_width

EVERY_CLASS = ""
_WORDS = {word.casefold(): word for word in (*BEAT_LEADS, *PARTS, RHYTHM, *COLUMNS)}
_WHOLE_BEAT = ("P", "QRS", "ST", "T")
_CHEST_RANGE = re.compile(r"v([1-6])[-–]v?([1-6])", re.IGNORECASE)
_DEVIATES = np.linspace(-3, 3, 25)


@dataclass(frozen=True)
class Focus:
    """`asked` holds each class's name, or EVERY_CLASS, with the words of one --focus.

    Once it has met a folder, it also has the `regions` that could be measured there, and the folder's
    quantiles of their features. Each feature becomes a normal score, so that none leads by its unit or tail.
    """

    asked: Sequence[tuple[str, Sequence[str]]]
    regions: Sequence[str] = ()
    quantiles: Sequence[Sequence[float]] = ()

    @classmethod
    def parse(cls, texts: str | Sequence[str] | None, classes: Sequence[str]) -> Self | None:
        """
        >>> Focus.parse(["v1-3 st", "long qt: qtc_bazett_ms"], ["Long QT", "WPW"]).words("Long QT")
        'V1 V2 V3 ST qtc_bazett_ms'
        """
        asked = []
        for text in [texts] if isinstance(texts, str) else texts or ():
            named, _, words = text.rpartition(":")
            name = match_class(named, classes) if named.strip() else EVERY_CLASS
            if name != EVERY_CLASS and name not in classes:
                raise FewbeatError(
                    f"The focus names the class {name!r}, which has no examples that are records or "
                    f"stretches of five seconds or more. Choose from: {', '.join(classes) or 'none'}."
                )
            known = [each for word in words.replace(",", " ").split() for each in _spelled(word)]
            if not known:
                raise FewbeatError(f'The focus {text!r} says nowhere to look. Pass it as --focus "II aVF P".')
            asked.append((name, known))
        if asked and not classes:
            raise FewbeatError("A focus is for classes of records or stretches, not for beats or a number.")
        return cls(asked) if asked else None

    def words(self, name: str) -> str:
        """All that holds for a class."""
        return " ".join(dict.fromkeys(word for words in self._own(name) for word in words))

    def leads(self, name: str) -> list[str]:
        return [word for word in self.words(name).split() if word in STANDARD_LEADS]

    def mask(self, classes: Sequence[str]) -> Bools:
        """(classes, features): which each class attends to."""
        own = [{region for words in self._own(name) for region in _regions(words)} for name in classes]
        attends = np.array([[region in each for region in self.regions] for each in own])
        return attends.repeat(list(map(region_width, self.regions)), axis=1)

    def fit(self, folder: EmbeddedFolder, options: ReadOptions) -> tuple[Self, EmbeddedFolder]:
        """This focus scaled to the folder that it is taught on, and that folder with its columns."""
        if self.regions:
            return self, folder if folder.focus.size else self.applied(folder, options)
        regions = list(dict.fromkeys(region for _, words in self.asked for region in _regions(words)))
        widths = list(map(region_width, regions))
        features = _of_pieces(folder, regions, options)
        shown = np.logical_or.reduceat(np.isfinite(features).any(axis=0), np.cumsum([0, *widths[:-1]]))
        regions = [region for region, is_shown in zip(regions, shown, strict=True) if is_shown]
        measured = {word for region in regions if region != NO_P for word in region.split()}
        if missing := [word for _, words in self.asked for word in words if word not in measured]:
            raise FewbeatError(
                f"The focus names {missing[0]}, which could be measured in none of these records. "
                "Leave it out, or see with fewbeat measure what they show."
            )
        features, shares = features[:, shown.repeat(widths)], list(map(NormalDist().cdf, _DEVIATES))
        known = (column[np.isfinite(column)] for column in features.T)
        quantiles = [np.quantile(column if len(column) else [0.0], shares).tolist() for column in known]
        fitted = replace(self, regions=regions, quantiles=quantiles)
        return fitted, replace(folder, focus=fitted._normal_scores(features))

    def applied(
        self, folder: EmbeddedFolder, options: ReadOptions, cluster: str | None = None
    ) -> EmbeddedFolder:
        return replace(folder, focus=self._normal_scores(_of_pieces(folder, self.regions, options, cluster)))

    def joined(self, examples: Examples, folder: EmbeddedFolder, options: ReadOptions) -> Examples:
        """The examples with its columns: those of the folder's piece if they are one, or else measured."""
        scores, others = np.zeros((len(examples.items), len(self.quantiles)), np.float32), {}
        for place, (row, start_s, end_s, _) in enumerate(examples.items):
            same = (folder.spans[folder.pieces(row)] == (start_s, end_s)).all(axis=1)
            if same.any():
                scores[place] = folder.focus[folder.pieces(row)][same.argmax()]
            else:
                others[place] = (row, start_s, end_s)
        if others:
            features = _of_stretches(folder, list(others.values()), self.regions, options)
            scores[list(others)] = self._normal_scores(features)
        return replace(examples, embeddings=np.c_[examples.embeddings, scores])

    def _own(self, name: str) -> list[Sequence[str]]:
        return [words for owner, words in self.asked if owner in (EVERY_CLASS, name)]

    def _normal_scores(self, features: Floats) -> Floats:
        scores = np.empty(features.shape, np.float32)
        for place, (values, own) in enumerate(zip(features.T, np.array(self.quantiles), strict=True)):
            # From both ends, so that a value that many records share falls in the middle of them.
            scores[:, place] = (
                np.interp(values, own, _DEVIATES) - np.interp(-values, -own[::-1], _DEVIATES)
            ) / 2
        return scores


def _spelled(word: str) -> list[str]:
    if span := _CHEST_RANGE.fullmatch(word):
        first, last = sorted(map(int, span.groups()))
        return list(CHEST_LEADS[first - 1 : last])
    if known := _WORDS.get(word.casefold()) or _WORDS.get(canonical_lead(word).casefold()):
        return [known]
    near = [key for key in _WORDS if key.startswith(word.casefold())] or difflib.get_close_matches(
        word.casefold(), _WORDS
    )
    hint = f" Did you mean {' or '.join(_WORDS[key] for key in near[:2])}?" if near else ""
    raise FewbeatError(
        f"The focus has the unknown word {word!r}.{hint} Use leads (II, V4), parts of the beat "
        f"({', '.join(PARTS)}), {RHYTHM}, or columns of fewbeat measure."
    )


def _regions(words: Sequence[str]) -> list[str]:
    """Each part named, in each lead named. Parts alone mean every lead, and leads alone the whole beat."""
    leads, parts = ([word for word in words if word in kind] for kind in (BEAT_LEADS, PARTS))
    regions = [word for word in words if word not in leads + parts]
    if leads or parts:
        regions += [f"{lead} {part}" for part in parts or _WHOLE_BEAT for lead in leads or BEAT_LEADS]
    rests_on_p = any(word in ("P", "PR", RHYTHM) or word.startswith(("p_", "pr_")) for word in words)
    return [*regions, NO_P] if rests_on_p else regions


def _of_pieces(
    folder: EmbeddedFolder, regions: Sequence[str], options: ReadOptions, cluster: str | None = None
) -> Floats:
    usable = _of_stretches(
        folder, stretches_of(folder, np.flatnonzero(folder.usable)), regions, options, cluster
    )
    features = np.full((len(folder.spans), usable.shape[1]), np.nan, np.float32)
    features[folder.usable] = usable
    return features


def _of_stretches(
    folder: EmbeddedFolder,
    stretches: Sequence[Stretch],
    regions: Sequence[str],
    options: ReadOptions,
    cluster: str | None = None,
) -> Floats:
    features = np.full((len(stretches), sum(map(region_width, regions))), np.nan, np.float32)
    for place, found in measure_stretches(folder, stretches, options, cluster):
        features[place] = region_features(found, regions)
    return features
