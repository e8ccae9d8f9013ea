"""Few-shot methods that need no training: glue and its parts, saved encoders, and files of embeddings."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from fewbeat.arrays import Floats
from fewbeat.bench import Result
from fewbeat.bench.episodes import FOUR_SETTINGS, Scorer, classify, draw_episodes, episode_metrics
from fewbeat.bench.protocols import Protocol
from fewbeat.bench.search import search_precision
from fewbeat.errors import FewbeatError
from fewbeat.heads.prototypes import nearest_mean_scores

GLUE_METHODS = ("glue", "minirocket", "rr")
SHIPPED_ENCODERS = ("base", "ssl")


def is_frozen(method: str) -> bool:
    return method in (*GLUE_METHODS, *SHIPPED_ENCODERS) or Path(method).exists()


def evaluate_frozen(method: str, protocol: Protocol) -> Iterator[Result]:
    """The four settings, and the search where there is one, on each of the protocol's sets of leads."""
    test, from_file = protocol.test, Path(method).suffix == ".npz"
    records = pd.concat([test, protocol.background])
    for leads in protocol.lead_sets[: 1 if from_file else None]:
        suffix = "" if leads == protocol.lead_sets[0] else f", lead {', '.join(leads)}"
        features = _stored(Path(method), records) if from_file else _compute(method, protocol, records, leads)
        own, background = features[: len(test)], features[len(test) :]
        scorer, search_scorer = _scorers(method)
        for setting in FOUR_SETTINGS:
            episodes = draw_episodes(test["label"], test["patient"], setting)
            for metric, values in episode_metrics(classify(own, episodes, scorer)).items():
                yield Result(method, f"{setting}{suffix}", metric, *episodes.estimate(values))
        if len(background):
            precision = search_precision(own, test["label"], test["patient"], background, search_scorer)
            yield Result(method, f"search{suffix}", "average_precision", *precision)


def _scorers(method: str) -> tuple[Scorer, Scorer]:
    """For episodes, and for the search. Encoders are scored by the head that `teach` gives them."""
    if method in GLUE_METHODS:
        return nearest_mean_scores, nearest_mean_scores
    from fewbeat.heads.closed import closed_scores

    return closed_scores, closed_scores


def _compute(method: str, protocol: Protocol, records: pd.DataFrame, leads: tuple[str, ...]) -> Floats:
    paths = list(records["path"])
    if method not in GLUE_METHODS:
        from fewbeat.encoder.embed import embed_sources

        return embed_sources(paths, method, replace(protocol.options, use_leads=leads))
    if any(path.suffix != ".hea" for path in paths):
        raise FewbeatError(f"{method} reads WFDB records only. Use PhysioNet's form of this set.")
    from fewbeat.bench import glue

    return glue.cached_features(glue.cached_strips(paths, leads), method)


def _stored(path: Path, records: pd.DataFrame) -> Floats:
    """The rows of an .npz file that belong to these records, found by file name (or by PTB-XL's id)."""
    try:
        with np.load(path) as arrays:
            names, embeddings = arrays["record"].astype(str), arrays["embedding"].astype(np.float32)
    except (KeyError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise FewbeatError(
            f"{path} must hold the arrays record (text) and embedding, as fewbeat embed writes them: {error}"
        ) from error
    if embeddings.ndim != 2 or names.shape != embeddings.shape[:1]:
        raise FewbeatError(f"{path} must hold one row of embedding for each record.")
    rows = {PurePosixPath(name).stem: row for row, name in enumerate(names)}
    ids = records.get("ecg_id", records.index)
    found = [rows.get(name, rows.get(str(number))) for name, number in zip(records.index, ids, strict=True)]
    if missing := [name for name, row in zip(records.index, found, strict=True) if row is None]:
        raise FewbeatError(
            f"{path} lacks {len(missing)} of the protocol's {len(records)} records, such as {missing[0]}. "
            "Embed them all; give an unreadable one a row of NaN."
        )
    chosen: Floats = embeddings[np.array(found)]
    return chosen
