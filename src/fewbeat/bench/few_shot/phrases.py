"""Findings that PTB-XL's reports describe in words but that none of its statements covers."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from fewbeat.core.arrays import Bools
from fewbeat.core.metrics import f1

_FEWEST_PATIENTS, _MOST_PATIENTS = 15, 400
_SITE_SHARE, _FEWEST_RECORDS = 0.1, 4000
_SAME_F1 = 0.5
# The carts' reports run phrases together. Besides punctuation, their stock openings and hedges divide them.
_STOCK = (
    r"sinus ?(?:rhythm\w*|rytm|ar+h?yt\w+|brady\w+|tac?[hk]y\w+)|(?:tachykardes )?vorhofflimmern\S*"
    r"|lagetyp normal|(?:ueberdrehter )?linkstyp|(?:sonst |eljest )?normal\w* e[ck]g|qrs\(t\) abnorm\w*"
    r"|st & t abnorm\w*|unspezifisches abnorm\w* t|4\.46"
)
_HEDGES = (
    r"verdacht auf|möglich\w*|wahrscheinlich|nicht auszuschliessen|misstänkt|possible|consistent"
    r"|suggesting|are probably|såsom vid|bör övervägas"
)
_BREAK = re.compile(rf"[.,;:]|\s{{2,}}|\b(?:{_STOCK}|{_HEDGES})")
_SIGN = re.compile(
    r"\b(?:[pqrtu]|qs|qrs|st|pr|pq|qt|rs|rsr)\b|wave|complex|voltage|spannung|amplitud|ax[ie][sl]|typ\b"
    r"|block|atri[au]|vorhof|förmak|extrasyst|ectop|ektop|rhythm|rytm|leitung(?:s|\b)|spike|transition"
    r"|progression|repolari"
)


def unforeseen_phrases(table: pd.DataFrame) -> Iterator[tuple[str, Bools, Bools]]:
    """Each phrase, the records whose report has it, and those from the sites that write it.

    Of two phrases that coincide, the commoner is kept.
    """
    text = table["report"].str.lower().str.split().str.join(" ")
    codes = table["statements"].explode()
    known = list(pd.crosstab(codes.index, codes.to_numpy()).reindex(table.index).to_numpy(bool).T)
    for phrase in _simple_phrases(table):
        has = text.str.contains(rf"(?<!\w){re.escape(phrase)}(?!\w)").to_numpy()
        shares = table["site"][has].value_counts(normalize=True)
        sites = table["site"].isin(shares.index[shares >= _SITE_SHARE]).to_numpy()
        is_rare = _FEWEST_PATIENTS <= table["patient_id"][has].nunique() <= _MOST_PATIENTS
        if is_rare and sites.sum() >= _FEWEST_RECORDS:
            likeness = np.nanmax([f1(other[sites], has[sites]) for other in known])
            if likeness < _SAME_F1:
                known.append(has)
                yield phrase, has, sites


def _simple_phrases(table: pd.DataFrame) -> list[str]:
    """Those that name a sign and hold no other such phrase, commonest first."""
    patients = defaultdict(set)
    for report, patient in zip(table["report"].str.lower(), table["patient_id"], strict=True):
        for part in _BREAK.split(report):
            if _SIGN.search(phrase := " ".join(part.split())):
                patients[phrase].add(patient)
    common = [phrase for phrase, written_for in patients.items() if len(written_for) >= _FEWEST_PATIENTS]
    simple = [phrase for phrase in common if sum(f" {other} " in f" {phrase} " for other in common) == 1]
    return sorted(simple, key=lambda phrase: (-len(patients[phrase]), phrase))
