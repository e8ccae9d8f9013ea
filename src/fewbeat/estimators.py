"""The encoder and the head as scikit-learn estimators."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fewbeat.core.arrays import Floats
from fewbeat.core.recording import Recording
from fewbeat.encoder.embed import embed_sources
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.calibration import softmax
from fewbeat.heads.fitting import fit_head
from fewbeat.heads.interface import NO_CLASS, Features, Labelled
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import scan
from fewbeat.io.labels import NONE


class Encoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns recordings or files into embeddings, one row each. It is pretrained: `fit` learns nothing.

    A recording with no usable signal gets a row of NaN. The keywords after `name` are those of `read`.

    Args:
        name: "base", "ssl", "stcp-net", "beat-ssl", "nerula", or the folder of an encoder of your own.

    Example:
        >>> import fewbeat
        >>> Encoder("base").transform([fewbeat.simulate().recording]).shape
        (1, 675)
    """

    def __init__(
        self,
        name: str | Path = "base",
        *,
        fs: float | None = None,
        unit: str | None = None,
        leads: str | Sequence[str] | None = None,
        use_leads: str | Sequence[str] | None = None,
        layout: str | None = None,
        gain: float | None = None,
        force_unit: str | None = None,
        variables: str | Sequence[str] | None = None,
    ) -> None:
        self.name = name
        self.fs = fs
        self.unit = unit
        self.leads = leads
        self.use_leads = use_leads
        self.layout = layout
        self.gain = gain
        self.force_unit = force_unit
        self.variables = variables

    def fit(self, X: Any = None, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Floats:
        """`X` is a list or mapping of recordings or files, an array of records, or one of any of these."""
        options = ReadOptions(**{key: value for key, value in self.get_params().items() if key != "name"})
        is_array = hasattr(X, "columns") or getattr(X, "dtype", np.dtype(object)).kind in "iuf"
        if is_array or isinstance(X, Mapping | Recording | str | os.PathLike):
            found = scan(X, options=options)  # kept, since it holds what is in memory
            X = found.files.values()
        return embed_sources(list(X), SavedEncoder.open(self.name), options)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"ecg{i}" for i in range(SavedEncoder.open(self.name).width)], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        return tags


class FewShotClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The head of `teach`, for any embeddings. It has nothing to tune.

    A row like no class is predicted as "none" (as -1 for numeric classes), and so is a row of NaN.

    Args:
        closed: Every row that is not NaN belongs to one of the classes.

    Example:
        >>> FewShotClassifier().fit([[0, 0], [0, 1], [5, 5], [5, 6]], list("aabb")).predict([[1, 0], [90, 0]])
        array(['a', 'none'], dtype='<U4')
    """

    def __init__(self, closed: bool = False) -> None:
        self.closed = closed

    def fit(self, X: ArrayLike, y: ArrayLike, unlabelled: ArrayLike | None = None) -> Self:
        """`unlabelled`, a sample of the rows to be searched, much improves the ranking and "none"."""
        examples, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        self.taught_ = np.array([self.closed or name != NONE for name in self.classes_.tolist()])
        to_search = examples[:0]
        if unlabelled is not None:
            to_search = self._checked(unlabelled)
            to_search = to_search[np.isfinite(to_search[:, 0])]
        members = labels[:, None] == self.classes_[self.taught_]
        labelled = Labelled.plain(examples, members)
        self.head_ = fit_head(labelled, Features.plain(to_search), closed=self.closed)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        log_odds = self._log_odds(X)
        choice = np.where(np.isnan(log_odds[:, 0]), NO_CLASS, self.head_.decide(log_odds)[0])
        names = self.classes_[self.taught_]
        if (choice == NO_CLASS).any():
            names = np.append(names, -1 if names.dtype.kind in "biuf" else NONE)
        return np.asarray(names[choice])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """For each of `classes_`, given that the row is one of them."""
        log_odds = self._log_odds(X)
        if self.taught_.all():
            return softmax(log_odds)
        probabilities = self.head_.probabilities(log_odds)
        return probabilities[:, np.where(self.taught_, self.taught_.cumsum() - 1, -1)]

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log-odds of each of `classes_`; with two classes, of the second against the first."""
        log_odds = self._log_odds(X)
        scores = np.zeros((len(log_odds), len(self.classes_)))
        scores[:, self.taught_] = log_odds
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _log_odds(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.head_.log_odds(Features.plain(self._checked(X)))

    def _checked(self, X: ArrayLike) -> Floats:
        """A row that is NaN throughout is the encoder's word for no signal. Any other NaN is an error."""
        rows: Floats = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        check_array(rows[~np.isnan(rows).all(axis=1)], ensure_min_samples=0)
        return rows
