"""Classes of whole records, or of the windows of long ones."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.encoder.background import background
from fewbeat.heads.fitting import fit_head, held_out_log_odds
from fewbeat.heads.interface import NO_CLASS, Features, Labelled
from fewbeat.heads.kernel import evenly
from fewbeat.heads.ranking import MOST_IN_POPULATION
from fewbeat.heads.storage import from_tensors, head_tensors, load_head, to_tensors
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.examples import Examples, gather_examples, unlabelled_units
from fewbeat.pipeline.featurize import Needs
from fewbeat.pipeline.featurize.leads import lead_sets_of
from fewbeat.pipeline.focus import Focus, FocusScale
from fewbeat.pipeline.labels import Kind, LabelSet, Verdict
from fewbeat.pipeline.parts.classes import ClassPart
from fewbeat.pipeline.parts.clips import event_cost
from fewbeat.pipeline.parts.familiar import Familiar
from fewbeat.pipeline.parts.interface import PartPredictions, Tensors
from fewbeat.pipeline.parts.other_patients import ENOUGH_PATIENTS
from fewbeat.pipeline.segments import Track, inside, window_track
from fewbeat.pipeline.targets import Target
from fewbeat.pipeline.units import Windows

_MOST_UNLABELLED = 4000
_FULL_MARGIN_FROM = 180  # windows
_CAUTIONS = (1.0, 0.5, 0.25, 0.0)  # the first wins a tie
_IN_DOUBT = 0.1  # log-odds under the threshold


@dataclass(frozen=True)
class WindowClasses(ClassPart):
    name: ClassVar[str] = "windows"
    focus: Focus
    scale: FocusScale
    event_costs: Sequence[float]  # for each class: see clips.py. With none, a clip is judged by its mean
    episode_cautions: Sequence[float]  # for each class: the share of an episode's usual cost. With none, all
    familiar: Familiar | None = None
    of_few_patients: Sequence[str] = ()  # classes taught in so few long recordings that others' may be missed
    episode_margins: Sequence[float] = ()  # which the heads of 0.2 take off each window's evidence

    @classmethod
    def fit(cls, dataset: Dataset, labels: LabelSet, closed: bool, focus: Focus) -> Self:
        windows = dataset.require_windows()
        examples = gather_examples(labels, dataset, windows)
        examples.require(labels.classes)
        focus = focus.limited_to(examples.classes)
        scale = FocusScale.fit(focus, windows.regions)
        inputs = _head_inputs(dataset, examples, examples.classes, focus, scale)
        head = fit_head(**inputs, closed=closed)
        of_few_patients = [] if closed else _of_few_patients(dataset, examples)
        if head.prevalence is not None and len(np.unique(dataset.patients)) > 1:
            head.prevalence[np.isin(examples.classes, of_few_patients)] = np.nan
        part = cls(examples.classes, head, focus, scale, (), ())
        return replace(
            part,
            event_costs=part._fit_event_costs(dataset, examples),
            episode_cautions=part._fit_episode_cautions(dataset, labels),
            familiar=None if closed else Familiar.of(dataset, inputs["population"]),
            of_few_patients=of_few_patients,
        )

    @property
    def needs(self) -> Needs:
        return Needs(windows=True, regions=self.scale.regions)

    def kind_of(self, name: str) -> Kind:
        return "window"

    def units(self, dataset: Dataset) -> Windows:
        return dataset.require_windows()

    def examples(self, dataset: Dataset, labels: LabelSet) -> Examples:
        return gather_examples(labels.limited_to(self.classes), dataset, dataset.require_windows())

    def features(self, dataset: Dataset, units: Ints) -> Features:
        return _unit_features(dataset.require_windows(), units, self.scale)

    def features_of(self, embeddings: Floats) -> Features:
        unmeasured = np.full((len(embeddings), len(self.scale.quantiles)), np.nan, np.float32)
        return Features(embeddings, unmeasured)

    def held_out_scores(self, dataset: Dataset, labels: LabelSet) -> Floats:
        inputs = _head_inputs(dataset, self.examples(dataset, labels), self.classes, self.focus, self.scale)
        return held_out_log_odds(**inputs, closed=self.head.closed)

    def judge_units(self, dataset: Dataset) -> tuple[Floats, Bools]:
        """A clip's score rises to that of its best part, less the class's cost."""
        windows = dataset.require_windows()
        scores = self.for_every_unit(dataset, self.score)
        raised = scores.copy()
        if self.event_costs and len(windows.clip_of):
            np.fmax.at(raised, windows.clip_of, self._score_clip_parts(dataset) - self.event_costs)
        if not self.head.closed:  # a closed run names the prevailing class
            scores = raised
        if (in_doubt := windows.usable & np.isin(windows.owner, self.strangers(dataset))).any():
            thresholds = -self.head.evidence(np.zeros((1, len(self.classes))))
            scores[in_doubt] = thresholds - _IN_DOUBT
        present = np.zeros(scores.shape, bool)
        present[windows.usable] = self.head.present(scores[windows.usable])
        return scores, present | (raised > np.maximum(scores, 0))

    def strangers(self, dataset: Dataset) -> Ints:
        """The rows of the records that are too unlike the taught folder to be judged."""
        return self.familiar.strangers(dataset) if self.familiar else np.empty(0, int)

    def predict(self, dataset: Dataset, labels: LabelSet) -> PartPredictions:
        predicted = super().predict(dataset, labels)
        records, rows = predicted.records, self.strangers(dataset)
        records.counts[rows] = records.burdens[rows] = records.confidence[rows] = np.nan
        records.choice[rows] = NO_CLASS
        if self.of_few_patients:
            is_guess = predicted.units.is_tracked & (records.choice == NO_CLASS) & (records.confidence < 1)
            records.confidence[is_guess] = 0.5
        return predicted

    def tracks(self, dataset: Dataset, row: int, scores: Floats, verdicts: Sequence[Verdict]) -> list[Track]:
        windows = dataset.require_windows()
        # A short recording has few chances to err, and one window of it can be an episode.
        margins = np.array(self.episode_margins or 0) * min(1, len(scores) / _FULL_MARGIN_FROM)
        evidence = self._evidence(scores) - margins
        cautions = self.episode_cautions or [1.0] * len(self.classes)
        spans = windows.spans[windows.of(row)]
        return [
            window_track(spans, of_class, *self.labelled_stretches(verdicts, name), caution)
            for name, of_class, caution in zip(self.classes, evidence.T, cautions, strict=True)
        ]

    def judge_stretch(self, judged: PartPredictions, row: int, target: Target) -> tuple[Floats, Bools]:
        scores = judged.units.mean_over(judged.scores, row, target)
        if np.isnan(scores[0]):
            return scores, np.zeros(len(scores), bool)
        return scores, self.head.present(scores[None])[0]

    def stored(self) -> tuple[dict[str, Any], Tensors]:
        settings = {
            "focus": asdict(self.focus) | asdict(self.scale),
            "event_costs": self.event_costs,
            "episode_margins": self.episode_margins,
            "episode_cautions": self.episode_cautions,
            "of_few_patients": self.of_few_patients,
        }
        return settings, head_tensors(self.head) | to_tensors(self.familiar, "familiar")

    @classmethod
    def from_stored(cls, settings: dict[str, Any], tensors: Tensors, version: int) -> Self:
        stored = settings.get("focus") or {}
        focus = Focus(tuple((name, tuple(words)) for name, words in stored.get("asked", ())))
        scale = FocusScale(stored.get("regions", ()), stored.get("quantiles", ()))
        head = load_head(tensors, version, of_beats=False)
        costs, margins = settings.get("event_costs", ()), settings.get("episode_margins", ())
        familiar = from_tensors(Familiar, tensors, "familiar") if "familiar.reach" in tensors else None
        cautions = settings.get("episode_cautions", ())
        few = settings.get("of_few_patients", ())
        return cls(settings["classes"], head, focus, scale, costs, cautions, familiar, few, margins)

    def _evidence(self, scores: Floats) -> Floats:
        usable = np.isfinite(scores[:, 0])
        evidence = np.full(scores.shape, np.nan)
        evidence[usable] = self.head.evidence(scores[usable])
        return evidence

    def _score_clip_parts(self, dataset: Dataset) -> Floats:
        """A part has the focus columns of its clip."""
        windows = dataset.require_windows()
        of_clips = self.features(dataset, windows.clip_of)
        return self.score_usable(Features(windows.clip_parts, of_clips.focus))

    def _fit_event_costs(self, dataset: Dataset, examples: Examples) -> list[float]:
        """Only a class that was mostly taught by whole clips has a cost."""
        windows = dataset.require_windows()
        costs = [0.0] * len(self.classes)
        example_units = np.array([-1 if item.unit is None else item.unit for item in examples.items])
        is_clip = np.isin(example_units, windows.clip_of)
        if not is_clip.any():
            return costs
        clips, clip_of_part = np.unique(windows.clip_of, return_inverse=True)
        of_means = self._evidence(self.score_usable(self.features(dataset, clips)))
        of_parts = self._evidence(self._score_clip_parts(dataset))
        for column, is_member in enumerate(examples.members(self.classes).T):
            if is_clip[is_member].mean() >= 0.5:
                in_example = np.isin(windows.clip_of, example_units[is_member])
                costs[column] = event_cost(of_means[:, column], of_parts[:, column], clip_of_part, in_example)
        return costs

    def _fit_episode_cautions(self, dataset: Dataset, labels: LabelSet) -> list[float]:
        """Caution falls where the labels show brief, frequent episodes, such as those of bigeminy."""
        windows = dataset.require_windows()
        gains = np.zeros((len(_CAUTIONS), len(self.classes)), int)
        for row in np.flatnonzero(windows.is_tracked & windows.has_signal).tolist():
            if verdicts := labels.by_record.get(dataset.records[row].record):
                gains += self._gains_of_cautions(dataset, row, verdicts)
        return [_CAUTIONS[best] for best in gains.argmax(axis=0)]

    def _gains_of_cautions(self, dataset: Dataset, row: int, verdicts: Sequence[Verdict]) -> Ints:
        """(cautions, classes): a record's labelled windows that are found, less others that are added."""
        windows = dataset.require_windows()
        units = np.arange(len(windows))[windows.of(row)]
        scores, middles_s = self.score_usable(self.features(dataset, units)), windows.middles_s[units]
        is_yes = np.array(
            [inside(middles_s, self.labelled_stretches(verdicts, name)[0]) for name in self.classes]
        )

        def called_with(caution: float) -> list[Bools]:
            part = replace(self, episode_cautions=[caution] * len(self.classes))
            return [track.at(middles_s) for track in part.tracks(dataset, row, scores, ())]

        is_called = np.array([called_with(caution) for caution in _CAUTIONS])  # (cautions, classes, windows)
        is_added = is_called & ~is_called[0] & ~is_yes
        gains: Ints = (is_called & is_yes).sum(axis=2) - is_added.sum(axis=2)
        return gains


def _of_few_patients(dataset: Dataset, examples: Examples) -> list[str]:
    """The head of such a class partly learns those hearts, and its range holds only for them."""
    is_tracked = dataset.require_windows().is_tracked[[stretch.row for stretch in examples.stretches]]
    return [
        name
        for name, is_member in zip(examples.classes, examples.members(examples.classes).T, strict=True)
        if is_tracked[is_member].all() and len(set(examples.patients[is_member])) < ENOUGH_PATIENTS
    ]


def _unit_features(windows: Windows, units: Ints, scale: FocusScale) -> Features:
    columns = [windows.regions[region][units] for region in scale.regions]
    return Features(windows.embedded(units), scale.scores(np.hstack([np.empty((len(units), 0)), *columns])))


def _head_inputs(
    dataset: Dataset, examples: Examples, classes: list[str], focus: Focus, scale: FocusScale
) -> dict[str, Any]:
    """The arguments of `fit_head`."""
    windows = dataset.require_windows()
    measured = np.array([windows.regions_of(item, scale.regions) for item in examples.items])
    features = Features(examples.embeddings, scale.scores(measured))
    unlabelled = unlabelled_units(examples, dataset, windows)
    usable = dataset.in_signal_order(windows, windows.usable)

    def ordinary_ecgs() -> Floats:
        taught = lead_sets_of(dataset, {verdict.target.record for verdict in examples.verdicts})
        return background(dataset.encoder, max(taught, key=len, default=INDEPENDENT_LEADS))

    return {
        "labelled": Labelled(features, examples.members(classes), examples.known(classes), examples.patients),
        "unlabelled": _unit_features(windows, unlabelled[evenly(len(unlabelled), _MOST_UNLABELLED)], scale),
        "attends": focus.attends(classes, scale.regions) if scale.regions else None,
        "unlabelled_count": len(unlabelled),
        "population": windows.embedded(usable[evenly(len(usable), MOST_IN_POPULATION)]),
        "background": ordinary_ecgs,
    }
