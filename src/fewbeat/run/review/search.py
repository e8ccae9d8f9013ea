"""Searching an explored folder by a statement, or by a rule such as `qtc_fridericia_ms > 480`."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.errors import FewbeatError

_SIGNS = {">": np.greater, ">=": np.greater_equal, "<": np.less, "<=": np.less_equal, "=": np.equal}
_SPELLINGS = str.maketrans({"≥": ">=", "≤": "<=", "−": "-"})
# A comma before three digits could be a decimal or a thousands mark.
_COMPARISON = re.compile(r"(\S+?) ?([<>]=?|==?) ?([-+]?(?:\d+|\d*\.\d+|\d+,\d\d?))")


class Matches(NamedTuple):
    priority: Floats  # for each piece
    holds: Bools
    columns: list[str]  # those that the rule names


def is_rule(text: str) -> bool:
    return bool(re.search("[<>=]", text.translate(_SPELLINGS)))


def apply_rule(text: str, columns: Mapping[str, Floats]) -> Matches:
    """Comparisons joined by `and` and `or`, of which `and` binds closer. The widest margin comes first.

    >>> apply_rule("QRS_ms >= 120", {"qrs_ms": np.r_[90, 120]}).holds
    array([False,  True])
    """
    words = " ".join(text.translate(_SPELLINGS).casefold().split())
    choices = [[_compare(own, columns) for own in choice.split(" and ")] for choice in words.split(" or ")]
    return Matches(
        np.fmax.reduce([np.min([own.priority for own in choice], axis=0) for choice in choices]),
        np.any([np.all([own.holds for own in choice], axis=0) for choice in choices], axis=0),
        list(dict.fromkeys(own.columns[0] for choice in choices for own in choice)),
    )


def _compare(text: str, columns: Mapping[str, Floats]) -> Matches:
    if not (found := _COMPARISON.fullmatch(text)):
        raise FewbeatError(
            f"{text!r} is not a comparison. Write a column, a sign and a number, such as "
            "qrs_ms >= 120, and join several with and or or."
        )
    names, (typed, sign, number) = {name.casefold(): name for name in columns}, found.groups()
    if typed not in names:
        close = sorted((name for name in names if name.startswith(typed)), key=len) or get_close_matches(
            typed, names
        )
        advice = f"Did you mean {' or '.join(names[own] for own in close[:3])}?" if close else ""
        raise FewbeatError(f"findings.csv has no column {typed!r}. {advice}".strip())
    values, bound = columns[names[typed]], float(number.replace(",", "."))
    known = values[np.isfinite(values)]
    margin = (values - bound) / ((known.std() if len(known) else 0) or 1)
    holds = _SIGNS[sign.replace("==", "=")](values, bound)
    return Matches(-margin if "<" in sign else margin, holds, [names[typed]])
