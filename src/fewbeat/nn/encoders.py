"""Turning anyone's PyTorch module into an encoder."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import EllipsisType
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from fewbeat.core.card import Band, Card, Conditioning
from fewbeat.core.errors import FewbeatError, require
from fewbeat.core.leads import STANDARD_LEADS, canonical_lead, split_leads
from fewbeat.core.recording import checked_rate
from fewbeat.datasets.simulator import simulate
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.encoder.windows import CHANNELS, UNKNOWN
from fewbeat.io.output import whole_folder
from fewbeat.nn.beat_ssl.method import BeatSSL
from fewbeat.nn.layers import OnChannels
from fewbeat.nn.nerula.method import NERULA
from fewbeat.nn.self_supervised import SelfSupervised
from fewbeat.nn.stcp_net.network import STCPNet
from fewbeat.nn.weights import stored_name
from fewbeat.signal.conditioning import condition

_WINDOW_S = 10.0  # quality is judged, and the filter applied, over this much at least
_LARGEST_BYTES = 2**31  # of one ONNX file
_TOLERANCE = 1e-3  # of the largest feature
_TRIAL_RHYTHMS = ("sinus", "atrial-fibrillation", "ventricular-bigeminy")


def save_encoder(
    module: nn.Module,
    folder: str | os.PathLike[str],
    *,
    fs: float,
    leads: str | Sequence[str] | int,
    seconds: float = 10.0,
    band: Band | EllipsisType | None = ...,
    overwrite: bool = False,
) -> Path:
    """Save a module as an encoder: a folder that `--encoder`, `--from` and `fewbeat.Encoder` take.

    Using it needs neither PyTorch nor the module's code. Records of any rate and length are resampled,
    filtered and cut for it, and the embeddings of their pieces are averaged.

    Args:
        module: Maps float32 (batch, leads, samples) in mV, on the CPU, to (batch, features).
        folder: Where to write it.
        fs: The sampling rate that it takes, in Hz.
        leads: The standard leads that it takes, in its order. A record without them is skipped, unless
            they are limb leads that follow from two others. ``["ECG"]`` or 1 means one lead of any position:
            lead II, or else the best that the record has.
        seconds: The length that it takes.
        band: Its pass band in Hz, of which one edge may be None. None gives it the signal as recorded.
            The default is None, or for a paper's `pretrained` module the band that it was trained on.
        overwrite: Replace an earlier encoder in `folder`.

    Returns:
        The folder.
    """
    require("onnxscript", extra="train")
    from fewbeat.nn.export import write_encoder

    if not isinstance(module, nn.Module):
        raise FewbeatError(f"Give an instance of torch.nn.Module, not {type(module).__name__}.")
    if band is ...:
        band = module.band if isinstance(module, SelfSupervised | STCPNet) else None
    if type(module) in (BeatSSL, NERULA):
        module = cast(SelfSupervised, module).encoder  # which `pretrain --from` can then train further
    _check_size(module)
    network = OnChannels(module, _own_leads(leads))
    card = _card(module, _conditioning(checked_rate(fs), band), seconds)
    trial = _trial_signals(card)
    with _evaluating(module), whole_folder(Path(folder), overwrite) as draft:
        expected = _embed(network, trial)
        try:
            write_encoder(network, card, draft, any_length=False, halve=False)
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().splitlines()[0]
            raise FewbeatError(
                f"PyTorch cannot export this module to ONNX: {cause}. It must take any size of batch, "
                "and no `if` in it may depend on the signal's values."
            ) from error
        _check_export(SavedEncoder(draft), trial, expected)
    return Path(folder)


def _check_size(module: nn.Module) -> None:
    size = sum(tensor.nbytes for tensor in (*module.parameters(), *module.buffers()))
    if size >= _LARGEST_BYTES:
        raise FewbeatError(f"The module holds {size / 1e9:.1f} GB of weights, and an encoder at most 2.1 GB.")


def _own_leads(leads: str | Sequence[str] | int) -> list[str]:
    if isinstance(leads, int):  # a count names no lead, which only a lone one can do without
        names = [UNKNOWN] * leads
    else:
        names = [canonical_lead(name) for name in split_leads(leads)]
    if names in (["ECG"], [UNKNOWN]):
        return [UNKNOWN]
    if not names or not set(names) <= set(STANDARD_LEADS):
        raise FewbeatError(
            f"leads is {leads!r}. Name the module's leads in its order, from {', '.join(STANDARD_LEADS)}; "
            'or give ["ECG"] for one lead of any position.'
        )
    return names


def _conditioning(fs: float, band: Band | None) -> Conditioning:
    problem = f"band is {band!r}. Give (low, high) in Hz, from 0 to fs / 2 = {fs / 2:g}, or None."
    try:
        low, high = (None if edge is None else float(edge) for edge in band or (None, None))
    except (TypeError, ValueError):
        raise FewbeatError(problem) from None
    if not 0 <= (low or 0) < (fs / 2 if high is None else high) <= fs / 2:
        raise FewbeatError(problem)
    return Conditioning(fs, low or None, high)


def _card(module: nn.Module, conditioning: Conditioning, seconds: float) -> Card:
    if not 1 <= seconds * conditioning.rate_hz < math.inf:
        raise FewbeatError(f"seconds is {seconds!r}. Give the length of the module's input, such as 2.")
    return Card(
        kind="encoder",
        method=f"the PyTorch module {type(module).__name__}",
        command="fewbeat.nn.save_encoder",
        conditioning=conditioning,
        window_s=max(_WINDOW_S, float(seconds)),
        leads=list(CHANNELS),
        input_s=float(seconds),
        network_options=getattr(module, "options", {}) if stored_name(module) else {},
        weak_spots=["What it was trained on is not known, so overlap with your records cannot be detected."],
    )


def _trial_signals(card: Card) -> Tensor:
    """Simulated ECGs as the encoder will get them: (3, CHANNELS, samples)."""
    signals = torch.zeros(len(_TRIAL_RHYTHMS), len(CHANNELS), card.input_samples)
    for seed, rhythm in enumerate(_TRIAL_RHYTHMS):
        ecg = simulate(rhythm, duration_s=card.window_s + 1, seed=seed).recording
        conditioned = condition(ecg.signal, ecg.fs, card.conditioning)
        signals[seed, :-1] = torch.from_numpy(conditioned[:, : card.input_samples])
    return signals


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    """Each part gets its mode back, since the user may be in the middle of training."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for part, was_training in modes.items():
            part.training = was_training


@torch.no_grad()
def _embed(network: OnChannels, signals: Tensor) -> Tensor:
    shape = tuple(network.select(signals).shape)
    try:
        embeddings = network(signals)
    except (RuntimeError, ValueError, TypeError, IndexError) as error:
        raise FewbeatError(
            f"The module fails on a float32 CPU tensor of shape {shape}: (batch, leads, fs × seconds). "
            f"Check leads, fs and seconds. It says: {error}"
        ) from error
    if not isinstance(embeddings, Tensor) or embeddings.ndim != 2 or len(embeddings) != len(signals):
        found = tuple(embeddings.shape) if isinstance(embeddings, Tensor) else type(embeddings).__name__
        raise FewbeatError(
            f"For an input of shape {shape} the module returns {found}, and an encoder must return one "
            "tensor of (batch, features). Wrap it in a module that pools its embedding over time."
        )
    if not embeddings.isfinite().all():
        raise FewbeatError("The module returns NaN or infinity for an ordinary ECG in mV. Check its weights.")
    return embeddings


def _check_export(saved: SavedEncoder, signals: Tensor, expected: Tensor) -> None:
    """The saved file must compute what the module does, for a batch and for a record alone."""
    allowed = _TOLERANCE * float(expected.abs().max())
    for count in (len(signals), 1):
        error = np.abs(saved.embed(signals[:count].numpy()) - expected[:count].numpy()).max()
        if not error <= allowed:
            raise FewbeatError(
                f"The saved encoder differs from the module by {error:.3g}. In evaluation mode, a record's "
                "embedding must depend neither on chance nor on the other records of its batch."
            )
