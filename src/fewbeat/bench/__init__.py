"""Benchmarks: each is a function from a `Request` to `Result` rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from fewbeat.errors import FewbeatError

# Name: (module, function). A module is imported only when it is run.
BENCHMARKS = {
    "ptbxl-rare": ("fewshot", "ptbxl_rare"),
    "chapman-partial": ("fewshot", "chapman_partial"),
    "chapman": ("fewshot", "chapman"),
    "ecg200": ("fewshot", "ecg200"),
    "ecg5000": ("fewshot", "ecg5000"),
    "ptbxl-super": ("ptbxl_super", "ptbxl_super"),
    "nerula": ("nerula", "nerula"),
    "mitdb": ("mitdb", "mitdb"),
    "ludb": ("ludb", "ludb"),
    "active": ("active", "active"),
    "teach": ("teach", "teach"),
    "robustness": ("robustness", "robustness"),
    "reading": ("reading", "reading"),
    "coverage": ("coverage", "coverage"),
    "review": ("review_speed", "review_speed"),
    "holter": ("holter", "holter"),
    "speed": ("speed", "speed"),
}


@dataclass(frozen=True)
class Request:
    """What the user asked of a benchmark. Empty or None means the benchmark's own default."""

    methods: tuple[str, ...] = ()
    runs: int | None = None
    steps: int | None = None  # training budget of each method that trains
    figures: Path | None = None  # folder for plots


@dataclass(frozen=True)
class Result:
    """One figure, with its 95% interval where it has one. Accuracies are fractions."""

    method: str
    setting: str
    metric: str
    value: float
    low: float | None = None
    high: float | None = None


def run_benchmark(name: str, request: Request) -> Iterable[Result]:
    if name not in BENCHMARKS:
        raise FewbeatError(f"There is no benchmark {name!r}. Choose from: {', '.join(BENCHMARKS)}.")
    module, function = BENCHMARKS[name]
    results: Iterable[Result] = getattr(import_module(f"fewbeat.bench.{module}"), function)(request)
    return results
