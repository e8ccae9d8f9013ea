"""Teach a computer a new ECG finding from a handful of examples, on a laptop, offline."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "Encoder": "fewbeat.estimators",
    "FewShotClassifier": "fewbeat.estimators",
    "FewbeatError": "fewbeat.errors",
    "Recording": "fewbeat.recording",
    "delineate": "fewbeat.waves",
    "Run": "fewbeat.teaching.run",
    "evaluate": "fewbeat.teaching.evaluation",
    "predict": "fewbeat.teaching.jobs",
    "teach": "fewbeat.teaching.jobs",
    "measure_intervals": "fewbeat.waves",
    "find_beats": "fewbeat.waves",
    "read": "fewbeat.io",
}

if TYPE_CHECKING:
    from fewbeat.errors import FewbeatError as FewbeatError
    from fewbeat.recording import Recording as Recording


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fewbeat' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
