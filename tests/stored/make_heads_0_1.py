"""Writes heads-0.1.safetensors when run with release 0.1: heads that were taught against a folder."""

from pathlib import Path

import numpy as np
from fewbeat.heads.classifier import fit_classifier
from safetensors.numpy import save_file

from fewbeat.heads.storage import to_tensors

rng, tensors = np.random.default_rng(0), {}
classes = np.r_[np.repeat([0, 1], 5), rng.choice(3, 70, p=[0.2, 0.1, 0.7])]
rows = (4 * np.eye(3, 6)[classes] + rng.normal(size=(80, 6))).astype(np.float32)
for count in (1, 2):
    members = classes[: 5 * count, None] == np.arange(count)
    head = fit_classifier(rows[: 5 * count], members, np.arange(5 * count), rows[10:], closed=False)
    log_odds = head.log_odds(queries := np.r_[rows, 5 * rows[:3]])
    choice, confidence = head.decide(log_odds)
    of_head = to_tensors(head) | {
        "queries": queries,
        "expected": np.c_[log_odds, choice, confidence].copy("C"),
    }
    tensors |= {f"{count}/{name}": tensor for name, tensor in of_head.items()}
save_file(tensors, Path(__file__).with_name("heads-0.1.safetensors"))
