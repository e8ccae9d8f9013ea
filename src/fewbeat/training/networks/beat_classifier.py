"""Naming beats as a reader does: against the same patient's usual beat and usual cycle."""

import torch
from torch import Tensor, nn
from torch.nn import functional

SHAPE = 80  # samples at 100 Hz, with the R peak in the middle
_P, _QRS, _T = slice(10, 34), slice(30, 52), slice(52, 80)
_CLASSES = 5
_WIDTH = 64
_NEAR, _FAR = 5, 36  # beats either way


class BeatClassifier(nn.Module):
    """Shapes (batch, beats, SHAPE), cycles and lead numbers (batch, beats) to logits (batch, beats, 5).

    A first pass guesses which beats are the patient's own. Their mean shape and cycle are the yardstick
    of a second pass, in which beats that look alike also share their evidence. A cycle of 0 is unknown,
    and lead -1 is padding.
    """

    def __init__(self) -> None:
        super().__init__()
        self.own_shape, self.shape_change = _ShapeEncoder(1), _ShapeEncoder(2)
        self.timing = nn.Linear(12, _WIDTH)
        self.first_pass = _AlongBeats((1, 2))
        self.first_guess = nn.Linear(_WIDTH, _CLASSES)
        self.comparison = nn.Sequential(nn.Linear(20, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))
        self.sharpness = nn.Parameter(torch.tensor([2.5, 1.5]))
        self.shared = nn.Linear(2 * 16 + 2, _WIDTH)
        self.to_share = nn.Linear(_WIDTH, 16)
        self.second_pass = _AlongBeats((1, 2, 4))
        self.answer = nn.Linear(_WIDTH, _CLASSES)

    def forward(self, shapes: Tensor, cycles: Tensor, leads: Tensor) -> Tensor:
        return self.both_passes(shapes, cycles, leads)[1]

    def both_passes(self, shapes: Tensor, cycles: Tensor, leads: Tensor) -> tuple[Tensor, Tensor]:
        present, known = (leads >= 0).float()[..., None], (cycles > 0).float()[..., None]
        place = torch.arange(leads.shape[1], device=leads.device, dtype=leads.dtype)
        apart = (place[:, None] - place).abs()
        near, far = (functional.relu(1 - apart / reach) for reach in (_NEAR, _FAR))
        same_lead = far * (leads[:, :, None] == leads[:, None]).float()
        cycle = cycles.clamp(min=0.15).log()[..., None]
        shapes = shapes - shapes[..., 20:35].mean(dim=2, keepdim=True)

        state = self.own_shape(shapes[:, :, None]) + self.timing(_timing(cycle, known, near, far))
        state = self.first_pass(state, present)
        guess = self.first_guess(state)
        probabilities = guess.detach().softmax(dim=2)
        own = (probabilities[..., :1] + probabilities[..., 4:]) ** 2 * present + 1e-3
        conducted = (1 - probabilities[..., 2:4].sum(dim=2, keepdim=True)) ** 2 * present

        usual = _mean(shapes, same_lead, own + 0.05 * conducted)
        size = (
            usual[..., _QRS].amax(dim=2, keepdim=True) - usual[..., _QRS].amin(dim=2, keepdim=True)
        ) + 0.05
        change = self.shape_change(torch.stack([shapes - usual, usual], dim=2) / size[..., None])
        contrasts = [_shape_contrast(shapes, usual, same_lead, own), _cycle_contrast(cycle, known, far, own)]
        state = state + change + self.comparison(torch.cat(contrasts, dim=2))
        state = state + self.shared(self._from_look_alikes(shapes, self.to_share(state), same_lead))
        return guess, self.answer(self.second_pass(state, present))

    def _from_look_alikes(self, shapes: Tensor, evidence: Tensor, same_lead: Tensor) -> Tensor:
        """The mean evidence and the share of the beats with a like QRS, and of those with a like P."""
        gathered = []
        for part, sharpness in zip((_QRS, _P), self.sharpness.exp(), strict=True):
            unit = _unit(shapes[..., part])
            alike = ((unit @ unit.mT - 1) * sharpness).exp() * same_lead
            total = alike.sum(dim=2, keepdim=True)
            gathered += [alike @ evidence / (total + 1e-3), total / same_lead.sum(dim=2, keepdim=True)]
        return torch.cat(gathered, dim=2)


class _ShapeEncoder(nn.Module):
    """(batch, beats, curves, SHAPE) to (batch, beats, _WIDTH): strided convolutions as matrix products."""

    def __init__(self, curves: int) -> None:
        super().__init__()
        self.fine, self.coarse = nn.Linear(2 * curves * 8, 24), nn.Linear(3 * 24, 24)
        self.whole = nn.Linear(9 * 24, _WIDTH)

    def forward(self, curves: Tensor) -> Tensor:
        both = torch.cat([2 * curves, functional.softsign(8 * curves)], dim=2)
        steps = both.unflatten(3, (-1, 4)).transpose(2, 3).flatten(3)
        fine = self.fine(torch.cat([steps[:, :, :-1], steps[:, :, 1:]], dim=3)).relu()
        coarse = self.coarse(torch.cat([fine[:, :, :-1:2], fine[:, :, 1::2], fine[:, :, 2::2]], dim=3)).relu()
        encoded: Tensor = self.whole(functional.dropout(coarse.flatten(2), 0.1, self.training))
        return encoded


class _AlongBeats(nn.Module):
    """Residual convolutions from each beat to its neighbours."""

    def __init__(self, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.dilations = dilations
        self.norm = nn.LayerNorm(_WIDTH)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(3 * _WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))
            for _ in dilations
        )

    def forward(self, state: Tensor, present: Tensor) -> Tensor:
        for dilation, layer in zip(self.dilations, self.layers, strict=True):
            seen = self.norm(state) * present
            state = state + layer(torch.cat([_shift(seen, -dilation), seen, _shift(seen, dilation)], dim=2))
        normed: Tensor = self.norm(state)
        return normed


def _shift(values: Tensor, beats: int) -> Tensor:
    """The value of the beat that many later, or zero."""
    if beats > 0:
        return functional.pad(values, (0, 0, 0, beats))[:, beats:]
    return functional.pad(values, (0, 0, -beats, 0))[:, :beats]


def _mean(values: Tensor, neighbours: Tensor, weight: Tensor) -> Tensor:
    return neighbours @ (values * weight) / (neighbours @ weight + 1e-6)


def _unit(curves: Tensor) -> Tensor:
    return functional.normalize(curves - curves.mean(dim=2, keepdim=True), dim=2, eps=1e-4)


def _timing(cycle: Tensor, known: Tensor, near: Tensor, far: Tensor) -> Tensor:
    """Each log cycle against its neighbours, and how unsteady the rhythm is."""
    paired = known * _shift(known, -1)
    step = (cycle - _shift(cycle, -1)) * paired
    early = torch.cat([(cycle - _mean(cycle, reach, known)) * known for reach in (near, far)], dim=2)
    steps = torch.cat([step, _shift(step, 1)], dim=2)
    unsteady = [_mean((12 * step).abs().tanh(), reach, paired) for reach in (near, far)]
    return torch.cat([cycle * known, known, 3 * early, 2 * steps, (10 * steps).tanh(), *unsteady,
                      (10 * early).tanh()], dim=2)  # fmt: skip


def _cycle_contrast(cycle: Tensor, known: Tensor, far: Tensor, own: Tensor) -> Tensor:
    """The cycles before and after each beat against the patient's own, also in units of their scatter."""
    weight = known * own * (_shift(own, -1) + 0.05)
    off = (cycle - _mean(cycle, far, weight)) * known
    scatter = _mean(off.abs(), far, weight) + 0.01
    both = torch.cat([off, _shift(off, 1)], dim=2)
    return torch.cat([3 * both, (both / scatter / 4).tanh(), scatter.log() / 2 + 1.5], dim=2)


def _shape_contrast(shapes: Tensor, usual: Tensor, same_lead: Tensor, own: Tensor) -> Tensor:
    """For P, QRS and T: likeness to the usual beat in form, height and slope, and how much beats vary."""
    measures = []
    for part in (_P, _QRS, _T):
        this, that = shapes[..., part], usual[..., part]
        unlike = (1.005 - (_unit(this) * _unit(that)).sum(dim=2, keepdim=True)).log() / 2 + 1
        variation = _mean(unlike, same_lead, own)
        height, slope = (
            ((a.var(dim=2, keepdim=True) + 1e-5) / (b.var(dim=2, keepdim=True) + 1e-5)).log() / 2
            for a, b in ((this, that), (this.diff(dim=2), that.diff(dim=2)))
        )
        measures += [unlike, unlike - variation, height, slope, 2 * (slope - height)]
    return torch.cat(measures, dim=2)
