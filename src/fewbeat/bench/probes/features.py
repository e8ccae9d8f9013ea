"""What the benchmarks of fixed encoders share: features by any method, and intervals over repeated folds."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import special

from fewbeat.bench import Result
from fewbeat.bench.few_shot.embeddings import stored_embeddings
from fewbeat.bench.statistics import Estimate
from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.embed import embed_sources
from fewbeat.io import ReadOptions

_COMPONENTS = 512
_ROWS_TO_FIT = 4000


def outside_features(name: str, paths: pd.Series, options: ReadOptions = ReadOptions()) -> Floats:
    """The embeddings of a saved encoder, or those in an .npz file. `paths` is indexed by record id."""
    if Path(name).suffix == ".npz":
        return stored_embeddings(
            Path(name), pd.DataFrame({"ecg_id": paths.index}, [path.stem for path in paths])
        )
    return embed_sources(list(paths), name, options)


def minirocket_components(strips: Floats, is_training: Bools) -> Floats:
    """MiniRocket's principal components, turned at random so that standardising does not whiten them."""
    from fewbeat.bench.glue import cached_minirocket

    training_first = np.argsort(~is_training, kind="stable")  # MiniRocket fits its biases to the first rows
    rocket = torch.from_numpy(cached_minirocket(strips[training_first]))
    count = int(is_training.sum())
    sample = rocket[: count : -(-count // _ROWS_TO_FIT)]
    mean, spread = sample.mean(dim=0), sample.std(dim=0) + 1e-3
    torch.manual_seed(0)
    axes = torch.svd_lowrank((sample - mean) / spread, q=min(_COMPONENTS, len(sample)), niter=1)[2]
    axes = axes @ torch.linalg.qr(torch.randn(axes.shape[1], axes.shape[1])).Q / spread[:, None]
    components: Floats = (rocket @ axes - mean @ axes).numpy()[np.argsort(training_first)]
    return components


def standardised(features: Floats, is_training: Bools) -> Floats:
    """By the training rows. A row of NaN (no usable signal) becomes their mean, marked in one more column."""
    missing = ~np.asarray(np.isfinite(features).all(axis=1))
    known = features[is_training & ~missing]
    if not len(known):
        raise FewbeatError(
            "Every training record's embedding holds NaN or infinity, so nothing can be fitted."
        )
    spread = known.std(axis=0)
    standard = np.empty((len(features), features.shape[1] + 1), np.float32)
    standard[:, :-1] = (features - known.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
    standard[missing] = 0
    standard[:, -1] = 5 * missing
    # A feature that is all but constant in training would otherwise be enormous in the odd other row.
    return standard.clip(-10, 10, out=standard)


def fold_estimate(scores: Floats) -> Estimate:
    """The mean of (repeats, folds), with Nadeau and Bengio's interval for folds that share training data."""
    variance = scores.var(ddof=1) * (1 / scores.size + 1 / (scores.shape[1] - 1))
    mean, half = float(scores.mean()), float(special.stdtrit(scores.size - 1, 0.975) * np.sqrt(variance))
    return Estimate(mean, mean - half, mean + half)


def fold_results(name: str, metrics: Sequence[str], scores: Floats) -> Iterator[Result]:
    """From (repeats, folds, metrics)."""
    for metric, values in zip(metrics, np.moveaxis(scores, 2, 0), strict=True):
        yield Result(name, f"{values.shape[1]} folds", metric, *fold_estimate(values), runs=len(values))
