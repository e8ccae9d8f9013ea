"""The second step: from a data set and labels to a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.lead_sets import LeadSet
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io.cache import code_digest
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.featurize import Needs
from fewbeat.pipeline.featurize.leads import lead_sets_of
from fewbeat.pipeline.focus import Focus
from fewbeat.pipeline.kinds import fewest_beats, window_classes
from fewbeat.pipeline.labels import Kind, LabelSet
from fewbeat.pipeline.parts.beat_classes import BeatClasses
from fewbeat.pipeline.parts.classes import ClassPart
from fewbeat.pipeline.parts.interface import Part
from fewbeat.pipeline.parts.quantity import Quantity
from fewbeat.pipeline.parts.window_classes import WindowClasses

if TYPE_CHECKING:
    from fewbeat.waves.networks import WaveNetworks

Task = Literal["classes", "number"]


@dataclass(frozen=True)
class Model:
    """All that it takes to judge new files. That of an explored run has no parts."""

    encoder: SavedEncoder
    networks: "WaveNetworks | None"  # those behind its beats or its focus
    use_leads: Sequence[str] | None  # new files are cut to the leads that it was taught on
    lead_sets: Sequence[LeadSet] = ()  # of its examples
    parts: Sequence[Part] = ()  # that of windows comes first
    identity: str = ""  # equal for two fits to the same signals and labels, whatever their names or order

    @classmethod
    def untaught(cls, dataset: Dataset) -> Self:
        return cls(dataset.encoder, dataset.networks, dataset.options.use_leads)

    @property
    def class_parts(self) -> list[ClassPart]:
        return [part for part in self.parts if isinstance(part, ClassPart)]

    @cached_property
    def classes(self) -> list[str]:
        """Those of windows by name, and then those of beats."""
        return [name for part in self.parts for name in sorted(part.classes)]

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {name: part.kind_of(name) for part in self.class_parts for name in part.classes}

    @property
    def prevalence(self) -> dict[str, list[float]]:
        """Of each class that has one: the low end of a 90% range, the estimate and the high end."""
        return {
            name: shares.tolist()
            for part in self.class_parts
            if part.head.prevalence is not None
            for name, shares in zip(part.classes, part.head.prevalence, strict=True)
            if np.isfinite(shares).all()
        }

    @property
    def quantity(self) -> Quantity | None:
        return next((part for part in self.parts if isinstance(part, Quantity)), None)

    @property
    def closed(self) -> bool:
        return any(part.head.closed for part in self.class_parts)

    @property
    def focus(self) -> Focus:
        return next((part.focus for part in self.parts if isinstance(part, WindowClasses)), Focus())

    @property
    def needs(self) -> Needs:
        """What a data set must hold to be judged."""
        of_parts = [part.needs for part in self.parts]
        return Needs(
            windows=any(needs.windows for needs in of_parts),
            beats=any(needs.beats for needs in of_parts),
            lead_sets=self.lead_sets,
            regions=[region for needs in of_parts for region in needs.regions],
        )

    def require_taught(self) -> None:
        if not self.parts:
            raise FewbeatError(
                "This run has no classes: it was explored, not taught. Label some ECGs in fewbeat review."
            )


def fit(
    dataset: Dataset, labels: LabelSet, task: Task = "classes", closed: bool = False, focus: Focus = Focus()
) -> Model:
    """Learn from labels. The data set must have been featurized for them, and for the focus's regions."""
    if not labels.classes:
        raise FewbeatError("Every label is none. Give at least one example of what is to be found.")
    parts: list[Part] = []
    if task == "number":
        parts.append(Quantity.fit(dataset, labels))
    else:
        if of_windows := window_classes(labels, dataset):
            parts.append(WindowClasses.fit(dataset, labels.limited_to(of_windows), closed, focus))
        if min_beats := fewest_beats(labels, dataset):
            beats_closed = closed and not of_windows
            parts.append(BeatClasses.fit(dataset, labels.limited_to(min_beats), beats_closed, min_beats))
    lead_sets = dataset.lead_sets or (lead_sets_of(dataset, labels.by_record) if dataset.windows else ())
    identity = _identity(dataset, labels, parts, closed, focus)
    return Model(dataset.encoder, dataset.networks, dataset.options.use_leads, lead_sets, parts, identity)


def _identity(dataset: Dataset, labels: LabelSet, parts: Sequence[Part], closed: bool, focus: Focus) -> str:
    """A hash of all that went into a fit. Records are named by their signals, and classes by their place."""
    places = {name: place for place, name in enumerate(name for part in parts for name in part.classes)}
    fingerprints = {info.record: info.fingerprint for info in dataset.records}
    said = [
        (
            fingerprints[target.record],
            target.bounds_s,
            sorted(str(places.get(name, name)) for name in present),
            sorted(places[name] for name in absent if name in places),
        )
        for target, present, absent in labels.verdicts
        if target.record in fingerprints
    ]
    kinds = [part.kind_of(name) for part in parts if isinstance(part, ClassPart) for name in part.classes]
    foci = [sorted(focus.words(name).split()) for name in places]
    inputs = (sorted(fingerprints.values()), sorted(said), kinds, foci, closed, dataset.options.use_leads)
    digest = sha256(dataset.encoder.digest + code_digest("heads", "pipeline") + repr(inputs).encode())
    return digest.hexdigest()[:16]
