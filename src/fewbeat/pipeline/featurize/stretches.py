"""What is computed only for some stretches or on request: excerpts, a focus's regions, and measurements."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.embed import embed_stretches
from fewbeat.pipeline.dataset import Dataset, moved_or_changed
from fewbeat.pipeline.targets import Stretch, Target
from fewbeat.pipeline.units import Excerpt
from fewbeat.waves.measurements import Measurements
from fewbeat.waves.measurements.files import measure_stretches
from fewbeat.waves.measurements.regions import region_features, region_width
from fewbeat.waves.networks import WaveNetworks

_ROUNDING_S = 0.01


def with_regions(dataset: Dataset, regions: Sequence[str], cluster: str | None = None) -> Dataset:
    """With these regions measured in every usable window."""
    windows = dataset.require_windows()
    missing = [region for region in regions if region not in windows.regions]
    if not missing:
        return dataset
    dataset = replace(dataset, networks=dataset.networks or WaveNetworks.shipped())
    units = np.flatnonzero(windows.usable)
    ends = np.cumsum([region_width(region) for region in missing])
    values = np.full((len(windows), ends[-1]), np.nan, np.float32)
    is_measured = ~windows.usable
    for place, measured in _measure(dataset, [windows.stretch(unit) for unit in units], cluster):
        values[units[place]] = region_features(measured, missing)
        is_measured[units[place]] = True
    if not is_measured.all():
        dataset.read(int(windows.owner[is_measured.argmin()]))  # refuses a file that has gone
    added = dict(zip(missing, np.split(values, ends[:-1], axis=1), strict=True))
    return replace(dataset, windows=replace(windows, regions={**windows.regions, **added}))


def with_excerpts(dataset: Dataset, targets: Iterable[Target]) -> Dataset:
    """With the features of each target that holds no whole window."""
    windows = dataset.require_windows()
    stretches = (
        windows.excerpt_for(dataset.row_of[target.record], target)
        for target in targets
        if target.record in dataset.row_of
    )
    wanted = sorted(set(filter(None, stretches)))
    excerpts = dict(windows.excerpts)
    unembedded = [stretch for stretch in wanted if stretch not in excerpts]
    for row, of_record in groupby(unembedded, lambda stretch: stretch.row):
        spans = [(start_s, end_s) for _, start_s, end_s in of_record]
        embeddings = embed_stretches(dataset.read(row), spans, dataset.encoder)
        for span, embedding in zip(spans, embeddings, strict=True):
            excerpts[Stretch(row, *span)] = Excerpt(embedding, {})
    unmeasured = [stretch for stretch in wanted if windows.regions.keys() - excerpts[stretch].regions.keys()]
    measurements = dict(_measure(dataset, unmeasured))
    for place, stretch in enumerate(unmeasured):
        if place not in measurements:
            raise moved_or_changed(dataset.records[stretch.row])
        regions = {region: region_features(measurements[place], [region]) for region in windows.regions}
        excerpts[stretch] = excerpts[stretch]._replace(regions=regions)
    if not unembedded and not unmeasured:
        return dataset
    return replace(dataset, windows=replace(windows, excerpts=excerpts))


def with_measurements(dataset: Dataset, stretches: Sequence[Stretch]) -> Dataset:
    missing = [stretch for stretch in dict.fromkeys(stretches) if stretch not in dataset.measured]
    added = {missing[place]: measured for place, measured in _measure(dataset, missing)}
    return replace(dataset, measured={**dataset.measured, **added}) if added else dataset


def _measure(
    dataset: Dataset, stretches: Sequence[Stretch], cluster: str | None = None
) -> Iterator[tuple[int, Measurements]]:
    """Yield (place in `stretches`, its measurements). Those of a file that cannot be read are left out."""
    if not stretches:
        return
    places = defaultdict(list)
    for place, stretch in enumerate(stretches):
        places[dataset.records[stretch.row].record].append(place)
    files = {record: dataset.files[record] for record in places}
    spans = {}
    for record, of_record in places.items():
        times_s = np.array([stretches[place][1:] for place in of_record])
        duration_s = dataset.records[dataset.row_of[record]].duration_s
        is_whole = len(times_s) == 1 and np.ptp(times_s) >= duration_s - _ROUNDING_S
        if not is_whole:  # the whole is cached as `measure` caches it
            spans[record] = times_s
    with suppress(FewbeatError):  # that no file could be read
        for record, measured in measure_stretches(
            files, spans, dataset.options, [], cluster, dataset.networks
        ):
            yield from zip(places[record], measured, strict=True)
