"""The baseline that a researcher would glue together today: wfdb, MiniRocket, PCA, RR features, nearest mean.

As a whole process, with no cache: python -m fewbeat.bench.glue FOLDER LABELS_CSV OUT_CSV
"""

import os
import sys
from collections.abc import Callable, Sequence
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler, normalize

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import require
from fewbeat.core.folders import cache_folder
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.core.parallel import usable_cores
from fewbeat.heads.prototypes import nearest_mean_scores
from fewbeat.signal.rhythm import rr_features

RATE_HZ = 100
_HIGH_PASS = signal.butter(2, 0.5, "high", fs=RATE_HZ, output="sos")
_DETECTOR_HZ = 250
_COMPONENTS = 128
_RHYTHM_WEIGHT = 0.1
_RECORDS_TO_FIT = 2000
_CACHE_VERSION = 1


def load_strip(path: Path, leads: Sequence[str] = INDEPENDENT_LEADS) -> Floats:
    """A WFDB record at 100 Hz, without its baseline: (leads, samples)."""
    import wfdb

    record = wfdb.read_record(path, layout="uniform", channel_names=list(leads))
    millivolts = signal.resample_poly(record.signals.values.T, RATE_HZ, int(record.metadata.fs), axis=1)
    return np.asarray(signal.sosfiltfilt(_HIGH_PASS, millivolts), np.float32)


def minirocket(strips: Floats, fit_on: int = _RECORDS_TO_FIT) -> Floats:
    """The 9,996 features of (records, leads, samples), with biases fitted on the first `fit_on` records."""
    require("aeon", extra="bench")
    from aeon.transformations.collection.convolution_based import MiniRocket

    transform = MiniRocket(n_jobs=min(2, usable_cores()), random_state=0).fit(strips[:fit_on])
    return np.asarray(transform.transform(strips), np.float32)


def shape_features(rocket: Floats) -> Floats:
    """Half-whitened principal components of MiniRocket's features, at unit length."""
    pca = PCA(min(_COMPONENTS, len(rocket) - 1), svd_solver="randomized", random_state=0)
    scores = pca.fit_transform(StandardScaler().fit_transform(rocket))
    components: Floats = normalize(scores / pca.explained_variance_**0.25)
    return components


def _rr_intervals(lead: Floats) -> Floats:
    from sleepecg.heartbeats import detect_heartbeats

    try:
        upsampled = signal.resample_poly(lead.astype(np.float64), _DETECTOR_HZ, RATE_HZ)
        return np.diff(detect_heartbeats(upsampled, _DETECTOR_HZ)) / _DETECTOR_HZ
    except ValueError:
        return np.empty(0)


def rhythm_features(strips: Floats) -> Floats:
    """Standardised RR features of each strip's second lead (II), or of its only one."""
    require("sleepecg", extra="bench")
    features = [rr_features(_rr_intervals(strip[min(1, len(strip) - 1)])) for strip in strips]
    standardised: Floats = StandardScaler().fit_transform(features)
    return standardised


def combine(shape: Floats, rhythm: Floats) -> Floats:
    return np.concatenate([shape, _RHYTHM_WEIGHT * rhythm], axis=1)


def cached_strips(paths: Sequence[Path], leads: Sequence[str] = INDEPENDENT_LEADS) -> Floats:
    """`load_strip` of records of one length: (records, leads, samples)."""
    key = repr([(str(path), path.stat().st_mtime_ns) for path in paths] + list(leads))
    return _cached("strips", key.encode(), lambda: np.stack([load_strip(path, leads) for path in paths]))


def cached_minirocket(strips: Floats) -> Floats:
    return _cached("minirocket", _identity(strips), lambda: minirocket(strips))


def cached_features(strips: Floats, method: str = "glue") -> Floats:
    """The features of `glue`, or of its part `minirocket` or `rr`, fitted on these strips with no labels."""
    if method == "rr":
        return _cached("rhythm", _identity(strips), lambda: rhythm_features(strips))
    shape = _cached("shape", _identity(strips), lambda: shape_features(cached_minirocket(strips)))
    return shape if method == "minirocket" else combine(shape, cached_features(strips, "rr"))


def _identity(strips: Floats) -> bytes:
    return blake2b(np.ascontiguousarray(strips).data).digest() + repr(strips.shape).encode()


def _cached(name: str, key: bytes, compute: Callable[[], Floats]) -> Floats:
    path = cache_folder("glue") / f"{name}-v{_CACHE_VERSION}-{blake2b(key, digest_size=12).hexdigest()}.npy"
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}.npy")
        np.save(draft, compute())
        draft.replace(path)
    values: Floats = np.load(path)
    return values


def label_folder(folder: Path, labels_file: Path, output: Path) -> None:
    """Give every WFDB record of a folder the nearest class of a `record,label` table."""
    paths = sorted(folder.rglob("*.hea"))
    strips = np.stack([load_strip(path) for path in paths])
    features = combine(shape_features(minirocket(strips)), rhythm_features(strips))
    table = pd.DataFrame(features, index=[path.stem for path in paths])
    examples = pd.read_csv(labels_file, dtype=str)
    labels = examples["label"].to_numpy()
    scores = pd.DataFrame(
        nearest_mean_scores(table.loc[examples["record"]].to_numpy(), labels, features),
        index=table.index,
        columns=np.unique(labels),
    )
    scores.add_prefix("score_").assign(label=scores.idxmax(axis=1)).rename_axis("record").to_csv(output)


if __name__ == "__main__":
    label_folder(*map(Path, sys.argv[1:]))
