"""Lead names and the algebra of the limb leads."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fewbeat.core.arrays import Floats

# Each limb lead as a combination of I and II (Einthoven, Goldberger).
LIMB_LEADS = {
    "I": (1.0, 0.0),
    "II": (0.0, 1.0),
    "III": (-1.0, 1.0),
    "aVR": (-0.5, -0.5),
    "aVL": (1.0, -0.5),
    "aVF": (-0.5, 1.0),
}
CHEST_LEADS = ("V1", "V2", "V3", "V4", "V5", "V6")
STANDARD_LEADS = (*LIMB_LEADS, *CHEST_LEADS)
INDEPENDENT_LEADS = ("I", "II", *CHEST_LEADS)

# Holters record "modified" limb leads (MLII). French and Spanish carts write DI, DII and DIII.
_BY_SPELLING = {name.upper(): name for name in STANDARD_LEADS} | {
    prefix + name: name for prefix in ("ML", "D") for name in ("I", "II", "III")
}
_LEAD_WORD = r"(?:MDC|E[CK]G|LEAD|ABLEITUNG|D[EÉ]RIVA[CTZ]I[OÓ]NE?|AFLEIDING|导联|誘導|\(EINTHOVEN\))"
_DECORATION = re.compile(rf"^(?:{_LEAD_WORD}[\s_:.,-]*)+|(?:[\s_-]*{_LEAD_WORD})+$")


@lru_cache(maxsize=1024)
def canonical_lead(name: str) -> str:
    """The standard spelling of a lead's name, or the name itself if it is not a standard lead.

    >>> [canonical_lead(name) for name in ("Lead I", "ECG avr", "MLII", "ECG 1", "-aVR")]
    ['I', 'aVR', 'II', 'ECG 1', '-aVR']
    """
    name = " ".join(unicodedata.normalize("NFKC", name).split())
    if name.upper() in ("ECG", "EKG"):
        return "ECG"
    if re.search(r"(?:^|[\s_])-[a-z]", name, re.IGNORECASE):  # an inverted lead, such as Cabrera's -aVR
        return name
    return _BY_SPELLING.get(re.sub(r"[\s_]", "", _DECORATION.sub("", name.upper())), name)


def unique_leads(names: Sequence[str]) -> list[str]:
    """Canonical names. A repeated name is numbered, as in "II #2", and is then of unknown position."""
    unique: list[str] = []
    for name in map(canonical_lead, names):
        candidate, number = name, 1
        while candidate in unique:
            number += 1
            candidate = f"{name} #{number}"
        unique.append(candidate)
    return unique


def unnamed_leads(count: int) -> list[str]:
    return ["ECG"] if count == 1 else [f"ECG{number + 1}" for number in range(count)]


def split_leads(leads: str | Sequence[str]) -> tuple[str, ...]:
    """Lead names from a sequence or from text such as "I, II"."""
    names = re.split(r"[,;]", leads) if isinstance(leads, str) else map(str, leads)
    return tuple(name.strip() for name in names if name.strip())


def complete_limb_leads(signal: Floats, leads: Sequence[str]) -> tuple[Floats, tuple[str, ...]]:
    """Append the limb leads that are missing, where two are present to derive them from."""
    rows, missing, mix = _derivation(tuple(leads))
    if not missing:
        return signal, tuple(leads)
    return np.concatenate([signal, mix.astype(signal.dtype) @ signal[rows]]), (*leads, *missing)


@lru_cache(maxsize=256)
def _derivation(leads: tuple[str, ...]) -> tuple[list[int], list[str], Floats]:
    """The rows of two limb leads, the limb leads that are to be made from them, and the weights."""
    known = [name for name in LIMB_LEADS if name in leads][:2]
    missing = [name for name in LIMB_LEADS if name not in leads]
    if len(known) < 2 or not missing:
        return [], [], np.empty(0)
    wanted, given = ([LIMB_LEADS[name] for name in names] for names in (missing, known))
    return [leads.index(name) for name in known], missing, np.array(wanted) @ np.linalg.inv(given)
