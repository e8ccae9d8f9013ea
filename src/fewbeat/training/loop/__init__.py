"""The one training loop."""

import copy
import itertools
import math
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs, send_to_device
from torch import Tensor, nn

from fewbeat.core.errors import FewbeatError
from fewbeat.core.progress import progress_bar
from fewbeat.nn.distributed import process_count, summed
from fewbeat.training.loop.checkpoint import RunState, load_checkpoint, save_checkpoint
from fewbeat.training.loop.distributed import launched, shared_batch_statistics
from fewbeat.training.loop.optimizers import adamw

# A batch is a function of the step's own generator, so that a run can be repeated or resumed.
Batch = Mapping[str, Any]
Batches = Callable[[np.random.Generator], Batch]

_SAVE_EVERY_S = 20.0
_SPARE = 0.94  # a run settles a little early, so that its steps end within its time


def warm_cosine(progress: float) -> float:
    """The share of the peak learning rate at a share of the run."""
    return min(1.0, 0.02 + progress / 0.05) * 0.5 * (1 + math.cos(math.pi * progress))


@dataclass(frozen=True)
class Schedule:
    """Training ends after `steps` or `seconds`, whichever comes first.

    A run that is bound by time and has `settle_at` fixes its number of steps at that share of the
    time. If `rate_shape` is flat until then, a run of that many `steps` repeats it exactly.
    """

    steps: float = math.inf
    seconds: float = math.inf
    learning_rate: float = 3e-3
    weight_decay: float = 0.01
    rate_shape: Callable[[float], float] = warm_cosine
    max_grad_norm: float = math.inf
    validate_every: int = 200
    patience: float = math.inf  # validations without a gain, after which training stops
    seed: int = 0
    warmup_steps: int = 1
    settle_at: float | None = None
    orthogonal: bool = False  # see OrthogonalAdamW

    def rate(self, step: int, progress: float) -> float:
        return self.learning_rate * self.rate_shape(progress) * min(1.0, (step + 1) / self.warmup_steps)


def train(
    objective: nn.Module,
    batches: Batches,
    schedule: Schedule,
    validate: Callable[[], float] | None = None,
    checkpoint: Path | None = None,
    prefetch: bool = False,
) -> list[dict[str, float]]:
    """Minimise `objective(batch)["loss"]` in place, and return each step's metrics.

    Among them are the step's `seconds`, and `waiting_s` for its batch. With `validate` (higher is
    better), the weights that scored best are the ones kept. The run is saved to `checkpoint` every
    20 seconds and at its end, and goes on from that file if it exists. `prefetch` makes the next
    batch on a thread: `batches` must then draw from its generator alone.
    """
    some_unused = DistributedDataParallelKwargs(find_unused_parameters=True)
    accelerator = Accelerator(cpu=launched().device.type == "cpu", kwargs_handlers=[some_unused])
    optimizer = adamw(objective, schedule.learning_rate, schedule.weight_decay, schedule.orthogonal)
    model, optimizer = accelerator.prepare(objective.train(), optimizer)
    run = RunState(steps=schedule.steps)
    if checkpoint and checkpoint.exists():
        run = load_checkpoint(checkpoint, objective, optimizer)
    if not run.steps or schedule.seconds <= 0:
        run.progress = 1.0
    pace, saved_at = _Pace(schedule, run, accelerator.device), time.monotonic()
    stream = _stream(batches, schedule.seed, len(run.history), prefetch)
    with (
        progress_bar("Training", 1 - run.progress) as advance,
        shared_batch_statistics(objective),
        closing(stream),
    ):
        while run.progress < 1:
            _take_step(accelerator, model, optimizer, stream, schedule, run)
            advance(pace.advance())
            if validate and (run.progress >= 1 or len(run.history) % schedule.validate_every == 0):
                _keep_if_best(objective, validate, run)
                scores = [row["validation"] for row in run.history if "validation" in row]
                if len(scores) - 1 - np.argmax(scores) >= schedule.patience:
                    run.progress = 1.0
            is_due = run.progress >= 1 or time.monotonic() - saved_at > _SAVE_EVERY_S
            if checkpoint and is_due and accelerator.is_main_process:
                save_checkpoint(checkpoint, objective, optimizer, run)
                saved_at = time.monotonic()
    if run.best_weights:
        objective.load_state_dict(run.best_weights)
    objective.cpu().eval()
    return run.history


class _Pace:
    """Moves a run's progress on, by steps and by the time that all processes agree on."""

    def __init__(self, schedule: Schedule, run: RunState, device: torch.device) -> None:
        self.schedule, self.run, self.device = schedule, run, device
        self.started, self.spent_before = time.monotonic(), run.time_share

    def advance(self) -> float:
        run, settle_at, before = self.run, self.schedule.settle_at, self.run.progress
        elapsed_s = _mean_of_processes(torch.tensor(time.monotonic() - self.started, device=self.device))
        run.time_share = self.spent_before + elapsed_s / self.schedule.seconds
        is_settled = False
        if settle_at and _SPARE * settle_at <= run.time_share < 1:
            is_settled = True
            if before < _SPARE * settle_at:
                run.steps = min(run.steps, int(len(run.history) / settle_at))
        by_steps = len(run.history) / run.steps
        run.progress = by_steps if is_settled else max(by_steps, run.time_share)
        return run.progress - before


def _stream(batches: Batches, seed: int, first_step: int, prefetch: bool) -> Generator[Batch, None, None]:
    generators = (np.random.default_rng([seed, step]) for step in itertools.count(first_step))
    if not prefetch:
        yield from map(batches, generators)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(batches, next(generators))
        for generator in generators:
            batch, coming = coming.result(), pool.submit(batches, generator)
            yield batch


def _take_step(
    accelerator: Accelerator,
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    stream: Iterator[Batch],
    schedule: Schedule,
    run: RunState,
) -> None:
    step, started = len(run.history), time.monotonic()
    batch = send_to_device(next(stream), accelerator.device)
    waiting_s = time.monotonic() - started
    # Dropout then depends on the step alone, as the batch does.
    torch.manual_seed(
        np.random.default_rng([schedule.seed, step, 1 + accelerator.process_index]).integers(2**62)
    )
    for group in optimizer.param_groups:
        group["lr"] = schedule.rate(step, run.progress)
    terms = model(batch)
    metrics = {name: _mean_of_processes(value) for name, value in terms.items()}
    if not math.isfinite(metrics["loss"]):
        cause = _why_not_finite(model, batch, metrics, optimizer.param_groups[0]["lr"])
        raise FewbeatError(f"The loss is not finite at step {step}: {cause}")
    accelerator.backward(terms["loss"])
    if schedule.max_grad_norm < math.inf:
        accelerator.clip_grad_norm_(model.parameters(), schedule.max_grad_norm)
    optimizer.step()
    optimizer.zero_grad()
    run.history.append(metrics | {"seconds": time.monotonic() - started, "waiting_s": waiting_s})


def _mean_of_processes(value: Tensor) -> float:
    return float(summed(value.detach())) / process_count()


def _why_not_finite(model: nn.Module, batch: Batch, metrics: dict[str, float], rate: float) -> str:
    def broken(tensors: Mapping[str, Any]) -> list[str]:
        return [name for name, x in tensors.items() if isinstance(x, Tensor) and not x.isfinite().all()]

    if names := broken(batch):
        return f"the batch's {names[0]!r} holds NaN or infinity. Check the recordings and their units."
    if names := broken(dict(model.named_parameters())):
        return f"the weights diverged, first {names[0]}. Lower the learning rate (now {rate:.3g})."
    terms = ", ".join(name for name, value in metrics.items() if not math.isfinite(value))
    return f"these terms overflowed on finite data: {terms}. Lower the learning rate (now {rate:.3g})."


def _keep_if_best(objective: nn.Module, validate: Callable[[], float], run: RunState) -> None:
    objective.eval()
    with torch.no_grad():
        score = run.history[-1]["validation"] = float(validate())
    objective.train()
    if score > run.best_score:
        run.best_score, run.best_weights = score, copy.deepcopy(objective.state_dict())
