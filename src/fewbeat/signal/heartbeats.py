"""Whether a lead shows heartbeats at all, told from its shape without finding the beats."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints

BLOCK_S = 2.5  # holds a beat even in heart block
_RATE_HZ = 100
_QRS_HZ, _WAVES_HZ, _FAST_HZ, _UPPER_HZ = (8, 28), (1, 28), (4, 25), (16, 40)
_TAPER_S = 0.15
_PEAKED, _SOMEWHAT_PEAKED = 4.5, 4.0  # kurtosis; Gaussian noise of any colour has 3
_PEAKED_ABOVE_FLUTTER = 6.0
_LOPSIDED = 1.6  # skewness times the root of the seconds, which makes that of noise the same at any length
_SHARP = 0.11  # share of the QRS band; pulse and pressure waves have less
_SHARP_IF_RAPID = 0.075  # ventricular flutter is nearly as smooth as they are
_PERIODS_S = (0.17, 0.36, 0.8)  # rapid rhythms lie between the first two, fast ones between the outer two
_REPEATS, _REPEATS_IF_PEAKED, _HARMONICS_REPEAT = 0.5, 0.3, 0.2  # autocorrelations
_VISIBLE = 0.02  # the QRS band's peak as a share of the amplitude; hum leaks less into it
_PURE_TONE = 0.97
_FIBRILLATION_HZ, _FIBRILLATION_SHARE = (2.4, 9), 0.42  # recorded noise seldom has over 0.37 there
_SLOPE_HZ = (1, 22)
_HUMP_CENTRES_HZ = np.arange(1.5, 8.1, 0.25)  # of bands 1 Hz wide
_HUMP, _HUMP_SHARE = 3.0, 0.11  # a band exceeds so many times a slower one, by this share of the power
_EVEN_SLOPES = 0.6  # skewness; a pulse wave's is over 0.8
_IN_STEP = 0.3  # correlation of a lead's energy with that of the clear leads
_ROUGHNESS_PLACES = 300
_TINY = np.float32(1e-20)


@dataclass(frozen=True)
class Trace:
    """Stretches at about 100 Hz, with the measures that the checks share. A row is one lead of one."""

    values: Floats  # (rows, samples)
    fs: float
    leads: int  # consecutive rows that make a stretch
    spectrum: Floats  # of the slope, which has no step where the stretch wraps round
    qrs: Floats  # the band where QRS complexes stand out
    amplitude: Floats  # each lead's peak-to-peak, in a typical block
    kurtosis: Floats  # of `qrs` in a typical block, so that one artefact counts for nothing
    sharpness: Floats  # the size of `qrs` as a share of all waves
    fuzz: Floats  # the median second difference as a share of the amplitude

    def waves(self, rows: Bools | list[int], band_hz: tuple[float, float] = _WAVES_HZ) -> Floats:
        return _band(self.spectrum[rows], self.values.shape[1], self.fs, band_hz)

    def in_any_lead(self, holds: Bools) -> Bools:
        """For each row, whether something holds in any row of its stretch."""
        return np.repeat(holds.reshape(-1, self.leads).any(axis=1), self.leads)


def measure(signal: Floats, fs: float, leads: int) -> Trace:
    """From float32 (rows, samples) without gaps, at least one block long."""
    from scipy.fft import next_fast_len, rfft

    factor = max(1, int(fs / _RATE_HZ))
    values = run_means(signal, factor)
    fs = fs / factor
    length = values.shape[1]
    slope = values[:, 1:] - values[:, :-1]
    spectrum = rfft(slope * _taper(length - 1, fs), next_fast_len(length, real=True))
    qrs = _band(spectrum, length, fs, _QRS_HZ)
    blocks = _blocks(values, fs)
    typical = blocks.shape[1] // 2  # the median block, once they are sorted
    spans = np.sort(blocks.max(axis=2) - blocks.min(axis=2))
    energy = np.square(_blocks(qrs, fs) / (spans[:, -1:, None] + _TINY))
    kurtosis = energy.shape[2] * np.vecdot(energy, energy) / (np.square(energy.sum(axis=2)) + _TINY)
    band_gains = _power_gains(next_fast_len(length, real=True), fs)
    qrs_power, wave_power = np.vecdot(np.square(np.abs(spectrum))[:, None], band_gains).T
    return Trace(
        values,
        fs,
        leads,
        spectrum,
        qrs,
        amplitude=spans[:, typical],
        kurtosis=np.sort(kurtosis)[:, typical],
        sharpness=np.sqrt(qrs_power / (wave_power + _TINY)),
        fuzz=roughness(values) / (spans[:, typical] + _TINY),
    )


def shows_heartbeats(trace: Trace, candidates: Bools) -> Bools:
    """Which of the candidate leads are ECGs.

    Ordinary beats are sharp peaks over a quiet baseline. A lead without them is still an ECG if it
    repeats as a fast rhythm does, if large flutter or T waves merely hide them, or if its energy comes
    in step with the beats of other leads. Where no lead has beats, the ventricles may be fibrillating.
    """
    visible = candidates & (trace.qrs.max(axis=1) > _VISIBLE * trace.amplitude)
    bursts = np.minimum(30 * trace.fuzz, 2)  # muscle noise comes in bursts, so a fuzzy lead must show more
    found: Bools = visible & (trace.kurtosis > _PEAKED + bursts) & (trace.sharpness > _SHARP)
    if (doubtful := visible & ~found).any():
        found[doubtful] = is_fast_rhythm(trace, doubtful) | _has_hidden_beats(trace, doubtful)
    found |= _in_step(trace, visible & ~found & trace.in_any_lead(found), found)
    if (beatless := candidates & ~trace.in_any_lead(found)).any():
        fibrillates = visible[beatless] & _may_be_fibrillation(trace, beatless)
        found[beatless] = fibrillates | _fibrillates_under_swings(trace, beatless)
    return found


def _in_step(trace: Trace, doubtful: Bools, found: Bools) -> Bools:
    """The doubtful rows whose energy rises and falls with that of their stretch's rows with beats."""
    in_step = np.zeros_like(doubtful)
    for stretch in np.flatnonzero(doubtful.reshape(-1, trace.leads).any(axis=1)):
        rows = slice(stretch * trace.leads, (stretch + 1) * trace.leads)
        envelopes = _envelope(trace.qrs[rows])
        of_beats = standardised(envelopes[found[rows]].sum(axis=0))
        in_step[rows] = doubtful[rows] & (envelopes @ of_beats > _IN_STEP)
    return in_step


def _may_be_fibrillation(trace: Trace, rows: Bools) -> Bools:
    """Much of the power lies at the rates of ventricular flutter and fibrillation, but not in one tone."""
    waves = trace.waves(rows)
    power = _tapered_power(waves, waves.shape[1])
    hz = np.fft.rfftfreq(waves.shape[1], 1 / trace.fs)
    total = power.sum(axis=1)
    in_band = power @ _within(hz, _FIBRILLATION_HZ)
    in_tone = np.vecdot(power, _bins_from_strongest(power) <= 2)
    least = np.maximum(_FIBRILLATION_SHARE, 0.27 + trace.sharpness[rows])  # broad noise has power everywhere
    verdict: Bools = (in_band > least * total) & (in_tone < 0.99 * total)
    return verdict


def _fibrillates_under_swings(trace: Trace, rows: Bools) -> Bools:
    """Where wander or chest compressions have most of the power, the slope's spectrum still has a hump.

    The spectrum of drift only falls. A pulse wave's has humps, but the wave rises faster than it falls.
    """
    slope = np.diff(trace.waves(rows, _SLOPE_HZ))
    length = slope.shape[1]
    power = _tapered_power(slope, length)
    hz = np.fft.rfftfreq(length, 1 / trace.fs)
    bands = power @ (np.abs(hz[:, None] - _HUMP_CENTRES_HZ) < 0.5)  # (rows, centres)
    rise = bands - _HUMP * np.minimum.accumulate(bands, axis=1)
    above_swings = power * (hz > _FIBRILLATION_HZ[0])
    in_tone = np.vecdot(above_swings, _bins_from_strongest(above_swings) <= 2)
    total = above_swings.sum(axis=1)
    skewness = np.sum(standardised(slope) ** 3, axis=1) * np.sqrt(length)
    verdict: Bools = (
        (rise[:, _FIBRILLATION_HZ[0] + 0.5 < _HUMP_CENTRES_HZ].max(axis=1) > _HUMP_SHARE * total)
        & (total - in_tone > 0.03 * power.sum(axis=1))  # neither a sine wave nor a slow one's overtones
        & (np.abs(skewness) < _EVEN_SLOPES)
    )
    return verdict


def is_fast_rhythm(trace: Trace, rows: Bools) -> Bools:
    """It repeats, and unlike a sine wave or hum it still does without its strongest frequency."""
    from scipy.fft import next_fast_len, rfft

    waves = trace.waves(rows, _FAST_HZ)
    size = next_fast_len(2 * waves.shape[1], real=True)
    power = _tapered_power(waves, size)
    # Autocorrelations, as the inverse transforms of power spectra.
    repeats = np.fft.irfft(np.square(np.abs(rfft(standardised(waves), size))), size)
    harmonics = np.fft.irfft(power * (_bins_from_strongest(power) > 5), size)
    shortest, rapid, longest = (round(period * trace.fs) for period in _PERIODS_S)
    enough = np.where(trace.kurtosis[rows] > _SOMEWHAT_PEAKED, _REPEATS_IF_PEAKED, _REPEATS)
    is_rapid = repeats[:, shortest:rapid].max(axis=1) > _REPEATS
    verdict: Bools = (
        (repeats[:, shortest:longest].max(axis=1) > enough)
        & (harmonics[:, shortest:longest].max(axis=1) > _HARMONICS_REPEAT * harmonics[:, 0])
        & (harmonics[:, 0] > 1 - _PURE_TONE)
        & (trace.sharpness[rows] > np.where(is_rapid, _SHARP_IF_RAPID, _SHARP))
    )
    return verdict


def _has_hidden_beats(trace: Trace, rows: Bools) -> Bools:
    """Beats point one way, which noise does not, and are still peaked above the band of flutter waves."""
    middle = standardised(_blocks(trace.waves(rows, _FAST_HZ), trace.fs))
    upper = standardised(_blocks(trace.waves(rows, _UPPER_HZ), trace.fs))
    count, length = middle.shape[1:]
    skewness = np.median(np.vecdot(np.square(middle), middle), axis=1) * np.sqrt(length)
    kurtosis = np.median(np.square(np.square(upper)).sum(axis=2), axis=1) * length
    is_lopsided = np.abs(skewness) * np.sqrt(count * length / trace.fs) > _LOPSIDED
    verdict: Bools = (is_lopsided | (kurtosis > _PEAKED_ABOVE_FLUTTER)) & (trace.sharpness[rows] > _SHARP)
    return verdict


def _tapered_power(waves: Floats, size: int) -> Floats:
    """(rows, frequencies) from a transform of that size, whatever the waves' amplitude."""
    from scipy.fft import rfft

    tapered = standardised(waves * np.hanning(waves.shape[1]))
    power: Floats = np.square(np.abs(rfft(tapered, size)))
    return power


def _bins_from_strongest(power: Floats) -> Ints:
    distance: Ints = np.abs(np.arange(power.shape[1]) - power.argmax(axis=1)[:, None])
    return distance


def _within(hz: Floats, band_hz: tuple[float, float]) -> Bools:
    return (hz > band_hz[0]) & (hz < band_hz[1])


def roughness(values: Floats) -> Floats:
    """Each lead's median second difference, from a few hundred places."""
    stride = values.shape[1] // _ROUGHNESS_PLACES | 1
    curvature = np.abs(values[:, :-2:stride] + values[:, 2::stride] - 2 * values[:, 1:-1:stride])
    middle = curvature.shape[1] // 2
    return np.partition(curvature, middle)[:, middle]


def run_means(values: Floats, size: int) -> Floats:
    """The mean of each run of `size` samples. As a product, which is several times as fast as `mean`."""
    runs = values[:, : values.shape[1] // size * size].reshape(len(values), -1, size)
    return values if size == 1 else runs @ np.full(size, 1 / size, np.float32)


def standardised(values: Floats) -> Floats:
    """Centred and of length 1, so that products are correlations."""
    centred = values - values.mean(axis=-1, keepdims=True)
    unit: Floats = centred / (np.sqrt(np.vecdot(centred, centred))[..., None] + _TINY)
    return unit


def _envelope(qrs: Floats) -> Floats:
    return standardised(run_means(np.abs(qrs), 4))


def _blocks(values: Floats, fs: float) -> Floats:
    count = max(1, round(values.shape[1] / fs / BLOCK_S))
    return values[:, : values.shape[1] // count * count].reshape(len(values), count, -1)


def _band(spectrum: Floats, length: int, fs: float, band_hz: tuple[float, float]) -> Floats:
    from scipy.fft import next_fast_len

    size = next_fast_len(length, real=True)
    passed: Floats = np.fft.irfft(spectrum * _gain(size, fs, band_hz), size)
    return passed[:, :length]


@lru_cache(maxsize=64)
def _taper(length: int, fs: float) -> Floats:
    """Without it, the ends of a steady hum would be taken for beats."""
    from_end = np.minimum(np.arange(length), np.arange(length)[::-1]) / (_TAPER_S * fs)
    taper: Floats = (np.sin(np.pi / 2 * np.minimum(from_end, 1)) ** 2).astype(np.float32)
    return taper


@lru_cache(maxsize=64)
def _gain(size: int, fs: float, band_hz: tuple[float, float]) -> Floats:
    """Turns the spectrum of a signal's slope into that of the signal between two frequencies."""
    hz = np.fft.rfftfreq(size, 1 / fs)[1:]
    passed = 1 / (1 + (band_hz[0] / hz) ** 4) / (1 + (hz / band_hz[1]) ** 16)
    gain: Floats = np.append(0, passed / (np.exp(2j * np.pi * hz / fs) - 1)).astype(np.complex64)
    return gain


@lru_cache(maxsize=64)
def _power_gains(size: int, fs: float) -> Floats:
    gains: Floats = np.square(np.abs([_gain(size, fs, _QRS_HZ), _gain(size, fs, _WAVES_HZ)]))
    return gains
