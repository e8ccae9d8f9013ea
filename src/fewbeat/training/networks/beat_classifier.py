"""Naming beats as a reader does: against the same patient's usual beat and usual cycle."""

import torch
from torch import Tensor, nn
from torch.nn import functional

SHAPE = 80  # samples at 100 Hz, with the R peak in the middle
CUES = 2
_P, _QRS, _T = slice(10, 34), slice(30, 52), slice(52, 80)
_BASELINE = slice(20, 35)
_OUTCOMES = 6
_N, _S, _V, _F, _Q, _ARTEFACT = range(_OUTCOMES)
_WIDTH, _SHAPE_WIDTH, _SHARED_WIDTH = 80, 32, 16
_NEAR, _FAR = 5, 36  # beats either way
_SHORTEST_CYCLE_S = 0.15


class BeatClassifier(nn.Module):
    """A first pass guesses which beats are the patient's usual ones.

    Their mean shape and cycle are the yardstick of a second pass, in which beats that look alike
    also share their evidence.
    """

    def __init__(self) -> None:
        super().__init__()
        self.shape = _ShapeEncoder(curves=1)
        self.timing = nn.Linear(12, _WIDTH)
        self.cues = nn.Linear(2 * CUES, _WIDTH)
        self.first_pass = _AlongBeats(dilations=(1, 2))
        self.first_guess = nn.Linear(_WIDTH, _OUTCOMES)
        self.shape_change = _ShapeEncoder(curves=2)
        self.comparison = nn.Sequential(nn.Linear(20, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))
        self.log_sharpness = nn.Parameter(torch.tensor([2.5, 1.5]))  # of likeness in QRS and in P
        self.to_share = nn.Linear(_WIDTH, _SHARED_WIDTH)
        self.shared = nn.Linear(2 * (_SHARED_WIDTH + 1), _WIDTH)
        self.second_pass = _AlongBeats(dilations=(1, 2, 4))
        self.answer = nn.Linear(_WIDTH, _OUTCOMES)

    def forward(self, shapes: Tensor, cycles: Tensor, leads: Tensor, cues: Tensor) -> Tensor:
        """Logits (batch, beats, 6) of N, S, V, F, Q and artefact.

        Args:
            shapes: (batch, beats, SHAPE).
            cycles: (batch, beats) seconds since the beat before, or 0 if unknown.
            leads: (batch, beats) the lead that each shape is from, or -1 for padding.
            cues: (batch, beats, CUES) the detector's score and the lead's clarity.
        """
        return self.both_passes(shapes, cycles, leads, cues)[1]

    def both_passes(
        self, shapes: Tensor, cycles: Tensor, leads: Tensor, cues: Tensor
    ) -> tuple[Tensor, Tensor]:
        present = (leads >= 0).float()[..., None]
        known = (cycles > 0).float()[..., None]
        log_cycle = cycles.clamp(min=_SHORTEST_CYCLE_S).log()[..., None]
        shapes = shapes - shapes[..., _BASELINE].mean(dim=2, keepdim=True)
        near, far = _nearness(leads, _NEAR), _nearness(leads, _FAR)
        same_lead = far * (leads[:, :, None] == leads[:, None]).float()

        cue_contrast = cues - _mean(cues, same_lead, present)
        state = self.shape(shapes[:, :, None])
        state = state + self.timing(_timing(log_cycle, known, near, far))
        state = state + self.cues(3 * torch.cat([cues - 0.8, cue_contrast], dim=2))
        state = self.first_pass(state, present)
        guess = self.first_guess(state)

        probabilities = guess.detach().softmax(dim=2)[..., None]
        is_usual = (probabilities[:, :, _N] + probabilities[:, :, _Q]) ** 2 * present + 1e-3
        is_conducted = (probabilities[:, :, _N] + probabilities[:, :, _S]) ** 2 * present
        usual = _mean(shapes, same_lead, is_usual + 0.05 * is_conducted)
        height = usual[..., _QRS].amax(dim=2, keepdim=True) - usual[..., _QRS].amin(dim=2, keepdim=True)
        change = torch.stack([shapes - usual, usual], dim=2) / (height[..., None] + 0.05)
        contrasts = [
            _shape_contrast(shapes, usual, same_lead, is_usual),
            _cycle_contrast(log_cycle, known, far, is_usual),
        ]
        state = state + self.shape_change(change) + self.comparison(torch.cat(contrasts, dim=2))
        state = state + self.shared(self._from_look_alikes(shapes, self.to_share(state), same_lead))
        return guess, self.answer(self.second_pass(state, present))

    def _from_look_alikes(self, shapes: Tensor, evidence: Tensor, same_lead: Tensor) -> Tensor:
        """The mean evidence and the share of the beats with a like QRS, and of those with a like P."""
        gathered = []
        for wave, sharpness in zip((_QRS, _P), self.log_sharpness.exp(), strict=True):
            unit = _unit(shapes[..., wave])
            correlations = unit @ unit.transpose(1, 2)
            alike = ((correlations - 1) * sharpness).exp() * same_lead
            total = alike.sum(dim=2, keepdim=True)
            gathered.append(alike @ evidence / (total + 1e-3))
            gathered.append(total / same_lead.sum(dim=2, keepdim=True))
        return torch.cat(gathered, dim=2)


class _ShapeEncoder(nn.Module):
    """(batch, beats, curves, SHAPE) to (batch, beats, _WIDTH): strided convolutions as matrix products."""

    def __init__(self, curves: int) -> None:
        super().__init__()
        self.fine = nn.Linear(2 * curves * 12, _SHAPE_WIDTH)  # 12 samples, every 4: 18 places
        self.coarse = nn.Linear(3 * _SHAPE_WIDTH, _SHAPE_WIDTH)  # 3 of those at a time: 6 places
        self.whole = nn.Linear(6 * _SHAPE_WIDTH, _WIDTH)

    def forward(self, curves: Tensor) -> Tensor:
        magnified = functional.softsign(8 * curves)  # shows P waves
        both = torch.cat([2 * curves, magnified], dim=2)
        steps = both.unflatten(3, (-1, 4)).transpose(2, 3).flatten(3)
        windows = torch.cat([steps[:, :, :-2], steps[:, :, 1:-1], steps[:, :, 2:]], dim=3)
        fine = self.fine(windows).relu()
        coarse = self.coarse(fine.unflatten(2, (6, 3)).flatten(3)).relu()
        encoded: Tensor = self.whole(coarse.flatten(2))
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
            neighbourhood = torch.cat([_shift(seen, -dilation), seen, _shift(seen, dilation)], dim=2)
            state = state + layer(neighbourhood)
        normed: Tensor = self.norm(state)
        return normed


def _nearness(leads: Tensor, reach: int) -> Tensor:
    """(beats, beats) weights that fall from 1 to 0 over `reach` beats."""
    place = torch.arange(leads.shape[1], device=leads.device, dtype=leads.dtype)
    return functional.relu(1 - (place[:, None] - place).abs() / reach)


def _shift(values: Tensor, beats: int) -> Tensor:
    """The value of the beat that many later, or zero."""
    if beats > 0:
        return functional.pad(values, (0, 0, 0, beats))[:, beats:]
    return functional.pad(values, (0, 0, -beats, 0))[:, :beats]


def _mean(values: Tensor, neighbours: Tensor, weight: Tensor) -> Tensor:
    """Of (batch, beats, channels), over each beat's (beats, beats) neighbours, each with its weight."""
    return neighbours @ (values * weight) / (neighbours @ weight + 1e-6)


def _unit(curves: Tensor) -> Tensor:
    return functional.normalize(curves - curves.mean(dim=2, keepdim=True), dim=2, eps=1e-4)


def _timing(log_cycle: Tensor, known: Tensor, near: Tensor, far: Tensor) -> Tensor:
    """Each log cycle against its neighbours, and how unsteady the rhythm is."""
    both_known = known * _shift(known, -1)
    step = (log_cycle - _shift(log_cycle, -1)) * both_known
    steps = torch.cat([step, _shift(step, 1)], dim=2)
    lateness = torch.cat([log_cycle - _mean(log_cycle, reach, known) for reach in (near, far)], dim=2) * known
    unsteadiness = [_mean((12 * step).abs().tanh(), reach, both_known) for reach in (near, far)]
    plain = [log_cycle * known, known, 3 * lateness, 2 * steps]
    magnified = [(10 * steps).tanh(), (10 * lateness).tanh()]
    return torch.cat([*plain, *magnified, *unsteadiness], dim=2)


def _cycle_contrast(log_cycle: Tensor, known: Tensor, far: Tensor, is_usual: Tensor) -> Tensor:
    """The cycles before and after each beat against the usual one, also in units of its scatter."""
    weight = known * is_usual * (_shift(is_usual, -1) + 0.05)
    deviation = (log_cycle - _mean(log_cycle, far, weight)) * known
    scatter = _mean(deviation.abs(), far, weight) + 0.01
    both = torch.cat([deviation, _shift(deviation, 1)], dim=2)
    return torch.cat([3 * both, (both / scatter / 4).tanh(), scatter.log() / 2 + 1.5], dim=2)


def _shape_contrast(shapes: Tensor, usual: Tensor, same_lead: Tensor, is_usual: Tensor) -> Tensor:
    """For P, QRS and T: likeness to the usual beat in form, height and slope, and how much beats vary."""
    measures = []
    for wave in (_P, _QRS, _T):
        this, that = shapes[..., wave], usual[..., wave]
        correlation = (_unit(this) * _unit(that)).sum(dim=2, keepdim=True)
        unlikeness = (1.005 - correlation).log() / 2 + 1
        usual_unlikeness = _mean(unlikeness, same_lead, is_usual)
        height = _log_size_ratio(this, that)
        slope = _log_size_ratio(this.diff(dim=2), that.diff(dim=2))
        measures += [unlikeness, unlikeness - usual_unlikeness, height, slope, 2 * (slope - height)]
    return torch.cat(measures, dim=2)


def _log_size_ratio(this: Tensor, that: Tensor) -> Tensor:
    return (_variance(this) / _variance(that)).log() / 2


def _variance(curves: Tensor) -> Tensor:
    return (curves - curves.mean(dim=2, keepdim=True)).square().mean(dim=2, keepdim=True) + 1e-5
