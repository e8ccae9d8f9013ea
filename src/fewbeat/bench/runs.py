"""Training runs of a benchmark: resumed where they stopped, never made twice, and averaged over seeds."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path

from fewbeat.bench import Result
from fewbeat.bench.statistics import t_interval
from fewbeat.core.folders import cache_folder
from fewbeat.io.cache import code_digest


def checkpoint(*settings: object) -> Path:
    """Where the run with these settings is kept. Any change to the training code starts it afresh."""
    text = re.sub(r" at 0x\w+", "", repr(settings))  # a function's address differs between processes
    return (
        cache_folder("runs")
        / blake2b(text.encode() + code_digest("nn", "training"), digest_size=12).hexdigest()
    )


def over_runs(runs: Iterable[Iterable[Result]]) -> Iterator[Result]:
    """The mean of each result, with Student's interval over the runs. A lone run keeps its own interval."""
    for same in zip(*map(list, runs), strict=True):
        estimate = t_interval([result.value for result in same])._asdict() if len(same) > 1 else {}
        yield replace(same[0], **estimate, steps=max(result.steps or 0 for result in same), runs=len(same))


def trained_for(steps: float, results: Iterable[Result], runs: int = 1) -> list[Result]:
    return [replace(result, steps=int(steps), runs=runs) for result in results]
