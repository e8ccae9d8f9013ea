"""Adapting an encoder to a user's folder, and keeping the result only if it helps."""

import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from fewbeat.core.arrays import Bools, Floats
from fewbeat.encoder.folder import embed_folder
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.closed import balance, fit_closed
from fewbeat.heads.regressor import fit_regressor
from fewbeat.io.folder.scan import Scan
from fewbeat.run.examples import cut_stretch
from fewbeat.run.model import numbers
from fewbeat.run.run import Run
from fewbeat.training.cache import cache_windows
from fewbeat.training.export import load_network, save_encoder
from fewbeat.training.loop import Batch, Schedule, train
from fewbeat.training.loop.clock import Clock
from fewbeat.training.objectives.fine_tuning import FineTuning
from fewbeat.training.pretrain import Pretraining, pretrain

MANY_PATIENTS = 200  # from this many labelled ones on, their labels are used
_FEWEST_PATIENTS = 4
_MOST_EPOCHS = 40
_BATCH = 64
_TOO_FEW = (
    "The encoder was not adapted: a gain cannot be judged without examples of two classes "
    "(none counts as one) from four patients."
)
_STANDARD_ERRORS = 1.64  # a gain must exceed this: one-sided, 5%


def adapt(run: Run, found: Scan, start: Path, minutes: float) -> Run:
    """The run on an adapted copy of the encoder in `start`, or the run as it was. Its notice says which."""
    patients = np.unique(run.examples.groups)
    if len(patients) < _FEWEST_PATIENTS or run.examples.members.all():
        return replace(run, notice=_TOO_FEW)
    is_tuned = np.zeros(len(run.examples.groups), bool)
    with TemporaryDirectory() as scratch:
        output = Path(scratch) / "encoder"
        if len(patients) >= MANY_PATIENTS:
            is_tuned = np.isin(run.examples.groups, np.random.default_rng(0).permutation(patients)[::2])
            _fine_tune(run, is_tuned, start, output, Clock(time.monotonic(), 60 * minutes))
        else:
            sources = [Path(info.path) for info in run.folder.records]
            pretrain(sources, output, Pretraining(minutes=minutes, start=start), run.options)
        encoder = SavedEncoder(output)
    folder = embed_folder(found, encoder, run.options)
    adapted = Run.learn(
        folder,
        run.options,
        run.labels,
        run.metadata,
        encoder,
        run.model.closed,
        "number" if run.model.task == "number" else "classes",
        focus=run.model.focus,
    )
    before, after = _held_out_errors(run, ~is_tuned), _held_out_errors(adapted, ~is_tuned)
    helped = has_helped(before, after, run.examples.groups[~is_tuned])
    how = (
        "fine-tuned on half the labelled patients" if is_tuned.any() else "pretrained further on this folder"
    )
    notice = (
        f"The encoder was {how}. On patients left out, the squared error went from {before.mean():.3g} to "
        f"{after.mean():.3g}, so the result was {'kept' if helped else 'dropped'}."
    )
    if helped and is_tuned.any():
        notice += " Cross-validation over all the examples now flatters it: rely on an audit or on evaluate."
    return replace(adapted if helped else run, notice=notice)


def has_helped(before: Floats, after: Floats, groups: np.ndarray) -> bool:
    """Whether the errors fell by more than chance would explain, counting each patient once."""
    patient = np.unique(groups, return_inverse=True)[1]
    gains = np.bincount(patient, before - after) / np.bincount(patient)
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains)))


def _held_out_errors(run: Run, judged: Bools) -> Floats:
    """The squared error of each judged example when its patient is left out, among the judged alone."""
    embeddings, groups, targets = (
        run.examples.embeddings[judged],
        run.examples.groups[judged],
        _targets(run)[judged],
    )
    if run.model.task == "number":
        return np.square(fit_regressor(embeddings, targets[:, 0], groups)[1] - targets[:, 0])
    errors: Floats = np.square(fit_closed(embeddings, targets > 0).held_out(groups) - targets).sum(axis=1)
    return errors * balance(targets > 0)


def _targets(run: Run) -> Floats:
    if run.model.task == "classes":
        return run.examples.members.astype(np.float32)
    values = numbers(run.examples)
    standard: Floats = ((values - values.mean()) / (values.std() or 1))[:, None].astype(np.float32)
    return standard


def _fine_tune(run: Run, chosen: Bools, start: Path, output: Path, clock: Clock) -> None:
    encoder, network, is_number = run.model.encoder, load_network(start), run.model.task == "number"
    items = [item for item, is_chosen in zip(run.examples.items, chosen, strict=True) if is_chosen]
    stretches = [cut_stretch(run.read(item.row), item.start_s, item.end_s) for item in items]
    cache = cache_windows(stretches, encoder.card.conditioning, encoder.card.window_s, root=output.parent)
    targets = _targets(run)[chosen][cache.record]
    weights = np.ones(len(cache)) if is_number else balance(targets > 0)

    def batches(rng: np.random.Generator) -> Batch:
        windows = rng.choice(len(cache), _BATCH, p=weights / weights.sum())
        samples = encoder.fixed_length or int(0.8 * np.median(cache.length))
        signal = cache.crops(windows, cache.starts(windows, samples, rng.random(_BATCH)), samples)
        return {"signal": signal, "targets": torch.from_numpy(targets[windows])}

    schedule = Schedule(_MOST_EPOCHS * len(cache) // _BATCH, clock.left_for_training(), learning_rate=2e-3)
    train(FineTuning(network, targets.shape[1], is_number), batches, schedule)
    if calibrate := getattr(network, "calibrate", None):
        calibrate(
            cache.whole(windows)
            for windows in np.array_split(np.arange(len(cache)), 1 + len(cache) // _BATCH)
        )
    card = replace(
        encoder.card,
        method=f"{encoder.card.method}, then fine-tuned",
        command="fewbeat teach PATH... --labels CSV --adapt -o RUN",
        targets=[*encoder.card.targets, *(run.model.classes or ["a number"])],
        fingerprints=sorted(
            {*encoder.card.fingerprints, *(run.folder.records[item.row].fingerprint for item in items)}
        ),
    )
    save_encoder(network, card, output, any_length=not encoder.fixed_length)
