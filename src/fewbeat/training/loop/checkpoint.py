"""The state of a run in one file, so that a run that is killed can go on."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from fewbeat.core.errors import FewbeatError

FORMAT_VERSION = "1"


@dataclass
class RunState:
    """What a run knows besides its weights and its optimizer."""

    history: list[dict[str, float]] = field(default_factory=list)
    steps: float = float("inf")  # the length of the run, once it is known
    progress: float = 0.0
    time_share: float = 0.0  # of the schedule's seconds, spent so far
    best_score: float = float("-inf")
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def save_checkpoint(path: Path, model: nn.Module, optimizer: torch.optim.Optimizer, run: RunState) -> None:
    """Replace the file in one step: a kill leaves the old checkpoint or the new one."""
    names = dict.fromkeys(name for row in run.history for name in row)
    history = {
        name: torch.tensor([row.get(name, math.nan) for row in run.history], dtype=torch.float64)
        for name in names
    }
    groups = {"model": model.state_dict(), "best": run.best_weights, "history": history}
    groups |= {f"optimizer{index}": state for index, state in optimizer.state_dict()["state"].items()}
    tensors = {
        f"{group}/{name}": value.contiguous().clone()
        for group, values in groups.items()
        for name, value in values.items()
    }
    scalars = {name: value for name, value in vars(run).items() if name not in ("best_weights", "history")}
    notes = {"format_version": FORMAT_VERSION, "run": json.dumps(scalars), "figures": json.dumps([*names])}
    draft = path.with_suffix(".draft")
    path.parent.mkdir(parents=True, exist_ok=True)
    safetensors.torch.save_file(tensors, draft, notes)
    draft.replace(path)


def load_checkpoint(path: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> RunState:
    """Put the saved weights and optimizer state in place, and return the rest."""
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with safetensors.safe_open(path, "pt") as file:
            notes = file.metadata() or {}
        if notes["format_version"] != FORMAT_VERSION:
            raise ValueError(f"it has format version {notes['format_version']}")
        for key, value in safetensors.torch.load(path.read_bytes()).items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = value
        model.load_state_dict(groups.pop("model"))
    except (safetensors.SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise FewbeatError(f"Cannot resume from {path} ({error}). Delete it to start again.") from error
    names, columns = json.loads(notes["figures"]), groups.pop("history")
    history = [
        {
            name: value
            for name, value in zip(names, row, strict=True)
            if name != "validation" or not math.isnan(value)
        }
        for row in zip(*(columns[name].tolist() for name in names), strict=True)
    ]
    run = RunState(history, **json.loads(notes["run"]), best_weights=groups.pop("best", {}))
    state = {int(group.removeprefix("optimizer")): values for group, values in groups.items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return run
