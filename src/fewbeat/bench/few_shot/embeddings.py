"""Few-shot methods that need no training: glue and its parts, saved encoders, and files of embeddings."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from fewbeat.bench import Result
from fewbeat.bench.episodes import Scorer, Setting, classify, draw_episodes, episode_results
from fewbeat.bench.protocols import Protocol
from fewbeat.bench.search import search_classes
from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.card import CARD_FILE
from fewbeat.core.errors import FewbeatError
from fewbeat.datasets import ucr
from fewbeat.heads.prototypes import nearest_mean_scores
from fewbeat.io import ReadOptions

_OUR_HEAD = "+head"  # after a baseline's name: its features, scored as an encoder's are
GLUE_METHODS = ("glue", f"glue{_OUR_HEAD}", "minirocket", "rr")
UCR_METHODS = ("raw", "minirocket")


def is_stored(method: str) -> bool:
    """Whether it names a file of embeddings."""
    return method.endswith(".npz")


def saved(methods: Iterable[str]) -> list[str]:
    """Those that name a file of embeddings or an encoder's folder."""
    return [name for name in methods if is_stored(name) or (Path(name) / CARD_FILE).is_file()]


def evaluate_embeddings(method: str, protocol: Protocol) -> Iterator[Result]:
    """Each setting, and the search where there is one, on each of the protocol's sets of leads."""
    test = protocol.test
    records = pd.concat([test, protocol.background])
    scorer, search_scorer = scorers(method)
    lead_sets = protocol.lead_sets[:1] if is_stored(method) else protocol.lead_sets
    for leads in lead_sets:
        suffix = protocol.suffix(leads)
        features, background = np.split(features_of(method, records, leads, protocol.options), [len(test)])
        for setting in protocol.settings:
            episodes = draw_episodes(test["label"], test["patient"], setting)
            predicted = classify(features, episodes, scorer)
            yield from episode_results(method, f"{setting}{suffix}", episodes, [predicted])
        if len(background):
            mean, by_class = search_classes(
                features, test["label"], test["patient"], background, search_scorer
            )
            yield Result(method, f"search{suffix}", "average_precision", *mean)
            for name, estimate in by_class.items():
                yield Result(method, f"search for {name}{suffix}", "average_precision", *estimate)


def evaluate_on_ucr(method: str, name: str) -> Iterator[Result]:
    """The nearest mean of the `raw` beats, or of the outputs of a ridge classifier on `minirocket`."""
    train, train_labels = ucr.load(name, "TRAIN")
    features, labels = ucr.load(name, "TEST")
    if method == "minirocket":
        from sklearn.linear_model import RidgeClassifierCV
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        from fewbeat.bench.glue import minirocket

        rocket = minirocket(np.concatenate([train, features])[:, None], fit_on=len(train))
        ridge = make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(-3, 3, 10)))
        outputs = ridge.fit(rocket[: len(train)], train_labels).decision_function(rocket[len(train) :])
        features = outputs.reshape(len(labels), -1)
    setting = Setting(len(set(labels)), 5)
    episodes = draw_episodes(labels, None, setting)
    yield from episode_results(
        method, str(setting), episodes, [classify(features, episodes, nearest_mean_scores)]
    )


def scorers(method: str) -> tuple[Scorer, Scorer]:
    """For episodes, and for the search. Encoders are scored by the head that `teach` gives them."""
    if method in GLUE_METHODS and not method.endswith(_OUR_HEAD):
        return nearest_mean_scores, _cosine_to_mean
    from fewbeat.heads.closed import closed_scores
    from fewbeat.heads.fitting import search_scores

    return closed_scores, search_scores


def _cosine_to_mean(support: Floats, labels: Ints, queries: Floats) -> Floats:
    """Glue searches better by this than by distance, which favours whatever is near the folder's centre."""
    lengths = np.maximum(np.linalg.norm(queries, axis=1), 1e-12)
    cosines: Floats = (queries @ support.mean(axis=0) / lengths)[:, None]
    return cosines


def features_of(
    method: str, records: pd.DataFrame, leads: tuple[str, ...], options: ReadOptions = ReadOptions()
) -> Floats:
    if is_stored(method):
        return stored_embeddings(Path(method), records)
    paths = list(records["path"])
    if method not in GLUE_METHODS:
        from fewbeat.encoder.embed import embed_sources

        return embed_sources(paths, method, replace(options, use_leads=leads))
    if any(path.suffix != ".hea" for path in paths):
        raise FewbeatError(f"{method} reads WFDB records only. Use PhysioNet's form of this set.")
    from fewbeat.bench import glue

    return glue.cached_features(glue.cached_strips(paths, leads), method.removesuffix(_OUR_HEAD))


def stored_embeddings(path: Path, records: pd.DataFrame) -> Floats:
    """The rows of an .npz file that belong to these records, found by id, file name or PTB-XL's number."""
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
    rows |= {name: row for row, name in enumerate(names)}  # a whole id counts before a file's name
    ids = records.get("ecg_id", records.index)
    found = [rows.get(name, rows.get(str(number))) for name, number in zip(records.index, ids, strict=True)]
    if missing := [name for name, row in zip(records.index, found, strict=True) if row is None]:
        raise FewbeatError(
            f"{path} lacks {len(missing)} of the protocol's {len(records)} records, such as {missing[0]}. "
            "Embed them all; give an unreadable one a row of NaN."
        )
    chosen: Floats = embeddings[np.array(found)]
    return chosen
