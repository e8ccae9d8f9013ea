"""Clips of a few windows, as watches record. The mean shows a lasting finding, and a part shows an event."""

from dataclasses import replace

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.run.examples import Examples
from fewbeat.run.model import Model

_EXTRA_FINDS = 0.1  # that parts may add in the folder, as a share of the clips whose mean has the class


def with_events(scores: Floats, model: Model, folder: EmbeddedFolder) -> Floats:
    """The pieces' `scores`, raised for each clip to that of its best part, less the class's cost."""
    if not model.event_costs or not len(folder.clip_of):
        return scores
    raised = scores.copy()
    np.fmax.at(raised, folder.clip_of, model.scores(_parts(folder)) - model.event_costs)
    return raised


def with_event_costs(model: Model, folder: EmbeddedFolder, examples: Examples) -> Model:
    """A part is noisier than a mean, so it must do better for a class that was taught by whole clips.

    It must beat nearly all parts of the folder's other clips, or else match a typical part of the examples.
    """
    costs = np.zeros(len(model.classes))
    whole = np.array(
        [
            folder.first_piece[item.row]
            if item.end_s - item.start_s >= folder.records[item.row].duration_s
            else -1
            for item in examples.items
        ]
    )
    if model.classes and np.isin(whole, folder.clip_of).any():
        clips, clip = np.unique(folder.clip_of, return_inverse=True)
        means, parts = (
            model.evidence(model.scores(each)) for each in (folder.features(clips), _parts(folder))
        )
        best = np.full(means.shape, -np.inf)
        np.fmax.at(best, clip, parts)
        for column, own in enumerate(examples.members.T):
            if np.isin(whole[own], clips).mean() >= 0.5:
                others = np.append(np.sort(best[means[:, column] <= 0, column])[::-1], 0)
                allowed = min(int(_EXTRA_FINDS * (means[:, column] > 0).sum()), len(others) - 1)
                typical = np.nanmedian(np.append(parts[np.isin(folder.clip_of, whole[own]), column], 0))
                costs[column] = max(0, min(others[allowed], typical))
    return replace(model, event_costs=costs.tolist())


def _parts(folder: EmbeddedFolder) -> Floats:
    """A part has the focus columns of its clip."""
    return (
        np.c_[folder.clip_windows, folder.focus[folder.clip_of]] if folder.focus.size else folder.clip_windows
    )
