"""The MIT-BIH Malignant Ventricular Ectopy Database: Holter excerpts with rhythms marked, but no beats."""

import wfdb

from fewbeat.core.folders import dataset_folder
from fewbeat.datasets.mitdb import Rhythm, WithRhythms, read_rhythms
from fewbeat.io import read

CREDIT = "ODC-By 1.0; Greenwald 1986"
RATE_HZ = 250
VENTRICULAR = ("VT", "VFL", "VF")  # tachycardia, flutter and fibrillation
ORGANISED = ("N", "AFIB", "BI", "NOD", "PM", "SBR")  # these may hold single ventricular beats
_SYNONYMS = {"VFIB": "VF", "NSR": "N"}
# Model-labelled from plots of the training records. "VT" often stays on through the fibrillation that
# follows it, and marks run on into shocks, chest compressions and noise: those stretches get no name.
_CORRECTIONS = {
    "420": [("", 1438, 1446), ("", 1680, 1726)],
    "423": [("VF", 898, 1350), ("", 1350, 1354)],
    "424": [("", 1528, 1534)],
    "426": [("", 1150, 1166), ("", 1428, 1441), ("", 1770, 1777), ("", 1792, 1872), ("", 1925, 1935)],
    "427": [("", 648, 654), ("VF", 654, 1300), ("", 1300, 1533)],
    "602": [("VFL", 1247, 1420), ("", 1420, 1634)],
    "607": [("VF", 1582, 1690), ("", 1690, 1700)],
    "612": [("", 1707, 1760), ("VF", 1760, 2100), ("", 1955, 1975)],
}


def load(record: str) -> WithRhythms:
    """Two leads of unknown position. A test record's marks are as published."""
    header = dataset_folder("vfdb") / f"{record}.hea"
    recording, marks = read(header), wfdb.read_annotations(header.with_suffix(".atr"))
    rhythms = [
        rhythm._replace(name=_SYNONYMS.get(rhythm.name, rhythm.name))
        for rhythm in read_rhythms(marks, recording)
    ]
    for name, start_s, end_s in _CORRECTIONS.get(record, []):
        before = [
            rhythm._replace(end_s=min(rhythm.end_s, start_s))
            for rhythm in rhythms
            if rhythm.start_s < start_s
        ]
        after = [
            rhythm._replace(start_s=max(rhythm.start_s, end_s)) for rhythm in rhythms if rhythm.end_s > end_s
        ]
        rhythms = [*before, Rhythm(name, start_s, end_s), *after]
    return WithRhythms(
        recording, [rhythm for rhythm in rhythms if rhythm.name and rhythm.end_s - rhythm.start_s >= 1]
    )
