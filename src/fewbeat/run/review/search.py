"""Searching a run by a rule on its columns, such as `qtc_fridericia_ms > 480 and sex = F`."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.errors import FewbeatError

_SIGNS = {
    ">": np.greater,
    ">=": np.greater_equal,
    "<": np.less,
    "<=": np.less_equal,
    "=": np.equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_SPELLINGS = str.maketrans({"≥": ">=", "≤": "<=", "≠": "!=", "−": "-"})
_COMPARISON = re.compile(r"([^<>=!]+?) ?([<>]=?|==?|!=) ?([^<>=! ][^<>=]*)")
# A comma before three digits could be a decimal or a thousands mark.
_NUMBER = re.compile(r"[-+]?(?:\d+|\d*\.\d+|\d+,\d\d?)")


class Matches(NamedTuple):
    priority: Floats  # for each unit
    holds: Bools
    columns: list[str]  # those that the rule names


def is_rule(text: str) -> bool:
    return bool(re.search("[<>=]", text.translate(_SPELLINGS)))


def as_number(text: str) -> float | None:
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text.strip()) else None


def apply_rule(text: str, columns: Mapping[str, np.ndarray]) -> Matches:
    """Comparisons joined by `and` and `or`, of which `and` binds closer. The widest margin comes first.

    A column holds numbers or text, with a value for each unit.

    >>> columns = {"qrs_ms": np.array([90, 120, 80]), "sex": np.array(["M", "M", "F"])}
    >>> apply_rule("QRS_ms >= 120 or sex = f", columns).holds
    array([False,  True,  True])
    """
    words = " ".join(text.translate(_SPELLINGS).casefold().split())
    alternatives = []
    for alternative in words.split(" or "):
        comparisons = [_compare(comparison, columns) for comparison in alternative.split(" and ")]
        alternatives.append(_joined(comparisons, np.minimum, np.logical_and))
    return _joined(alternatives, np.fmax, np.logical_or)


def _joined(parts: list[Matches], join_priorities: np.ufunc, join_holds: np.ufunc) -> Matches:
    return Matches(
        priority=join_priorities.reduce([part.priority for part in parts]),
        holds=join_holds.reduce([part.holds for part in parts]),
        columns=list(dict.fromkeys(column for part in parts for column in part.columns)),
    )


def _compare(text: str, columns: Mapping[str, np.ndarray]) -> Matches:
    if not (found := _COMPARISON.fullmatch(text)):
        raise _not_a_comparison(text)
    typed, sign, operand = found.groups()
    name = _column_named(typed, columns)
    values = columns[name]
    if values.dtype.kind == "U":  # text. Dates such as 2024-05-31 compare rightly as that
        holds = _SIGNS[sign](np.char.lower(values), operand.strip("\"'")) & (values != "")
        return Matches(np.zeros(len(values)), holds, [name])
    if (bound := as_number(operand)) is None:
        raise _not_a_comparison(text)
    is_known = np.isfinite(values)
    spread = values[is_known].std() if is_known.any() else 0
    margin = (values - bound) / (spread or 1)
    return Matches(-margin if "<" in sign else margin, _SIGNS[sign](values, bound) & is_known, [name])


def _column_named(typed: str, columns: Mapping[str, np.ndarray]) -> str:
    names = {name.casefold(): name for name in columns}
    if typed in names:
        return names[typed]
    longer = sorted((name for name in names if name.startswith(typed)), key=len)
    close = [names[name] for name in longer or get_close_matches(typed, names)]
    advice = f" Did you mean {' or '.join(close[:3])}?" if close else ""
    raise FewbeatError(f"This run has no column {typed!r}.{advice}")


def _not_a_comparison(text: str) -> FewbeatError:
    return FewbeatError(
        f"{text!r} is not a comparison. Write a column, a sign and a number, such as "
        "qrs_ms >= 120, and join several with and or or."
    )
