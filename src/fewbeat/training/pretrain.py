"""Training an encoder on a user's recordings, without labels."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
from torch import nn

from fewbeat.core.card import Card, Conditioning
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.encoder.saved import SavedEncoder, encoder_folder
from fewbeat.encoder.windows import CHANNELS
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import PathLike, Paths, Scan, Skipped, scan
from fewbeat.io.output import check_folder, whole_folder
from fewbeat.nn.export import is_traceable
from fewbeat.training.cache import PathOrRecording, cache_windows, sources_key
from fewbeat.training.companion import Companion
from fewbeat.training.export import load_network, save_encoder
from fewbeat.training.loop.clock import Clock, card_command
from fewbeat.training.loop.curves import save_curves
from fewbeat.training.loop.distributed import launched
from fewbeat.training.loop.resuming import CHECKPOINT_FILE, has_checkpoint, resumable
from fewbeat.training.methods import BATCH_SIZE, Method, find_method, fit, make_corpus
from fewbeat.training.networks.two_tower import TwoTower
from fewbeat.training.objectives.base import Corpus

DEFAULT_MINUTES = 10.0
_WINDOW_S = 10.0
_RATES_HZ = (50, 1000)
_READ_BY, _ANNOTATE_BY = 0.25, 0.4  # shares of the time by which reading and finding beats end
_SLOW_SAVING_S = 25.0  # of a network that cannot be traced
_FROM_TRAINED = 0.1  # of the learning rate, so that a trained encoder is adapted and not overwritten
_COLLAPSED_SPREAD, _COLLAPSED_RANK = 0.01, 1.5


@dataclass(frozen=True)
class Pretraining:
    """How to pretrain, as the command's options. With neither `minutes` nor `steps`, it takes 10 minutes."""

    method: str = "beat-ssl"
    minutes: float | None = None
    steps: int | None = None
    start: str | Path | None = None  # a shipped encoder or an encoder's folder; None starts from scratch
    seed: int = 0
    batch_size: int = BATCH_SIZE
    learning_rate: float | None = None
    rate_hz: float | None = None  # 100, or the rate of `start`

    def __post_init__(self) -> None:
        find_method(self.method)
        if self.minutes is not None and not 0 <= self.minutes < math.inf:
            raise FewbeatError(f"--minutes must be 0 or more, not {self.minutes}.")
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise FewbeatError(f"--learning-rate must be above 0, not {self.learning_rate}.")
        if min(self.steps or 0, self.seed, self.batch_size - 2) < 0:
            raise FewbeatError("--steps and --seed must be 0 or more, and --batch-size 2 or more.")
        if self.rate_hz is not None and self.start is not None:
            raise FewbeatError("An encoder given with --from keeps its own rate. Leave out --rate.")
        if self.rate_hz is not None and not _RATES_HZ[0] <= self.rate_hz <= _RATES_HZ[1]:
            raise FewbeatError(
                f"--rate must be from {_RATES_HZ[0]} to {_RATES_HZ[1]} Hz, not {self.rate_hz}."
            )

    @property
    def seconds(self) -> float:
        if self.minutes is None:
            return 60 * DEFAULT_MINUTES if self.steps is None else math.inf
        return 60 * self.minutes


@dataclass(frozen=True)
class Pretrained:
    """What a run did."""

    history: list[dict[str, float]] = field(default_factory=list)  # each step's metrics
    records: int = 0
    windows: int = 0
    skipped: list[Skipped] = field(default_factory=list)  # records, with the reason
    resumed: bool = False
    used_all: bool = True  # or the time was too short to prepare all the data

    def recent(self, metric: str) -> float:
        return float(np.mean([row[metric] for row in self.history[-20:]]))

    @property
    def has_collapsed(self) -> bool:
        too_flat = self.windows >= BATCH_SIZE and self.recent("rank") < _COLLAPSED_RANK
        return too_flat or self.recent("spread") < _COLLAPSED_SPREAD

    @property
    def waiting_share(self) -> float:
        """The share of the training time that was spent waiting for data and augmentation."""
        return sum(row["waiting_s"] for row in self.history) / sum(row["seconds"] for row in self.history)


def pretrain(
    paths: Paths,
    output: PathLike,
    settings: Pretraining = Pretraining(),
    options: ReadOptions = ReadOptions(),
    overwrite: bool = False,
    started: float | None = None,
) -> Pretrained:
    """Train an encoder without labels. Called again after a kill, it goes on where it was.

    Args:
        paths: Folders or files; or recordings, in a list or by their ids; or an array of records.
        output: The folder in which to write the encoder.
        settings: The method, and how long to train.
        options: The rate, unit and leads of files that do not state them.
        overwrite: Replace an earlier encoder, or give up an unfinished run with other settings.
        started: When the minutes began, by `time.monotonic` (default: now). They include saving.
    """
    clock = Clock(time.monotonic() if started is None else started, settings.seconds)
    sources = _in_memory(paths)
    found = Scan({}, []) if sources else scan(paths, options=options)
    run = _pretrain(sources or found.files, Path(output), settings, options, overwrite, clock)
    return replace(run, skipped=found.skipped + run.skipped)


def _in_memory(paths: Paths) -> dict[str, PathOrRecording]:
    """By id, if there are recordings among them. A scan would copy those to a new file at every call."""
    if isinstance(paths, list | tuple):
        paths = dict(enumerate(paths))
    if not isinstance(paths, Mapping) or not any(isinstance(item, Recording) for item in paths.values()):
        return {}
    return {str(key): item if isinstance(item, Recording) else Path(item) for key, item in paths.items()}


def _pretrain(
    sources: Mapping[str, PathOrRecording],
    output: Path,
    settings: Pretraining,
    options: ReadOptions,
    overwrite: bool,
    clock: Clock,
) -> Pretrained:
    check_folder(output, overwrite)
    launched().wait_for_everyone()  # before one process can write what another would then refuse
    start = _Start.afresh(settings) if settings.start is None else _Start.saved(settings.start, settings)
    if settings.seconds == 0 or settings.steps == 0:
        _save(start, start.card, [], output, overwrite)
        return Pretrained()
    # Shuffled, so that whatever is read in time is a fair sample.
    records = np.random.default_rng(settings.seed).permutation(list(sources)).tolist()
    shuffled = [sources[record] for record in records]
    identity = asdict(settings) | {"minutes": None, "start": start.digest}
    with resumable(output, identity | {"files": sources_key(shuffled, options)}, overwrite) as folder:
        resumed = has_checkpoint(folder)
        corpus = _read(shuffled, options, start, folder, Clock(0, 0) if resumed else clock)
        cache = corpus.cache
        history = _train(start, corpus, settings, clock)
        seen = np.unique(cache.record[corpus.windows])
        fingerprints = {cache.fingerprints[position] for position in seen}
        card = _trained_card(start, settings, options, len(history), fingerprints)
        _save(start, card, history, output, overwrite)
    skipped = []
    for position, reason in sorted(cache.skipped.items(), key=lambda item: records[item[0]]):
        source = shuffled[position]
        skipped.append(Skipped(records[position], source if isinstance(source, Path) else Path(), reason))
    used_all = cache.is_complete and len(corpus.windows) == len(cache)
    return Pretrained(history, len(seen), len(corpus.windows), skipped, resumed, used_all)


@dataclass(frozen=True)
class _Start:
    """The encoder before training, and the method as it applies to that encoder."""

    network: nn.Module
    card: Card
    method: Method
    any_length: bool = True
    digest: str | None = None

    @classmethod
    def afresh(cls, settings: Pretraining) -> "_Start":
        method = _method(settings)
        rate_hz = settings.rate_hz or Conditioning().rate_hz
        card = Card(
            kind="encoder",
            method="untrained",
            command=_command(settings, ReadOptions(), steps=0),
            conditioning=Conditioning(rate_hz, lowpass_hz=min(0.4 * rate_hz, 150.0)),
            window_s=_WINDOW_S,
            leads=list(CHANNELS),
            network_options={"rate_hz": rate_hz},
        )
        return cls(method.untrained(rate_hz, settings.seed), card, method)

    @classmethod
    def saved(cls, name: str | Path, settings: Pretraining) -> "_Start":
        method = _method(settings)
        encoder = SavedEncoder.open(name)
        rate_hz = encoder.card.conditioning.rate_hz
        if encoder.card.network:
            network = load_network(encoder_folder(name))
        else:
            network = Companion(method.untrained(rate_hz, settings.seed), encoder)
        spares_the_rest = isinstance(network, Companion | TwoTower)
        if not settings.learning_rate and not spares_the_rest:
            method = replace(method, learning_rate=_FROM_TRAINED * method.learning_rate)
        if encoder.fixed_length:
            method = replace(method, crop_s=encoder.fixed_length / rate_hz)
        return cls(network, encoder.card, method, not encoder.fixed_length, encoder.digest.hex())


def _method(settings: Pretraining) -> Method:
    method = find_method(settings.method)
    return replace(method, learning_rate=settings.learning_rate or method.learning_rate)


def _train(start: _Start, corpus: Corpus, settings: Pretraining, clock: Clock) -> list[dict[str, float]]:
    steps = math.inf if settings.steps is None else settings.steps
    if is_traceable(start.network):
        seconds = clock.left_for_training()
    else:
        seconds = clock.left_for_training(_SLOW_SAVING_S)
    schedule = start.method.schedule(steps, seconds, settings.seed)
    checkpoint = corpus.cache.folder / CHECKPOINT_FILE
    _, history = fit(start.method, start.network, corpus, schedule, settings.batch_size, checkpoint)
    return history


def _read(
    sources: Sequence[PathOrRecording], options: ReadOptions, start: _Start, folder: Path, clock: Clock
) -> Corpus:
    def read_until(clock: Clock) -> Corpus:
        card = start.card
        cache = cache_windows(
            sources, card.conditioning, card.window_s, options, folder, clock.at(_READ_BY), card.own_leads
        )
        if len(cache) < 2:
            raise FewbeatError("Pretraining compares windows, and there is only one. Give more recordings.")
        windows = np.random.default_rng(0).permutation(len(cache))
        return make_corpus(start.method, cache, windows, clock.at(_ANNOTATE_BY))

    corpus = read_until(clock)
    if launched().num_processes == 1:
        return corpus
    launched().wait_for_everyone()  # the processes took turns: now all see all that was read
    return read_until(Clock(0, 0))


def _trained_card(
    start: _Start, settings: Pretraining, options: ReadOptions, steps: int, fingerprints: set[str]
) -> Card:
    card = start.card
    unevaluated = f"Pretrained on {len(fingerprints)} recordings, and not evaluated since."
    return replace(
        card,
        method=settings.method if settings.start is None else f"{card.method}, then {settings.method}",
        command=_command(settings, options, steps),
        targets=list(dict.fromkeys(card.targets + start.method.targets)),
        weak_spots=[*card.weak_spots, unevaluated],
        fingerprints=sorted(fingerprints.union(card.fingerprints)),
    )


def _command(settings: Pretraining, options: ReadOptions, steps: int) -> str:
    flags = {
        "method": settings.method,
        "steps": steps,
        "seed": settings.seed,
        "batch_size": settings.batch_size,
        "learning_rate": settings.learning_rate,
        "rate": settings.rate_hz,
        "from": settings.start and Path(settings.start).name,
    }
    return card_command("pretrain", flags, options)


def _save(start: _Start, card: Card, history: list[dict[str, float]], output: Path, overwrite: bool) -> None:
    if launched().is_main_process:
        with whole_folder(output, overwrite) as draft:
            if isinstance(start.network, Companion):
                start.network.save(card, draft)
            else:
                save_encoder(start.network, card, draft, any_length=start.any_length)
            if history:
                save_curves(history, draft)
