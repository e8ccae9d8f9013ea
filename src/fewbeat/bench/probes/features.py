"""What the benchmarks of frozen features share: features by any method, and tests over repeated folds."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import special, stats

from fewbeat.bench import Result
from fewbeat.bench.few_shot.embeddings import stored_embeddings
from fewbeat.bench.statistics import Estimate
from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.embed import embed_sources
from fewbeat.encoder.saved import SHIPPED_ENCODERS
from fewbeat.io import ReadOptions

_COMPONENTS = 512
_ROWS_TO_FIT = 4000


def check_known(names: Sequence[str], known: Sequence[str]) -> None:
    """Refuse a misspelt method before any other has been trained."""
    for name in names:
        if name not in (*known, *SHIPPED_ENCODERS) and not Path(name).exists():
            raise FewbeatError(
                f"There is no method or file {name!r}. Give base, ssl, an encoder's folder, an .npz file, "
                f"or one of: {', '.join(known)}."
            )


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
    standard = (features - known.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
    # A feature that is all but constant in training would otherwise be enormous in the odd other row.
    return np.column_stack([np.where(missing[:, None], 0, standard).clip(-10, 10), 5 * missing]).astype(
        np.float32
    )


def fold_estimate(scores: Floats) -> Estimate:
    """The mean of (repeats, folds), with an interval that allows for the folds' shared training data."""
    half = float(special.stdtrit(scores.size - 1, 0.975)) * _corrected_error(scores)
    return Estimate(float(scores.mean()), float(scores.mean()) - half, float(scores.mean()) + half)


def corrected_t_test(first: Floats, second: Floats) -> float:
    """The two-sided p-value for two methods on the same (repeats, folds) (Nadeau and Bengio 2003).

    The plain paired test takes repeated folds for independent, and finds nearly any difference significant.
    """
    difference = first - second
    if not difference.any():
        return 1.0
    return float(
        2 * stats.t.sf(abs(difference.mean()) / max(_corrected_error(difference), 1e-12), first.size - 1)
    )


def _corrected_error(scores: Floats) -> float:
    return float(np.sqrt(scores.var(ddof=1) * (1 / scores.size + 1 / (scores.shape[1] - 1))))


class FoldTable:
    """Rows for repeated cross-validation, in which every later method is tested against the first."""

    def __init__(self) -> None:
        self._first: tuple[str, Mapping[str, Floats]] | None = None

    def results(self, name: str, scores: Mapping[str, Floats]) -> Iterator[Result]:
        """`scores` holds (repeats, folds) for each metric."""
        for metric, values in scores.items():
            setting = f"{values.shape[1]} folds x {values.shape[0]}"
            yield Result(name, setting, metric, *fold_estimate(values))
            if self._first:
                p_value = corrected_t_test(values, self._first[1][metric])
                yield Result(name, f"{setting}, {metric} against {self._first[0]}", "p_value", p_value)
        self._first = self._first or (name, scores)
