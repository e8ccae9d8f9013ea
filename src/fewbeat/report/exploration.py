"""The report of a folder that was explored with no labels."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.heads.kernel import evenly
from fewbeat.heads.readout import LIKELY
from fewbeat.heads.statements import STATEMENTS
from fewbeat.pipeline.labels import Kind
from fewbeat.report.drawings import Card, draw_cards, stretch_card
from fewbeat.report.folder_map import map_folder
from fewbeat.report.histograms import histogram
from fewbeat.report.layout import write_page
from fewbeat.report.pages import colours, number, percent
from fewbeat.report.timelines import LongRecordings, long_recordings
from fewbeat.run.differences import measure
from fewbeat.run.exploration import Exploration

_MOST_DRAWN_FINDINGS, _STRIPS, _ODDEST = 24, 2, 8
_MEASURED_WINDOWS = 15  # of a group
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
    windows: int
    description: str
    card: Card


def write_exploration_report(exploration: Exploration, folder: Path) -> None:
    run, measurements = exploration.run, exploration.measurements
    findings, groups, oddest = _findings(exploration), list(_groups(exploration)), _oddest(exploration)
    in_turn = zip_longest(
        *(finding.cards for finding in findings), oddest, *([group.card] for group in groups)
    )
    drawings = draw_cards(run, filter(None, chain(*in_turn)), earlier={})
    titles = _SPREADS | (_LONG_SPREADS if len(exploration.windows.tracked_rows) else {})
    spreads = {title: histogram(measurements[name]) for name, title in titles.items()}
    long = _long_recordings(exploration)
    is_given = np.isfinite(exploration.probabilities).max(axis=0)
    of_episodes = colours([burden.label for burden in long.burdens] if long else [])
    write_page(
        "report/exploration.html",
        run,
        folder,
        statements=STATEMENTS,
        not_given=[code for code, given in zip(STATEMENTS, is_given.tolist(), strict=True) if not given],
        colours=of_episodes | colours([group.name for group in groups]),
        findings=findings,
        spreads={title: spread for title, spread in spreads.items() if spread},
        groups=groups,
        oddest=oddest,
        drawings={strip: drawing.svg for strip, drawing in drawings.items()},
        map=map_folder(run, exploration.windows, np.char.mod("Group %g", exploration.groups)),
        longs=[long] if long else [],
        judged=None,
    )


def _long_recordings(exploration: Exploration) -> LongRecordings | None:
    dataset = exploration.run.dataset
    codes = [code for code, _ in Counter(segment.label for segment in exploration.segments).most_common()]
    shares = np.zeros((len(dataset.records), len(codes)))
    for (row, code), track in exploration.tracks.items():
        if code in codes:
            shares[row, codes.index(code)] = track.burden
    segments = [segment._replace(label=STATEMENTS[segment.label].words) for segment in exploration.segments]
    kinds: dict[str, Kind] = {STATEMENTS[code].words: "window" for code in codes}
    return long_recordings(dataset, exploration.windows, kinds, segments, shares)


def _findings(exploration: Exploration) -> list[Finding]:
    """The commonest are drawn, and then the surest, since a rare finding may be the one that matters."""
    columns = {code: list(STATEMENTS).index(code) for code in exploration.likely}
    notable = [code for code in columns if code not in _ORDINARY] or list(columns)
    common, rest = notable[: _MOST_DRAWN_FINDINGS // 2], notable[_MOST_DRAWN_FINDINGS // 2 :]
    rest.sort(key=lambda code: -np.nanmax(exploration.probabilities[:, columns[code]]))
    drawn = [*common, *rest][:_MOST_DRAWN_FINDINGS]
    findings = []
    for code, column in columns.items():
        of_record, of_window = (
            exploration.probabilities[:, column],
            exploration.window_probabilities[:, column],
        )
        in_likely_record = of_record[exploration.windows.owner] >= LIKELY
        best = _best(exploration, np.where(in_likely_record, of_window, np.nan), _STRIPS * (code in drawn))
        cards = [_card(exploration, window, f"probability {percent(of_window[window])}") for window in best]
        findings.append(Finding(code, exploration.likely[code], int(np.isfinite(of_record).sum()), cards))
    return findings


def _groups(exploration: Exploration) -> Iterator[Group]:
    windows, groups = exploration.windows, exploration.groups
    count = int(np.nan_to_num(groups).max())
    if count < 2:
        return
    probabilities = np.nan_to_num(exploration.window_probabilities)
    for group in range(1, count + 1):
        members = np.flatnonzero(groups == group)
        inside = probabilities[members].mean(axis=0)
        outside = probabilities[windows.usable & (groups != group)].mean(axis=0)
        embeddings = windows.embedded(members)
        typical = members[np.square(embeddings - embeddings.mean(axis=0)).sum(axis=1).argmin()]
        sentences = [_named(inside, inside - outside, _TELLING), _measured(exploration, members)]
        description = ". ".join(filter(None, sentences))
        name, records = f"Group {group}", len(np.unique(windows.owner[members]))
        yield Group(name, records, len(members), description, _card(exploration, typical, name))


def _oddest(exploration: Exploration) -> list[Card]:
    """Noise is odd too, and has its own list, so short records with a quality flag come last."""
    windows = exploration.windows
    is_flagged = np.array([info.quality != "ok" for info in exploration.run.dataset.records])
    comes_last = (is_flagged & ~windows.is_tracked)[windows.owner]
    ranks = exploration.oddness / np.where(comes_last, 1000, 1)
    cards = []
    for window in _best(exploration, ranks, min(_ODDEST, 1 + len(ranks) // 5)):
        probabilities = np.nan_to_num(exploration.window_probabilities[window])
        cards.append(_card(exploration, window, _named(probabilities, probabilities, LIKELY, most=2)))
    return cards


def _best(exploration: Exploration, values: Floats, most: int) -> Ints:
    """The windows with the highest values: each patient's best first."""
    windows = np.argsort(-values, kind="stable")[: np.isfinite(values).sum()]
    patients = exploration.run.dataset.patients[exploration.windows.owner[windows]]
    is_repeat = np.ones(len(windows), bool)
    is_repeat[np.unique(patients, return_index=True)[1]] = False
    return windows[np.argsort(is_repeat, kind="stable")[:most]]


def _card(exploration: Exploration, window: int, verdict: str) -> Card:
    remark = _measured(exploration, np.array([window]))
    return stretch_card(exploration.run, exploration.windows.stretch(window), remark, verdict)


def _named(probabilities: Floats, ranks: Floats, least: float, most: int = 3) -> str:
    words = [statement.words for statement in STATEMENTS.values()]
    columns = [column for column in np.argsort(-ranks)[:most] if ranks[column] >= least]
    return ", ".join(f"{words[column]} {percent(probabilities[column])}" for column in columns)


def _measured(exploration: Exploration, members: Ints) -> str:
    """The medians of the measurements that most of these windows have.

    A long recording's own figures say nothing of one of its windows, so a sample of those is measured.
    """
    windows = exploration.windows
    if windows.is_tracked[windows.owner[members]].any():
        sample = [windows.stretch(window) for window in members[evenly(len(members), _MEASURED_WINDOWS)]]
        measured = measure(exploration.run.dataset, sample).values()
        columns = {name: np.array([found.values[name] for found in measured]) for name in _CAPTION}
    else:
        columns = {name: exploration.measurements[name][windows.owner[members]] for name in _CAPTION}
    return " · ".join(
        _CAPTION[name].format(number(round(np.nanmedian(values))))
        for name, values in columns.items()
        if 2 * np.isfinite(values).sum() > len(values)
    )
