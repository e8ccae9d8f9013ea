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
from fewbeat.datasets.labelled import labelled_stretch, one_label_each
from fewbeat.encoder.windows import CHANNELS, UNKNOWN
from fewbeat.io import ReadOptions
from fewbeat.io.folder import map_files
from fewbeat.io.folder.scan import Skipped
from fewbeat.io.labels import Label
from fewbeat.io.output import check_folder, whole_folder
from fewbeat.nn.layers import OnChannels
from fewbeat.nn.stcp_net.loss import bdcross_logits, prototype_logits
from fewbeat.nn.stcp_net.network import STCPNet
from fewbeat.signal.fingerprint import fingerprint
from fewbeat.training.cache import PathOrRecording, cache_windows
from fewbeat.training.export import save_encoder
from fewbeat.training.loop.clock import Clock, card_command
from fewbeat.training.stcp_net.episodes import EpisodeSampler, EpisodeShape, LabelledLeads
from fewbeat.training.stcp_net.metatrain import (
    PAPER_SCHEDULE,
    VARIED_RATES,
    Recipe,
    metatrain,
    whiten_on_episodes,
)
from fewbeat.training.stcp_net.objective import EpisodicLoss
from fewbeat.training.stcp_net.variation import Variation

_WINDOW_S = 10.0
_READ_BY = 0.3  # of the time
_LEAST_READING_S = 5.0
_SAVING_S = 17.0  # the last validation, the whitening and the ONNX export, on an idle laptop
_SHORT_RUN_S = 180.0
_SHORT_EPOCH = 50  # a short run validates after fewer episodes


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

    PARTS = ("wft", "lstm", "tsf", "bdcross", "whitening")

    def __post_init__(self) -> None:
        if self.minutes is not None and not 0 <= self.minutes < math.inf:
            raise FewbeatError(f"--minutes must be 0 or more, not {self.minutes}.")
        if min(self.steps, self.seed, self.ways - 2, self.shots - 1, self.queries - 1) < 0:
            raise FewbeatError(
                "Give --ways 2 or more, --shots and --queries 1 or more, and no negative number."
            )
        if unknown := set(self.without) - set(self.PARTS):
            raise FewbeatError(f"--without takes {', '.join(self.PARTS)}, not {min(unknown)!r}.")

    def has(self, part: str) -> bool:
        return part not in self.without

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
    clock = Clock(time.monotonic() if started is None else started, seconds)
    run = Metatrained()
    check_folder(output, overwrite)
    torch.manual_seed(settings.seed)
    network = STCPNet(wft=settings.has("wft"), lstm=settings.has("lstm"), tsf=settings.has("tsf"))
    if seconds and settings.steps:
        usable, run.left_out = one_label_each(labels)
        _check_classes(sorted({label.label for label in usable}), run)
        with TemporaryDirectory(prefix="fewbeat-") as scratch:  # the windows are the user's signals
            deadline = max(clock.at(_READ_BY), time.monotonic() + _LEAST_READING_S)
            examples = _read(_classes_in_turn(usable), files, options, Path(scratch), deadline, run)
            run.history = _train(network, examples, settings, clock.left_for_training(_SAVING_S))
    card = replace(_card(settings, options, run), network_options=network.options)
    with whole_folder(output, overwrite) as draft:
        save_encoder(OnChannels(network, [UNKNOWN]), card, draft)
    return run


def _train(
    network: STCPNet, examples: LabelledLeads, settings: Metatraining, seconds: float
) -> list[dict[str, float]]:
    recipe = settings.recipe(seconds)
    rule = bdcross_logits if settings.has("bdcross") else prototype_logits
    history = metatrain(EpisodicLoss(network, rule), examples, recipe)
    if settings.has("whitening"):
        uncropped = replace(recipe.variation, crop=1.0)
        whiten_on_episodes(network, EpisodeSampler(examples, recipe.shape, uncropped))
    return history


def _classes_in_turn(labels: Sequence[Label]) -> list[Label]:
    """Shuffled, and a class at a time in turn, so that any first part has every class."""
    by_class = defaultdict(list)
    for place in np.random.default_rng(0).permutation(len(labels)):
        by_class[labels[place].label].append(labels[place])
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
        files[label.record] if label.start_s is None else labelled_stretch(opened[label.record], label)
        for label in labels
    ]
    cache = cache_windows(sources, Conditioning(), _WINDOW_S, options, scratch, deadline)
    for place, reason in cache.skipped.items():
        run.skipped.append(Skipped(labels[place].record, files[labels[place].record], reason))
    if unread := len(sources) - len(cache.fingerprints) - len(cache.skipped):
        run.left_out.append(
            f"There was no time to read {unread:,} more examples. Raise --minutes to use them."
        )
    whole = [cache.fingerprints[place] for place in cache.fingerprints if labels[place].start_s is None]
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
