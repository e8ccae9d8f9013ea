"""The report of a folder that was explored with no labels."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.heads.readout import LIKELY
from fewbeat.heads.statements import STATEMENTS
from fewbeat.report.drawings import Card, draw_cards, piece_card
from fewbeat.report.folder_map import map_folder
from fewbeat.report.histograms import histogram
from fewbeat.report.layout import write_page
from fewbeat.report.pages import colours, number, percent
from fewbeat.report.timelines import LongRecordings, long_recordings
from fewbeat.run.findings import Exploration

_MOST_DRAWN_FINDINGS, _STRIPS, _ODDEST = 24, 2, 8
_ORDINARY = ("NORM", "SR")
_TELLING = 0.2  # by which a statement must be commoner in a group than outside it, to describe it
_CAPTION = {"heart_rate_bpm": "{} bpm", "pr_ms": "PR {}", "qrs_ms": "QRS {}", "qtc_fridericia_ms": "QTcF {}"}
_SPREADS = {
    "heart_rate_bpm": "Heart rate, bpm",
    "pr_ms": "PR, ms",
    "qrs_ms": "QRS, ms",
    "qt_ms": "QT, ms",
    "qtc_fridericia_ms": "QTc (Fridericia), ms",
    "p_axis_deg": "P axis, °",
    "qrs_axis_deg": "QRS axis, °",
    "t_axis_deg": "T axis, °",
    "sokolow_lyon_mv": "Sokolow-Lyon, mV",
    "limb_voltage_mv": "Largest limb QRS, mV",
    "sdnn_ms": "SDNN, ms",
    "rmssd_ms": "RMSSD, ms",
}
_LONG_SPREADS = {
    "s_burden_percent": "S beats, %",
    "v_burden_percent": "V beats, %",
    "longest_pause_s": "Longest pause, s",
}


class Finding(NamedTuple):
    code: str
    likely: int  # records
    judged: int  # records whose leads can show it
    cards: list[Card]


class Group(NamedTuple):
    name: str
    records: int
    pieces: int
    description: str
    card: Card


def write_exploration_report(exploration: Exploration, folder: Path) -> None:
    run, measurements = exploration.run, exploration.measurements
    findings, groups, oddest = _findings(exploration), list(_groups(exploration)), _oddest(exploration)
    cards = zip_longest(*(finding.cards for finding in findings), oddest, *([group.card] for group in groups))
    titles = _SPREADS | (_LONG_SPREADS if len(run.folder.long_rows) else {})
    long = _long_recordings(exploration)
    is_given = map(np.any, np.isfinite(exploration.probabilities).T)
    write_page(
        "report/exploration.html",
        run,
        folder,
        statements=STATEMENTS,
        not_given=[code for code, given in zip(STATEMENTS, is_given, strict=True) if not given],
        colours=colours([each.label for each in long.burdens] if long else [])
        | colours([group.name for group in groups]),
        findings=findings,
        spreads={title: found for name, title in titles.items() if (found := histogram(measurements[name]))},
        groups=groups,
        oddest=oddest,
        drawings=draw_cards(run, filter(None, chain(*cards))),
        map=map_folder(run, np.char.mod("Group %g", exploration.groups)),
        longs=[long] if long else [],
        judged=None,
    )


def _long_recordings(exploration: Exploration) -> LongRecordings | None:
    folder = exploration.run.folder
    codes = [code for code, _ in Counter(each.label for each in exploration.segments).most_common()]
    shares = np.zeros((len(folder.records), len(codes)))
    for (row, code), track in exploration.tracks.items():
        if code in codes:
            shares[row, codes.index(code)] = track.burden
    segments = [each._replace(label=STATEMENTS[each.label].words) for each in exploration.segments]
    return long_recordings(folder, {STATEMENTS[code].words: 0 for code in codes}, segments, shares)


def _findings(exploration: Exploration) -> list[Finding]:
    """The commonest are drawn, and then the surest, since a rare finding may be the one that matters."""
    columns = {code: list(STATEMENTS).index(code) for code in exploration.likely}
    notable = [code for code in columns if code not in _ORDINARY] or list(columns)
    common, rest = notable[: _MOST_DRAWN_FINDINGS // 2], notable[_MOST_DRAWN_FINDINGS // 2 :]
    rest.sort(key=lambda code: -np.nanmax(exploration.probabilities[:, columns[code]]))
    drawn, owner, findings = [*common, *rest][:_MOST_DRAWN_FINDINGS], exploration.run.folder.owner, []
    for code, column in columns.items():
        of_record, of_piece = exploration.probabilities[:, column], exploration.piece_probabilities[:, column]
        pieces = _best(
            exploration, np.where(of_record[owner] >= LIKELY, of_piece, np.nan), _STRIPS * (code in drawn)
        )
        cards = [_card(exploration, piece, f"probability {percent(of_piece[piece])}") for piece in pieces]
        findings.append(Finding(code, exploration.likely[code], int(np.isfinite(of_record).sum()), cards))
    return findings


def _groups(exploration: Exploration) -> Iterator[Group]:
    folder, groups = exploration.run.folder, exploration.groups
    if (count := int(np.nan_to_num(groups).max())) < 2:
        return
    probabilities = np.nan_to_num(exploration.piece_probabilities)
    for group in range(1, count + 1):
        members = np.flatnonzero(groups == group)
        inside, outside = (
            probabilities[members].mean(axis=0),
            probabilities[folder.usable & (groups != group)].mean(axis=0),
        )
        embeddings = folder.embedded(members)
        typical = members[np.square(embeddings - embeddings.mean(axis=0)).sum(axis=1).argmin()]
        rows = np.unique(folder.owner[members])
        parts = [_named(inside, inside - outside, _TELLING), _measured(exploration, rows)]
        yield Group(
            f"Group {group}",
            len(rows),
            len(members),
            ". ".join(filter(None, parts)),
            _card(exploration, typical, f"Group {group}"),
        )


def _oddest(exploration: Exploration) -> list[Card]:
    """Noise is odd too, and has its own list, so records with a quality flag come last."""
    folder = exploration.run.folder
    is_flagged = np.array([info.quality != "ok" for info in folder.records])[folder.owner]
    ranks = exploration.oddness / np.where(is_flagged & ~np.isin(folder.owner, folder.long_rows), 1000, 1)
    return [
        _card(
            exploration,
            piece,
            _named(own := np.nan_to_num(exploration.piece_probabilities[piece]), own, LIKELY, 2),
        )
        for piece in _best(exploration, ranks, min(_ODDEST, 1 + len(ranks) // 5))
    ]


def _best(exploration: Exploration, values: Floats, most: int) -> Ints:
    """The pieces with the highest values: each patient's best first."""
    pieces = np.argsort(-values, kind="stable")[: np.isfinite(values).sum()]
    patients = exploration.run.patients[exploration.run.folder.owner[pieces]]
    is_repeat = np.ones(len(pieces), bool)
    is_repeat[np.unique(patients, return_index=True)[1]] = False
    return pieces[np.argsort(is_repeat, kind="stable")[:most]]


def _card(exploration: Exploration, piece: int, verdict: str) -> Card:
    folder = exploration.run.folder
    row = folder.owner[piece]
    remark = "" if row in folder.long_rows else _measured(exploration, np.array([row]))
    return piece_card(exploration.run, piece, remark, verdict)


def _named(probabilities: Floats, ranks: Floats, least: float, most: int = 3) -> str:
    words = [statement.words for statement in STATEMENTS.values()]
    columns = [column for column in np.argsort(-ranks)[:most] if ranks[column] >= least]
    return ", ".join(f"{words[column]} {percent(probabilities[column])}" for column in columns)


def _measured(exploration: Exploration, rows: Ints) -> str:
    """The medians of the measurements that most of these records have."""
    values = ((text, exploration.measurements[name][rows]) for name, text in _CAPTION.items())
    return " · ".join(
        text.format(number(round(np.nanmedian(own)))) for text, own in values if np.isfinite(own).mean() > 0.5
    )
