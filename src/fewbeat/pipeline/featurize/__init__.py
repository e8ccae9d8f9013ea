"""The first step, and the only one that opens signals: it reads, checks, embeds and measures."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.lead_sets import LeadSet
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import Scan
from fewbeat.pipeline.dataset import Dataset, moved_or_changed
from fewbeat.pipeline.featurize.beats import read_beats
from fewbeat.pipeline.featurize.leads import lead_sets_of, on_lead_sets
from fewbeat.pipeline.featurize.stretches import with_excerpts, with_measurements, with_regions
from fewbeat.pipeline.featurize.windows import read_windows
from fewbeat.pipeline.kinds import window_classes
from fewbeat.pipeline.labels import LabelSet
from fewbeat.pipeline.targets import Stretch

if TYPE_CHECKING:
    from fewbeat.waves.networks import WaveNetworks

_ROUNDING_S = 1.0  # by which a stretch may run past the end of its recording


@dataclass(frozen=True)
class Needs:
    """What the later steps will ask of a data set."""

    windows: bool = False
    beats: bool = False
    labels: LabelSet = field(default_factory=LabelSet)  # to be learned: their units, leads and stretches
    lead_sets: Sequence[LeadSet] = ()  # to cut records to, where the labels do not say
    regions: Sequence[str] = ()  # of a focus
    measured: Sequence[Stretch] = ()  # to describe a class. Those whose file is gone are passed over
    copies: bool = False  # find the records that hold one signal, as a run must


def featurize(
    found: Scan,
    needs: Needs,
    encoder: SavedEncoder,
    options: ReadOptions,
    networks: "WaveNetworks | None" = None,
    cluster: str | None = None,
) -> Dataset:
    """Read every file that can be read. What an earlier command computed comes from the cache."""
    labels = needs.labels
    empty = Dataset([], [], options, encoder, networks=networks, held=found.held)
    if needs.windows or set(labels.classes) - labels.brief_classes:
        dataset = read_windows(found, empty, cluster, needs.copies)
        lead_sets = needs.lead_sets or lead_sets_of(dataset, labels.by_record)
        dataset = on_lead_sets(dataset, lead_sets, cluster)
    else:
        dataset = read_beats(found, empty, cluster, needs.copies)
    return complete(dataset, needs, cluster)


def complete(dataset: Dataset, needs: Needs, cluster: str | None = None) -> Dataset:
    """Add what a data set lacks of `needs`. If it lacks nothing, it comes back as it is."""
    labels = needs.labels
    _check_stretches(dataset, labels)
    if dataset.beats is None and (needs.beats or labels.brief_classes):
        again = _of_same_signals(read_beats(_files_of(dataset), dataset, cluster), dataset)
        dataset = replace(dataset, beats=again.beats, networks=again.networks)
    of_windows = labels.limited_to(window_classes(labels, dataset))
    if dataset.windows is None and (needs.windows or of_windows):
        again = _of_same_signals(read_windows(_files_of(dataset), dataset, cluster), dataset)
        dataset = replace(dataset, windows=again.windows)
    if dataset.windows is not None:
        dataset = with_regions(dataset, needs.regions, cluster)
        dataset = with_excerpts(dataset, [verdict.target for verdict in of_windows.verdicts])
    return with_measurements(dataset, needs.measured)


def _files_of(dataset: Dataset) -> Scan:
    return Scan({info.record: dataset.files[info.record] for info in dataset.records}, [])


def _of_same_signals(again: Dataset, dataset: Dataset) -> Dataset:
    fingerprints = {info.record: info.fingerprint for info in again.records}
    for info in dataset.records:
        if fingerprints.get(info.record) != info.fingerprint:
            raise moved_or_changed(info)
    return again


def _check_stretches(dataset: Dataset, labels: LabelSet) -> None:
    for target, _, _ in labels.verdicts:
        if target.is_whole or target.record not in dataset.row_of:
            continue
        duration_s = dataset.records[dataset.row_of[target.record]].duration_s
        start_s, end_s = target.bounds_s
        if start_s >= duration_s or end_s > duration_s + _ROUNDING_S:
            raise FewbeatError(
                f"{target.record} lasts {duration_s:g} s, but is labelled from {start_s:g} to {end_s:g} s. "
                "Give start_s and end_s in seconds from its start."
            )
