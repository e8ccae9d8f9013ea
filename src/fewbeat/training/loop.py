"""The one training loop."""

import copy
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch import nn

from fewbeat.errors import FewbeatError
from fewbeat.progress import progress_bar

# A batch is a function of the step's own generator, so that a run can be repeated or resumed.
Batches = Callable[[np.random.Generator], Mapping[str, Any]]


def warm_cosine(progress: float) -> float:
    """The share of the peak learning rate at a share of the run."""
    return min(1.0, 0.02 + progress / 0.05) * 0.5 * (1 + math.cos(math.pi * progress))


@dataclass(frozen=True)
class Schedule:
    """Training ends after `steps` or `seconds`, whichever comes first."""

    steps: float = math.inf
    seconds: float = math.inf
    learning_rate: float = 3e-3
    weight_decay: float = 0.01
    rate_shape: Callable[[float], float] = warm_cosine
    max_grad_norm: float = math.inf
    validate_every: int = 200
    seed: int = 0

    def progress(self, step: int, elapsed_s: float) -> float:
        return max(step / self.steps, elapsed_s / self.seconds) if self.steps and self.seconds > 0 else 1.0


def train(
    objective: nn.Module,
    batches: Batches,
    schedule: Schedule,
    validate: Callable[[], float] | None = None,
) -> list[dict[str, float]]:
    """Minimise `objective(batch)["loss"]` in place, and return each step's figures.

    With `validate` (higher is better), the weights that scored best are the ones kept.
    """
    accelerator = Accelerator()
    optimizer = _optimizer(objective, schedule)
    model, optimizer = accelerator.prepare(objective.train(), optimizer)
    history: list[dict[str, float]] = []
    best_score, best_state = -math.inf, None
    started, progress = time.monotonic(), schedule.progress(0, 0.0)
    with progress_bar("Training", total=1.0) as advance:
        while progress < 1:
            step = len(history)
            batch = send_to_device(batches(np.random.default_rng([schedule.seed, step])), accelerator.device)
            for group in optimizer.param_groups:
                group["lr"] = schedule.learning_rate * schedule.rate_shape(progress)
            terms = model(batch)
            figures = {name: float(value.detach()) for name, value in terms.items()}
            if not math.isfinite(figures["loss"]):
                raise FewbeatError(f"The loss is not finite at step {step}: {figures}.")
            accelerator.backward(terms["loss"])
            if schedule.max_grad_norm < math.inf:
                accelerator.clip_grad_norm_(model.parameters(), schedule.max_grad_norm)
            optimizer.step()
            optimizer.zero_grad()
            history.append(figures)
            before, progress = progress, schedule.progress(step + 1, time.monotonic() - started)
            advance(progress - before)
            if validate and (progress >= 1 or (step + 1) % schedule.validate_every == 0):
                objective.eval()
                with torch.no_grad():
                    figures["validation"] = validate()
                objective.train()
                if figures["validation"] > best_score:
                    best_score, best_state = figures["validation"], copy.deepcopy(objective.state_dict())
    if best_state:
        objective.load_state_dict(best_state)
    objective.cpu().eval()
    return history


def _optimizer(objective: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    """AdamW, with no decay of biases and norms."""
    trained = [p for p in objective.parameters() if p.requires_grad]
    groups = [
        {"params": [p for p in trained if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=schedule.learning_rate, fused=True)
