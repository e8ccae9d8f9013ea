"""A run on disk: run.json, the arrays of its data set, and its models."""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from fewbeat.core.card import read_versioned
from fewbeat.core.errors import FewbeatError
from fewbeat.io import ReadOptions
from fewbeat.io.containers.memory import store_signals
from fewbeat.io.folder.scan import Skipped
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.labels import LabelSet, Verdict
from fewbeat.pipeline.model import Model
from fewbeat.pipeline.records import RecordInfo
from fewbeat.pipeline.storage import MODEL_FOLDER, load_model, save_networks, save_parts
from fewbeat.pipeline.targets import Stretch, Target
from fewbeat.pipeline.units import Beats, Excerpt, Windows
from fewbeat.run.audit import AuditResult
from fewbeat.run.migration import run_before_3
from fewbeat.run.origin import Origin
from fewbeat.run.readers import Comparison
from fewbeat.run.run import Run, Taught

FORMAT_VERSION = 3
RUN_FILE, _ARRAYS_FILE = "run.json", "embeddings.safetensors"
AS_TAUGHT_FOLDER = "model-as-taught"  # only once a review has changed the model
_UNIT_ARRAYS = ("first", "spans", "embeddings")


def save_run(run: Run, folder: Path) -> None:
    """Into an empty folder."""
    save_dataset(run, folder)
    save_state(run, folder)


def save_dataset(run: Run, folder: Path) -> None:
    """The large files, which an answer seldom changes."""
    save_networks(replace(run.model, networks=run.dataset.networks), folder / MODEL_FOLDER)
    save_file(_arrays(run.dataset), folder / _ARRAYS_FILE)
    shutil.copymode(next((folder / MODEL_FOLDER).rglob("*.json")), folder / _ARRAYS_FILE)  # or it is private


def save_state(run: Run, folder: Path) -> None:
    """The labels, the heads and all else that is small."""
    dataset = run.dataset
    save_parts(replace(run.model, networks=dataset.networks), folder / MODEL_FOLDER)
    is_reviewed = run.model is not run.taught.model
    if is_reviewed:
        save_parts(run.taught.model, folder / AS_TAUGHT_FOLDER)
    inside = store_signals(folder, (info.path for info in dataset.records), dataset.options.read)
    windows = dataset.windows
    state = {
        "format_version": FORMAT_VERSION,
        "origin": run.origin._asdict(),
        "notice": run.notice,
        "options": asdict(dataset.options),
        "is_reviewed": is_reviewed,
        "taught": _as_json(run.taught.labels),
        "learned": _as_json(run.learned),
        "decided": _as_json(run.decided),
        "readers": run.taught.readers,
        "audits": run.audits,
        "excerpts": [(place, part.regions) for place, part in windows.excerpts.items()] if windows else [],
        "skipped": [(item.record, str(item.path), item.reason) for item in dataset.skipped],
        "record_fields": RecordInfo._fields,
        "records": [_with_path(info, inside.get(info.path), run.folder) for info in dataset.records],
        "metadata": dataset.metadata,
        "patient_names": dataset.patient_names,
    }
    (folder / RUN_FILE).write_text(json.dumps(state), encoding="utf-8")


def read_state(folder: Path) -> dict[str, Any]:
    return read_versioned(folder / RUN_FILE, FORMAT_VERSION, oldest=1)


def load_run(folder: Path) -> Run:
    model, state = load_model(folder), read_state(folder)
    try:
        arrays = load_file(folder / _ARRAYS_FILE)
        dataset = _records(state, model, folder.resolve())
        if state["format_version"] < 3:
            run = run_before_3(state, arrays, dataset, model)
        else:
            first_model = load_model(folder / AS_TAUGHT_FOLDER, model) if state["is_reviewed"] else model
            run = Run(
                dataset=_with_units(dataset, state, arrays),
                taught=Taught(_labels(state["taught"]), first_model, Comparison.from_json(state["readers"])),
                model=model,
                learned=_labels(state["learned"]),
                decided=_labels(state["decided"]),
                audits=[AuditResult.from_json(cells) for cells in state["audits"]],
            )
        origin = Origin(**state.get("origin", {}))
        return replace(run, origin=origin, notice=state["notice"], folder=folder.resolve())
    except (SafetensorError, OSError, KeyError, TypeError) as error:
        raise FewbeatError(
            f"The run in {folder} is damaged ({error}). Restore it or teach it again."
        ) from error


def _with_path(info: RecordInfo, stored_at: str | None, folder: Path | None) -> RecordInfo:
    """A file that lies in the run is named from there, so that the run can be moved."""
    prefix = str(folder / "_")[:-1] if folder else ""
    path = stored_at or info.path.removeprefix(prefix)
    return info if path == info.path else info._replace(path=path)


def _arrays(dataset: Dataset) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    if beats := dataset.beats:
        arrays |= {f"beats.{name}": getattr(beats, name) for name in _UNIT_ARRAYS}
    if windows := dataset.windows:
        arrays |= {
            f"windows.{name}": getattr(windows, name) for name in (*_UNIT_ARRAYS, "clip_parts", "clip_of")
        }
        arrays |= {f"regions.{name}": values for name, values in windows.regions.items()}
        arrays["excerpts"] = np.array(
            [excerpt.embedding for excerpt in windows.excerpts.values()], np.float32
        )
    return {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def _records(state: dict[str, Any], model: Model, folder: Path) -> Dataset:
    """The data set without its units."""
    return Dataset(
        records=[RecordInfo(name, str(folder / path), *rest) for name, path, *rest in state["records"]],
        skipped=[Skipped(record, Path(path), reason) for record, path, reason in state["skipped"]],
        options=ReadOptions.from_stored(state["options"]),
        encoder=model.encoder,
        networks=model.networks,
        lead_sets=tuple(model.lead_sets),
        metadata=state["metadata"],
    )


def _with_units(dataset: Dataset, state: dict[str, Any], arrays: dict[str, np.ndarray]) -> Dataset:
    def named(prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

    dataset = replace(dataset, patient_names=state["patient_names"])
    if of_beats := named("beats."):
        dataset = replace(dataset, beats=Beats(**of_beats))
    if of_windows := named("windows."):
        excerpts = {
            Stretch(*place): Excerpt(embedding, regions)
            for (place, regions), embedding in zip(state["excerpts"], arrays["excerpts"], strict=True)
        }
        window_s = dataset.encoder.card.window_s
        windows = Windows(**of_windows, window_s=window_s, regions=named("regions."), excerpts=excerpts)
        dataset = replace(dataset, windows=windows)
    return dataset


def _as_json(labels: LabelSet) -> dict[str, object]:
    return {"verdicts": labels.verdicts, "kinds": labels.kinds}


def _labels(fields: dict[str, Any]) -> LabelSet:
    verdicts = [
        Verdict(Target(*target), tuple(present), tuple(absent))
        for target, present, absent in fields["verdicts"]
    ]
    return LabelSet(verdicts, fields["kinds"])
