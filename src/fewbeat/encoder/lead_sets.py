"""Whether a record has the leads that a model was taught on.

The same heart embeds differently in other leads, so a head that met only twelve leads would be sure, and
wrong, about one. A record with more leads than the examples is cut to theirs. One with too few is skipped.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from pathlib import Path

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import CHEST_LEADS, LIMB_LEADS, STANDARD_LEADS
from fewbeat.encoder.folder import EmbeddedFolder, embed_folder
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.encoder.windows import UNKNOWN
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import Scan, Skipped

LeadSet = tuple[str, ...]  # independent standard leads, or UNKNOWN alone
_ENOUGH = 0.5  # of the larger of two sets
_FEW = 2  # an unnamed lead may be any of so few


def lead_set(names: Iterable[str]) -> LeadSet:
    """Any two limb leads give all six.

    >>> lead_set(["V1", "aVF", "III", "II"]), lead_set(["ECG1", "ECG2"])
    (('I', 'II', 'V1'), ('unknown',))
    """
    present = set(names)
    limb, chest = ([name for name in kind if name in present] for kind in (LIMB_LEADS, CHEST_LEADS))
    return (*(limb if len(limb) < 2 else ("I", "II")), *chest) or (UNKNOWN,)


def overlap(one: LeadSet, other: LeadSet) -> float:
    """The leads that both have, as a share of the larger set."""
    larger = max(len(one), len(other))
    if one != other and UNKNOWN in one + other:
        return _ENOUGH if larger <= _FEW else 0.0
    return len(_shared(one, other)) / larger


def lead_sets_of(folder: EmbeddedFolder, rows: Iterable[int]) -> list[LeadSet]:
    """The different sets of usable leads among these records."""
    usable = _usable(folder)
    return sorted({usable[row] for row in rows} - {()})


def on_taught_leads(
    folder: EmbeddedFolder,
    taught: Sequence[LeadSet],
    encoder: SavedEncoder,
    options: ReadOptions,
    cluster: str | None = None,
) -> EmbeddedFolder:
    """The folder with each record on leads that resemble one of the `taught` sets, or skipped."""
    if not taught:
        return folder
    to_cut: dict[LeadSet, dict[str, Path]] = defaultdict(dict)
    skipped, known = [], tuple(taught)
    for info, own in zip(folder.records, _usable(folder), strict=True):
        if own and (use := _leads_to_use(own, known)) != own:
            if use:
                to_cut[use][info.record] = Path(info.path)
            else:
                skipped.append(Skipped(info.record, Path(info.path), _reason(own, taught)))
    for use, files in to_cut.items():
        cut = embed_folder(Scan(files, []), encoder, replace(options, use_leads=use), cluster)
        folder, skipped = _with_embeddings_of(folder, cut), skipped + cut.skipped
    return _without(folder, skipped) if skipped else folder


def _with_embeddings_of(folder: EmbeddedFolder, part: EmbeddedFolder) -> EmbeddedFolder:
    """`part` holds some of the folder's records, in its order."""
    is_new = np.array([info.record in part.row_of for info in folder.records])[folder.owner]
    embeddings, clip_windows = folder.embeddings.copy(), folder.clip_windows.copy()
    embeddings[is_new] = part.embeddings
    if len(part.clip_of):
        clip_windows[is_new[folder.clip_of]] = part.clip_windows
    return replace(folder, embeddings=embeddings, clip_windows=clip_windows)


def _without(folder: EmbeddedFolder, skipped: list[Skipped]) -> EmbeddedFolder:
    gone = {item.record for item in skipped}
    records = np.array([info.record not in gone for info in folder.records])
    if not records.any():
        raise FewbeatError(f"No record can be judged. Skipped {skipped[0].record}: {skipped[0].reason}")
    pieces = records[folder.owner]
    windows = pieces[folder.clip_of]
    return replace(
        folder,
        records=list(compress(folder.records, records)),
        skipped=sorted([*folder.skipped, *skipped], key=lambda item: item.record),
        first_piece=np.r_[0, np.diff(folder.first_piece)[records].cumsum()],
        spans=folder.spans[pieces],
        embeddings=folder.embeddings[pieces],
        leads=None if folder.leads is None else folder.leads[pieces],
        clip_windows=folder.clip_windows[windows],
        clip_of=(pieces.cumsum() - 1)[folder.clip_of[windows]],
    )


def _usable(folder: EmbeddedFolder) -> list[LeadSet]:
    """Of each record. Empty for one with no usable signal."""
    starts = folder.first_piece[:-1]
    if folder.leads is None:
        names = [info.leads for info in folder.records]
        sets = {own: lead_set(own.split(",")) for own in set(names)}
    else:
        names = np.logical_or.reduceat(folder.leads, starts).view(f"V{len(STANDARD_LEADS)}")[:, 0].tolist()
        sets = {own: lead_set(compress(STANDARD_LEADS, own)) for own in set(names)}
    has_signal = np.logical_or.reduceat(folder.usable, starts).tolist()
    return [sets[own] if is_usable else () for own, is_usable in zip(names, has_signal, strict=True)]


@lru_cache(maxsize=1024)
def _leads_to_use(own: LeadSet, taught: tuple[LeadSet, ...]) -> LeadSet:
    """All its own if they are close to a taught set; failing that, those that it shares with one; or none."""
    for use in (own, *sorted((_shared(own, each) for each in taught), key=len, reverse=True)):
        if use and any(overlap(use, each) >= _ENOUGH for each in taught):
            return use
    return ()


def _shared(one: LeadSet, other: LeadSet) -> LeadSet:
    def whole(leads: LeadSet) -> set[str]:
        return {*leads, *(LIMB_LEADS if leads[:2] == ("I", "II") else ())}

    both = whole(one) & whole(other)
    return lead_set(both) if both else ()


def _reason(own: LeadSet, taught: Sequence[LeadSet]) -> str:
    def named(leads: LeadSet) -> str:
        return "unnamed" if UNKNOWN in leads else "all twelve" if len(leads) == 8 else ", ".join(leads)

    remedy = "Name them with --leads" if UNKNOWN in own else f"Teach with --use-leads {','.join(own)}"
    if taught == [(UNKNOWN,)]:
        remedy = "Name the examples' leads with --leads, or pick one of its own with --use-leads"
    return (
        f"Its usable leads ({named(own)}) are too unlike the examples' ({'; '.join(map(named, taught[:3]))}) "
        f"for it to be judged. {remedy}, or add examples that have its leads."
    )
