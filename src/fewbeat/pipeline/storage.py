"""A model's folder: model.json, a file of tensors for each part, and the networks that it depends on."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from fewbeat.core.card import read_versioned
from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.pipeline.model import Model
from fewbeat.pipeline.parts.beat_classes import BeatClasses
from fewbeat.pipeline.parts.interface import Part
from fewbeat.pipeline.parts.quantity import Quantity
from fewbeat.pipeline.parts.window_classes import WindowClasses
from fewbeat.waves.networks import WaveNetworks

FORMAT_VERSION = 4
MODEL_FOLDER, MODEL_FILE = "model", "model.json"
HEAD_FILES = ("head.safetensors", "beats.safetensors")  # of the first part, and of any second
_ENCODER_FOLDER, _NETWORKS_FOLDER = "encoder", "networks"
_PARTS: dict[str, type[Part]] = {part.name: part for part in (WindowClasses, BeatClasses, Quantity)}


def save_model(model: Model, folder: Path) -> None:
    save_networks(model, folder)
    save_parts(model, folder)


def save_networks(model: Model, folder: Path) -> None:
    model.encoder.save(folder / _ENCODER_FOLDER)
    if model.networks:
        model.networks.save(folder / _NETWORKS_FOLDER)


def save_parts(model: Model, folder: Path) -> None:
    """All that differs between two models of one run."""
    folder.mkdir(parents=True, exist_ok=True)
    parts = []
    for part, file in zip(model.parts, HEAD_FILES, strict=False):
        settings, tensors = part.stored()
        (folder / file).write_bytes(save(tensors))
        parts.append({"name": part.name, "file": file, "classes": part.classes, **settings})
    card = {
        "format_version": FORMAT_VERSION,
        "classes": model.classes,
        "identity": model.identity,
        "use_leads": model.use_leads,
        "lead_sets": model.lead_sets,
        "has_networks": model.networks is not None,
        "parts": parts,
    }
    (folder / MODEL_FILE).write_text(json.dumps(card, indent=1), encoding="utf-8")


def load_model(path: Path, networks_of: Model | None = None) -> Model:
    """From a run's folder, or its model's. A folder that has only the parts takes `networks_of` another."""
    folder = path / MODEL_FOLDER if (path / MODEL_FOLDER).is_dir() else path
    if not (folder / MODEL_FILE).exists():
        raise FewbeatError(f"{path} is not a run. Give the folder that fewbeat teach wrote with -o.")
    card = read_versioned(folder / MODEL_FILE, FORMAT_VERSION, oldest=2)
    version = card["format_version"]
    try:
        stored_parts = card["parts"] if version >= 4 else _parts_before_4(card, folder)
        parts = [
            _PARTS[settings["name"]].from_stored(settings, load_file(folder / settings["file"]), version)
            for settings in stored_parts
        ]
        if networks_of:
            encoder, networks = networks_of.encoder, networks_of.networks
        else:
            encoder, networks = SavedEncoder.open(folder / _ENCODER_FOLDER), _networks(card, folder, parts)
        lead_sets = [tuple(leads) for leads in card.get("lead_sets", [])]
        return Model(encoder, networks, card["use_leads"], lead_sets, parts, card.get("identity", ""))
    except (SafetensorError, OSError, KeyError, TypeError) as error:
        raise FewbeatError(
            f"The model in {folder} is damaged ({error}). Restore it or teach it again."
        ) from error


def _networks(card: dict[str, Any], folder: Path, parts: list[Part]) -> WaveNetworks | None:
    if card["format_version"] >= 4:
        return WaveNetworks.open(folder / _NETWORKS_FOLDER) if card["has_networks"] else None
    uses_some = any(part.needs.beats or part.needs.regions for part in parts)
    return WaveNetworks.released() if uses_some else None


def _parts_before_4(card: dict[str, Any], folder: Path) -> list[dict[str, Any]]:
    """The card described one part. A second, of beats, had a card of its own in a folder below."""
    if card["task"] == "none":
        return []
    part = Quantity if card["task"] == "number" else BeatClasses if card.get("min_beats") else WindowClasses
    parts = [card | {"name": part.name, "file": "head.safetensors"}]
    if card.get("has_beats"):
        of_beats = read_versioned(folder / "beats" / MODEL_FILE, FORMAT_VERSION, oldest=2)
        parts.append(of_beats | {"name": BeatClasses.name, "file": "beats/head.safetensors"})
    return parts
