"""STCP-Net's WFTBlock: a signal seen as images, folded by its periods and spread over wavelet scales.

Every image operation here is rearranged into a convolution along time, for speed and for export.
`bench/stcp_net/literal.py` holds the plain version that these must equal.
"""

from typing import Any

import numpy as np
import pywt
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.core.arrays import Floats

SCALES = tuple(np.geomspace(2, 32, 8))  # in samples; a scale s peaks near 0.7 / s cycles a sample
_SYM4_CENTRE = 3.5  # Sym4 lives on [0, 7]


class Inception(nn.Module):
    """The mean of square convolutions of sizes 1, 3 ... `size`, which is one convolution of that size."""

    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__()
        shapes = [(outputs, inputs, side, side) for side in range(1, size + 1, 2)]
        self.kernels = nn.ParameterList(nn.init.kaiming_normal_(torch.empty(shape)) for shape in shapes)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.size = size

    def merged(self) -> Tensor:
        """(outputs, inputs, rows, columns)."""
        padded = [functional.pad(kernel, [(self.size - kernel.shape[3]) // 2] * 4) for kernel in self.kernels]
        return torch.stack(padded).mean(dim=0)


class FourierBranch(nn.Module):
    """Fold each record by its own strongest periods; Inception, GELU, Inception; unfold and mix.

    The images differ in shape, so their rows are laid end to end on one strip, with a gap after each
    that stands for the zero padding. A kernel's columns then run along the strip, and its rows are
    channels, gathered from whole periods earlier and later in the signal.
    """

    bands: Tensor

    def __init__(self, periods: int, hidden: int, size: int) -> None:
        super().__init__()
        self.periods = periods
        self.reach = size // 2
        self.register_buffer("bands", _bands(self.reach, 3 * self.reach, size, shift=0), persistent=False)
        self.widen = Inception(1, hidden, size)
        self.narrow = Inception(hidden, 1, size)

    def strongest(self, signal: Tensor) -> tuple[Tensor, Tensor]:
        """The periods in samples, and their shares of the mix: both (batch, periods)."""
        spectrum = torch.view_as_real(torch.fft.rfft(signal, norm="ortho"))
        powers, bins = spectrum.square().sum(dim=2)[:, 1:].topk(self.periods, dim=1)
        cycles = bins + 1  # the mean's bin was left out
        periods = torch.full_like(cycles, signal.shape[1]) // cycles
        amplitudes = powers.clamp(min=1e-20).sqrt()  # the root of 0 has no gradient
        return periods, amplitudes.softmax(dim=1)

    def forward(self, signal: Tensor) -> Tensor:
        """(batch, samples) to the same."""
        samples = signal.shape[1]
        periods, shares = self.strongest(signal)
        # No period is longer than the signal, so these margins hold every row that a kernel reaches.
        margin = (self.reach + 1) * samples
        padded = functional.pad(signal, (margin, margin))
        taps, cell_shares = self._lay_out(periods.flatten(), shares.flatten(), samples, margin)

        rows = padded.flatten().gather(0, taps.flatten()).view_as(taps)
        hidden = functional.gelu(self._along_strip(rows, self.widen.merged()[:, 0]) + self.widen.bias)
        narrow = self.narrow.merged()[0].transpose(0, 1).flip(0)  # a scatter runs a kernel's rows backwards
        by_row = self._along_strip(hidden * cell_shares[:, None], narrow)
        mixed = torch.zeros_like(padded).flatten().scatter_add(0, taps.flatten(), by_row.flatten())
        return mixed.view_as(padded)[:, margin : margin + samples] + self.narrow.bias

    def _lay_out(self, periods: Tensor, shares: Tensor, samples: int, margin: int) -> tuple[Tensor, Tensor]:
        """Each cell's column of the padded signals (cells, kernel rows), and its share (0 in a gap)."""
        strides = periods + self.reach  # a row of an image, and the gap after it
        rows = (periods + samples - 1) // periods
        lengths = rows * strides
        blocks = (lengths + self.reach - 1) // self.reach  # each image starts a block of `_along_strip`
        starts = (blocks.cumsum(0) - blocks) * self.reach
        n_blocks: Any = blocks.sum().item()
        torch._check(n_blocks >= 2)  # the exporter cannot see this for itself
        cell = torch.arange(n_blocks * self.reach, device=periods.device)
        starts_an_image = torch.zeros_like(cell).scatter(0, starts, torch.ones_like(starts))
        image = starts_an_image.cumsum(0) - 1
        place = cell - starts[image]
        period, stride = periods[image], strides[image]
        row = place // stride
        column = place - row * stride
        inside = (column < period) & (place < lengths[image])

        signal_start = image // self.periods * (samples + 2 * margin) + margin
        centre = signal_start + row * period + column
        offsets = torch.arange(-self.reach, self.reach + 1, device=image.device)
        # A cell in a gap reads from, and writes to, the first sample of the first margin.
        taps = torch.addcmul((centre * inside)[:, None], (period * inside)[:, None], offsets)
        return taps, shares[image] * inside

    def _along_strip(self, cells: Tensor, kernel: Tensor) -> Tensor:
        """Convolve (cells, channels) with (outputs, channels, columns), a block of `reach` cells at a time.

        As matrix products, since a convolution would be compiled afresh for each length of strip.
        """
        blocks = cells.view(-1, self.reach * cells.shape[1])
        matrices = torch.einsum("tfk,ock->fcto", self.bands, kernel).reshape(3, blocks.shape[1], -1)
        neighbours = functional.pad(blocks, (0, 0, 1, 1))
        result = (blocks @ matrices[1]).addmm_(neighbours[:-2], matrices[0])
        return result.addmm_(neighbours[2:], matrices[2]).view(-1, kernel.shape[0])


class WaveletBranch(nn.Module):
    """The Sym4 CWT (eq. 1); Inception, GELU, Inception; then one convolution across the scales.

    The scales are few, so they become channels: a kernel's rows are spread into a banded matrix. The
    last two steps are both linear, and are applied as one.
    """

    wavelets: Tensor
    bands: Tensor

    def __init__(self, hidden: int, size: int) -> None:
        super().__init__()
        self.widen = Inception(1, hidden, size)
        self.narrow = Inception(hidden, 1, size)
        self.across_scales = nn.Linear(len(SCALES), 1)
        self.register_buffer("bands", _bands(len(SCALES), len(SCALES), size, size // 2), persistent=False)
        self.register_buffer("wavelets", torch.from_numpy(sym4_filters()), persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        """(batch, samples) to the same."""
        image = _along_time(signal[..., None], self.wavelets[:, None])
        widen = torch.einsum("tfr,hrc->thfc", self.bands, self.widen.merged()[:, 0]).flatten(0, 1)
        hidden = functional.gelu(_along_time(image, widen, self.widen.bias.repeat(len(SCALES))))
        mixed_bands = (self.across_scales.weight[0, :, None, None] * self.bands).sum(dim=0)
        narrow = torch.einsum("fr,hrc->fhc", mixed_bands, self.narrow.merged()[0]).flatten(0, 1)
        bias = self.across_scales(self.narrow.bias.expand(len(SCALES)))
        return _along_time(hidden, narrow[None], bias)[..., 0]


class WftBlock(nn.Module):
    """The signal plus both branches: (batch, samples) to the same."""

    def __init__(self, periods: int = 5, hidden: int = 4, size: int = 11) -> None:
        super().__init__()
        self.fourier = FourierBranch(periods, hidden, size)
        self.wavelet = WaveletBranch(hidden, size)

    def forward(self, signal: Tensor) -> Tensor:
        enriched: Tensor = signal + self.fourier(signal) + self.wavelet(signal)
        return enriched

    def silence(self) -> None:
        """Make both branches add nothing, so that the block can join a network trained without it."""
        for parameter in (*self.fourier.narrow.parameters(), *self.wavelet.narrow.parameters()):
            nn.init.zeros_(parameter)
        nn.init.zeros_(self.wavelet.across_scales.bias)


def sym4_filters() -> Floats:
    """(scales, taps): each tap is the wavelet's integral over one sample, as PyWavelets has no Sym4 CWT."""
    _, wavelet, position = pywt.Wavelet("sym4").wavefun(level=10)
    integral = np.cumsum(wavelet) * (position[1] - position[0])
    reach = round(_SYM4_CENTRE * max(SCALES))
    scales = np.array(SCALES)[:, None]
    edges = (np.arange(-reach, reach + 2) - 0.5) / scales + _SYM4_CENTRE
    filters: Floats = np.sqrt(scales) * np.diff(np.interp(edges, position, integral))
    return filters.astype(np.float32)


def _bands(outputs: int, inputs: int, size: int, shift: int) -> Tensor:
    """1 where a kernel's tap joins an input position to an output position: (outputs, inputs, taps)."""
    tap = torch.arange(inputs) - torch.arange(outputs)[:, None] + shift
    return (tap[..., None] == torch.arange(size)).float()


def _along_time(values: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
    """Convolve (batch, samples, channels) with (outputs, channels, taps), keeping the channels last."""
    planes = values[:, None].permute(0, 3, 1, 2)
    result = functional.conv2d(planes, kernel[:, :, None], bias, padding=(0, kernel.shape[2] // 2))
    return result.permute(0, 2, 3, 1)[:, 0]
