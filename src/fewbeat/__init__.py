"""Teach a computer a new ECG finding from a handful of examples, on a laptop, offline."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fewbeat.core.version import __version__ as __version__

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "ecg_paper": "fewbeat.paper",
    "simulate": "fewbeat.datasets.simulator",
    "Encoder": "fewbeat.estimators",
    "FewShotClassifier": "fewbeat.estimators",
    "FewbeatError": "fewbeat.core.errors",
    "Recording": "fewbeat.core.recording",
    "delineate": "fewbeat.waves",
    "Review": "fewbeat.review.review",
    "Run": "fewbeat.run.run",
    "evaluate": "fewbeat.jobs.evaluate",
    "explore": "fewbeat.jobs.explore",
    "predict": "fewbeat.jobs.predict",
    "teach": "fewbeat.jobs.teach",
    "measure": "fewbeat.jobs.measure",
    "mark_intervals": "fewbeat.waves",
    "measure_intervals": "fewbeat.waves",
    "find_beats": "fewbeat.waves",
    "read": "fewbeat.io",
}

if TYPE_CHECKING:
    from fewbeat.core.errors import FewbeatError as FewbeatError
    from fewbeat.core.recording import Recording as Recording
    from fewbeat.datasets.simulator import simulate as simulate
    from fewbeat.estimators import Encoder as Encoder
    from fewbeat.estimators import FewShotClassifier as FewShotClassifier
    from fewbeat.io import read as read
    from fewbeat.jobs.evaluate import evaluate as evaluate
    from fewbeat.jobs.explore import explore as explore
    from fewbeat.jobs.measure import measure as measure
    from fewbeat.jobs.predict import predict as predict
    from fewbeat.jobs.teach import teach as teach
    from fewbeat.paper import ecg_paper as ecg_paper
    from fewbeat.review.review import Review as Review
    from fewbeat.run.run import Run as Run
    from fewbeat.waves import delineate as delineate
    from fewbeat.waves import find_beats as find_beats
    from fewbeat.waves import mark_intervals as mark_intervals
    from fewbeat.waves import measure_intervals as measure_intervals


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fewbeat' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
