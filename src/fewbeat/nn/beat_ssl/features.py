"""Hand-made features of a window and of its beats, from the R peaks alone: no delineator, no label."""

import numpy as np
from scipy import ndimage

from fewbeat.core.arrays import Floats, Ints
from fewbeat.signal.rhythm import RR_FEATURES, rr_features

# Where the P wave, the QRS complex, the ST segment and the T wave are read, in seconds from the R peak.
_SLOW_S = np.array([-0.24, -0.2, -0.16, -0.12, -0.09, 0.09, 0.12, 0.16, 0.2, 0.25, 0.3, 0.35, 0.4])
_QRS_S = np.array([-0.06, -0.04, -0.03, -0.02, 0.0, 0.02, 0.03, 0.04, 0.06])
_OFFSETS_S = np.concatenate([_SLOW_S, _QRS_S])
_BEFORE_QRS = _OFFSETS_S < -0.07
_LEVEL = 4  # the offset that lies in the PR segment
_SMOOTH_S = 0.03
_SMALL_MV = 0.08  # amplitudes count in proportion below this, and by their logarithm above
_ATRIAL_LEADS = [0, 2]  # II and V1 among the eight

RHYTHM_FEATURES = RR_FEATURES + 3 * len(_ATRIAL_LEADS)
SHAPE_FEATURES = 8 * (len(_OFFSETS_S) + 2)
TIMING_FEATURES = 3  # of a beat: the intervals before and after it, and the usual one
BEAT_FEATURES = TIMING_FEATURES + len(_OFFSETS_S)


def handmade_features(leads: Floats, peaks: Ints, rate_hz: float) -> tuple[Floats, Floats, Floats]:
    """Features of the rhythm, the shape and each beat, from `layers.EightLeads` and four or more peaks."""
    rr_s = np.diff(peaks).clip(1) / rate_hz
    beats = _beat_amplitudes(leads, peaks, rate_hz)
    atrial = _atrial_statistics(beats[_ATRIAL_LEADS][..., _BEFORE_QRS])
    rhythm = np.concatenate([rr_features(rr_s), atrial])
    in_lead_ii = np.arcsinh(beats[0] / _SMALL_MV)
    each_beat = np.concatenate([_timing(rr_s), in_lead_ii], axis=1)
    return rhythm, _typical_shape(beats), each_beat


def _typical_shape(beats: Floats) -> Floats:
    """The median beat of every lead, with the height and depth of its QRS complex: (SHAPE_FEATURES,)."""
    typical = np.median(beats, axis=1)
    qrs = typical[:, len(_SLOW_S) :]
    amplitudes = np.column_stack([typical, qrs.max(axis=1), qrs.min(axis=1)])
    shape: Floats = np.arcsinh(amplitudes.ravel() / _SMALL_MV)
    return shape


def _timing(rr_s: Floats) -> Floats:
    """(beats, TIMING_FEATURES), as logarithms."""
    usual_s = np.median(rr_s)
    relative = np.log(np.pad(rr_s / usual_s, 1, constant_values=1))
    before, after = relative[:-1], relative[1:]
    return np.column_stack([before, after, np.full(len(before), np.log(usual_s))])


def _beat_amplitudes(leads: Floats, peaks: Ints, rate_hz: float) -> Floats:
    """(leads, beats, offsets) in mV above the PR segment."""
    odd_width = round(_SMOOTH_S * rate_hz / 2 - 0.5) * 2 + 1
    smooth = ndimage.uniform_filter1d(leads, odd_width)
    offsets = np.rint(_OFFSETS_S * rate_hz).astype(int)
    samples = (peaks[:, None] + offsets).clip(0, leads.shape[1] - 1)
    of_slow_waves, of_qrs = np.split(samples, [len(_SLOW_S)], axis=1)
    beats = np.concatenate([smooth[:, of_slow_waves], leads[:, of_qrs]], axis=2)
    levelled: Floats = beats - beats[..., _LEVEL, None]
    return levelled


def _atrial_statistics(before_qrs: Floats) -> Floats:
    """The size of the P wave, of what varies from beat to beat in its place, and the share that recurs."""
    centred = before_qrs - before_qrs.mean(axis=2, keepdims=True)
    typical = np.median(centred, axis=1, keepdims=True)
    size = typical.std(axis=(1, 2)) + 0.005
    varying = np.median((centred - typical).std(axis=2), axis=1) + 0.005
    return np.concatenate([np.log(size), np.log(varying), size / (size + varying)])
