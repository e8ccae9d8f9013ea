"""Training STCP-Net on a user's labelled recordings, and saving it as an encoder."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from fewbeat.core.card import Card, Conditioning
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.encoder.windows import CHANNELS
from fewbeat.io import ReadOptions
from fewbeat.io.folder import map_files
from fewbeat.io.folder.scan import Skipped
from fewbeat.io.labels import NONE, Label
from fewbeat.io.output import check_folder, whole_folder
from fewbeat.signal.fingerprint import fingerprint
from fewbeat.training.cache import PathOrRecording, cache_windows
from fewbeat.training.export import save_encoder
from fewbeat.training.loop.clock import Clock, card_command
from fewbeat.training.stcp_net.episodes import EpisodeShape, LabelledLeads, Variation
from fewbeat.training.stcp_net.metatrain import PAPER_SCHEDULE, VARIED_RATES, Recipe, metatrain
from fewbeat.training.stcp_net.network import StcpNet
from fewbeat.training.stcp_net.objective import EpisodicLoss, bdcross_logits, prototype_logits

_WINDOW_S = 10.0
_READ_BY = 0.3  # of the time
_LEAST_READING_S = 5.0
_SAVING_S = 15.0  # the last validation and the ONNX export, on an idle laptop
_SHORT_RUN_S, _SHORT_EPOCH = 180.0, 50  # a short run validates after fewer episodes


@dataclass(frozen=True)
class Metatraining:
    """How to train. It ends after `minutes` or `steps` (episodes), whichever comes first."""

    minutes: float | None = None
    steps: int = int(PAPER_SCHEDULE.steps)
    seed: int = 0
    ways: int = EpisodeShape.ways
    shots: int = EpisodeShape.shots
    queries: int = EpisodeShape.queries
    vary_rates: bool = True
    without: tuple[str, ...] = ()  # of PARTS

    PARTS = ("wft", "lstm", "tsf", "bdcross")

    def __post_init__(self) -> None:
        if self.minutes is not None and not 0 <= self.minutes < math.inf:
            raise FewbeatError(f"--minutes must be 0 or more, not {self.minutes}.")
        if min(self.steps, self.seed, self.ways - 2, self.shots - 1, self.queries - 1) < 0:
            raise FewbeatError(
                "Give --ways 2 or more, --shots and --queries 1 or more, and no negative number."
            )
        if unknown := set(self.without) - set(self.PARTS):
            raise FewbeatError(f"--without takes {', '.join(self.PARTS)}, not {min(unknown)!r}.")

    def recipe(self, seconds: float) -> Recipe:
        epoch = _SHORT_EPOCH if seconds < _SHORT_RUN_S else PAPER_SCHEDULE.validate_every
        schedule = replace(
            PAPER_SCHEDULE, steps=self.steps, seconds=seconds, seed=self.seed, validate_every=epoch
        )
        shape = EpisodeShape(self.ways, self.shots, self.queries)
        return Recipe(schedule, shape, VARIED_RATES if self.vary_rates else Variation())


@dataclass
class Metatrained:
    """What a run did."""

    history: list[dict[str, float]] = field(default_factory=list)  # each step's metrics
    classes: list[str] = field(default_factory=list)
    windows: int = 0
    fingerprints: set[str] = field(default_factory=set)
    skipped: list[Skipped] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # a sentence on each kind of label that went unused


def metatrain_folder(
    files: Mapping[str, Path],
    labels: Sequence[Label],
    output: Path,
    settings: Metatraining = Metatraining(),
    options: ReadOptions = ReadOptions(),
    overwrite: bool = False,
    started: float | None = None,
) -> Metatrained:
    """Write an encoder to the folder `output`. The minutes count from `started` (by `time.monotonic`)."""
    seconds = math.inf if settings.minutes is None else 60 * settings.minutes
    clock, run = Clock(time.monotonic() if started is None else started, seconds), Metatrained()
    check_folder(output, overwrite)
    parts = {part: part not in settings.without for part in ("wft", "lstm", "tsf")}
    torch.manual_seed(settings.seed)
    network = StcpNet(**parts)
    if seconds and settings.steps:
        with TemporaryDirectory(prefix="fewbeat-") as scratch:  # the windows are the user's signals
            deadline = max(clock.at(_READ_BY), time.monotonic() + _LEAST_READING_S)
            examples = _read(_one_label_each(labels, run), files, options, Path(scratch), deadline, run)
            objective = EpisodicLoss(
                network, prototype_logits if "bdcross" in settings.without else bdcross_logits
            )
            run.history = metatrain(objective, examples, settings.recipe(clock.left_for_training(_SAVING_S)))
    with whole_folder(output, overwrite) as draft:
        save_encoder(network, replace(_card(settings, options, run), network_options=parts), draft)
    return run


def _one_label_each(labels: Sequence[Label], run: Metatrained) -> list[Label]:
    """The labels that episodes can use, a class at a time in turn, so that any first part has every class."""
    patients = {label.record: label.patient for label in labels if label.patient}
    by_stretch: dict[tuple[object, ...], dict[str, Label]] = defaultdict(dict)
    for label in labels:
        by_stretch[label.record, label.start_s, label.end_s][label.label] = label
    single = [label for own in by_stretch.values() if len(own) == 1 for label in own.values()]
    usable = [replace(label, patient=patients.get(label.record)) for label in single if label.label != NONE]
    if mixed := len(by_stretch) - len(single):
        run.left_out.append(
            f"Left out {mixed:,} examples with several labels, since an episode needs one each."
        )
    if unclassed := len(single) - len(usable):
        run.left_out.append(f"Left out {unclassed:,} examples labelled {NONE}, which is not a class.")
    _check_classes(sorted({label.label for label in usable}), run)
    by_class = defaultdict(list)
    for place in np.random.default_rng(0).permutation(len(usable)):
        by_class[usable[place].label].append(usable[place])
    return [label for turn in zip_longest(*by_class.values()) for label in turn if label]


def _check_classes(classes: list[str], run: Metatrained) -> None:
    if len(classes) < 2:
        found = f"only {classes[0]} is" if classes else "none is"
        problem = (
            f"Training needs two classes with two patients each, but {found} usable. Label more records."
        )
        raise FewbeatError(" ".join([problem, *run.left_out, *(item.reason for item in run.skipped[:1])]))


def _read(
    labels: list[Label],
    files: Mapping[str, Path],
    options: ReadOptions,
    scratch: Path,
    deadline: float,
    run: Metatrained,
) -> LabelledLeads:
    in_stretches = {label.record: files[label.record] for label in labels if label.start_s is not None}
    opened = dict(map_files(options.read, in_stretches, run.skipped))
    labels = [label for label in labels if label.start_s is None or label.record in opened]
    sources: list[PathOrRecording] = [
        files[label.record] if label.start_s is None else _stretch(opened[label.record], label)
        for label in labels
    ]
    cache = cache_windows(sources, Conditioning(), _WINDOW_S, options, scratch, deadline)
    for place, reason in cache.skipped.items():
        run.skipped.append(Skipped(labels[place].record, files[labels[place].record], reason))
    if unread := len(sources) - len(cache.fingerprints) - len(cache.skipped):
        run.left_out.append(
            f"There was no time to read {unread:,} more examples. Raise --minutes to use them."
        )
    whole = (mark for place, mark in cache.fingerprints.items() if labels[place].start_s is None)
    run.fingerprints = {*whole, *map(fingerprint, opened.values())}
    owners = [f"patient {label.patient}" if label.patient else f"record {label.record}" for label in labels]
    examples = LabelledLeads.from_cache(cache, [label.label for label in labels], owners)
    run.classes = sorted(set(examples.labels.tolist()) - set(examples.small_classes()))
    if small := sorted({label.label for label in labels} - set(run.classes)):
        run.left_out.append(
            f"Left out these classes, as fewer than two patients were read: {', '.join(small)}."
        )
    _check_classes(run.classes, run)
    examples = examples.subset(np.isin(examples.labels, run.classes))
    run.windows = len(examples.labels)
    return examples


def _stretch(recording: Recording, label: Label) -> Recording:
    first, last = (round((seconds or 0) * recording.fs) for seconds in (label.start_s, label.end_s))
    if first >= recording.n_samples or last > recording.n_samples + recording.fs:
        raise FewbeatError(
            f"The stretch of {label.record} that ends at {label.end_s:g} s lies outside its "
            f"{recording.duration_s:g} s. Correct start_s and end_s."
        )
    return recording.part(first, last)


def _card(settings: Metatraining, options: ReadOptions, run: Metatrained) -> Card:
    flags = {"steps": len(run.history), "seed": settings.seed, "without": settings.without or None}
    flags |= {"ways": settings.ways, "shots": settings.shots, "queries": settings.queries}
    name = "metatrain --labels CSV" + ("" if settings.vary_rates else " --no-vary-rates")
    return Card(
        kind="encoder",
        method="stcp-net" if run.history else "untrained",
        command=card_command(name, flags, options),
        conditioning=Conditioning(),
        window_s=_WINDOW_S,
        leads=[*CHANNELS],
        targets=run.classes,
        weak_spots=[
            "Reads one lead (II where there is one) and discards its amplitude.",
            f"Trained on {len(run.fingerprints)} recordings, and not evaluated on any other class.",
        ],
        fingerprints=sorted(run.fingerprints),
    )
