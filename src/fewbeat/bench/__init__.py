"""Benchmarks: each is a function from a `Request` to `Result` rows."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from fewbeat.core.errors import FewbeatError

# Name: (module, function). A module is imported only when it is run.
BENCHMARKS = {
    "unforeseen": ("few_shot.unforeseen", "unforeseen"),
    "ptbxl-rare": ("few_shot.benchmarks", "ptbxl_rare"),
    "chapman-partial": ("few_shot.benchmarks", "chapman_partial"),
    "chapman": ("few_shot.benchmarks", "chapman"),
    "ecg200": ("few_shot.benchmarks", "ecg200"),
    "ecg5000": ("few_shot.benchmarks", "ecg5000"),
    "stcp-net-recipe": ("stcp_net.recipe", "stcp_net_recipe"),
    "ptbxl-super": ("probes.ptbxl_super", "ptbxl_super"),
    "statements": ("probes.statements", "statements"),
    "ludb-every-layer": ("probes.segmentation", "on_every_layer"),
    "nerula": ("probes.nerula", "nerula"),
    "mitdb": ("waves.mitdb", "mitdb"),
    "focus": ("few_shot.focus", "focus"),
    "measurements": ("waves.measurements", "measurements"),
    "ludb": ("waves.ludb", "ludb"),
    "cohort": ("teaching.cohort", "cohort"),
    "teach": ("teaching.teach", "teach"),
    "robustness": ("few_shot.robustness", "robustness"),
    "reading": ("reading", "reading"),
    "coverage": ("teaching.coverage", "coverage"),
    "review": ("speed.review", "review_speed"),
    "holter": ("waves.holter", "holter"),
    "ectopy": ("waves.ectopy", "ectopy"),
    "events": ("waves.events", "events"),
    "speed": ("speed", "speed"),
}


@dataclass(frozen=True)
class Request:
    """What the user asked of a benchmark. Empty or None means the benchmark's own default."""

    methods: tuple[str, ...] = ()
    runs: int | None = None
    steps: int | None = None  # training budget of each method that trains
    figures: Path | None = None  # folder for plots
    batch_size: int | None = None  # windows in a step of pretraining
    as_written: bool = False  # the paper's way, not ours: STCP-Net's recipe, or Beat-SSL's probe

    def choose(self, known: Collection[str], default: Iterable[str] | None = None) -> list[str]:
        """The methods to run, each once. A misspelt one is refused before any has run."""
        if unknown := [name for name in self.methods if name not in known]:
            raise FewbeatError(f"There is no method {unknown[0]!r}. Choose from: {', '.join(known)}.")
        return list(dict.fromkeys(self.methods or default or known))


_SHARES = ("accuracy", "precision", "recall", "f1")  # a symmetric interval of these can overshoot


@dataclass(frozen=True)
class Result:
    """One value, with its 95% interval where it has one. Accuracies are fractions."""

    method: str
    setting: str
    metric: str
    value: float
    low: float | None = None
    high: float | None = None
    steps: int | None = None  # of training, for a method that the benchmark trains
    runs: int | None = None  # training runs, or draws, that the value is the mean of

    def __post_init__(self) -> None:
        if self.metric in _SHARES and self.low is not None and self.high is not None:
            object.__setattr__(self, "low", max(self.low, 0.0))
            object.__setattr__(self, "high", min(self.high, 1.0))


def run_benchmark(name: str, request: Request) -> Iterable[Result]:
    if name not in BENCHMARKS:
        raise FewbeatError(
            f"There is no benchmark {name!r}. Give a folder of your own, or one of: {', '.join(BENCHMARKS)}."
        )
    module, function = BENCHMARKS[name]
    results: Iterable[Result] = getattr(import_module(f"fewbeat.bench.{module}"), function)(request)
    return results
