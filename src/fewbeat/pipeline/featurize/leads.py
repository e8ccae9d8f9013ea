"""Putting each record on the leads that a model was taught on.

The same heart embeds differently in other leads, so a head that met only twelve leads would be sure, and
wrong, about one. A record with more leads than the examples is cut to theirs. One with too few is skipped.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.encoder.lead_sets import LeadSet, lead_set, leads_to_use, why_unlike
from fewbeat.io.folder.scan import Scan, Skipped
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.featurize.windows import read_windows


def lead_sets_of(dataset: Dataset, records: Iterable[str]) -> list[LeadSet]:
    """The different sets of usable leads among these records."""
    rows = [dataset.row_of[record] for record in records if record in dataset.row_of]
    return sorted({_usable_leads(dataset, row) for row in rows} - {()})


def on_lead_sets(dataset: Dataset, taught: Sequence[LeadSet], cluster: str | None = None) -> Dataset:
    """The data set with each record on leads that resemble one of the `taught` sets, or skipped."""
    if not taught:
        return dataset
    taught = tuple(taught)
    to_cut: dict[LeadSet, dict[str, Path]] = defaultdict(dict)
    skipped = []
    for row, info in enumerate(dataset.records):
        usable = _usable_leads(dataset, row)
        if not usable or (used := leads_to_use(usable, taught)) == usable:
            continue
        if used:
            to_cut[used][info.record] = Path(info.path)
        else:
            skipped.append(Skipped(info.record, Path(info.path), why_unlike(usable, taught)))
    for used, files in to_cut.items():
        on_fewer_leads = replace(dataset, options=replace(dataset.options, use_leads=used))
        cut = read_windows(Scan(files, []), on_fewer_leads, cluster)
        dataset = _with_embeddings_of(dataset, cut)
        skipped += cut.skipped
    return replace(_without(dataset, skipped), lead_sets=taught)


def _usable_leads(dataset: Dataset, row: int) -> LeadSet:
    """Empty for a record with no usable signal. A saved run knows only which leads its files have."""
    windows = dataset.require_windows()
    if not windows.has_signal[row]:
        return ()
    if windows.leads is None:
        return lead_set(dataset.records[row].leads.split(","))
    is_usable = windows.leads[windows.of(row)].max(axis=0)
    return lead_set(tuple(compress(STANDARD_LEADS, is_usable.tolist())))


def _with_embeddings_of(dataset: Dataset, cut: Dataset) -> Dataset:
    """`cut` holds some of the records, in the same order."""
    windows, new = dataset.require_windows(), cut.require_windows()
    is_new = np.array([info.record in cut.row_of for info in dataset.records])[windows.owner]
    embeddings, clip_parts = windows.embeddings.copy(), windows.clip_parts.copy()
    embeddings[is_new] = new.embeddings
    clip_parts[is_new[windows.clip_of]] = new.clip_parts
    return replace(dataset, windows=replace(windows, embeddings=embeddings, clip_parts=clip_parts))


def _without(dataset: Dataset, skipped: list[Skipped]) -> Dataset:
    if not skipped:
        return dataset
    gone = {item.record for item in skipped}
    kept = np.array([info.record not in gone for info in dataset.records])
    if not kept.any():
        raise FewbeatError(f"No record can be judged. Skipped {skipped[0].record}: {skipped[0].reason}")
    return replace(
        dataset,
        records=list(compress(dataset.records, kept)),
        skipped=sorted([*dataset.skipped, *skipped], key=lambda item: item.record),
        windows=dataset.require_windows().of_records(kept),
    )
