"""The networks that find and name beats and mark waves. A saved model keeps the ones it was taught with."""

import json
from dataclasses import dataclass, field
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from onnxruntime import InferenceSession

from fewbeat.core.arrays import Floats
from fewbeat.core.card import CARD_FILE, SHIPPED, Card
from fewbeat.core.errors import FewbeatError
from fewbeat.core.runtime import NETWORK_FILE, start_session
from fewbeat.waves.blocks import CONDITIONING

FOLDER_NAMES = {
    "detector": "beat-detector",
    "rhythm": "ventricular-rhythm",
    "classifier": "beat-classifier",
    "delineator": "delineator",
}
# The first release's copy of each network that has changed since.
_RELEASED = SHIPPED / "released"


@dataclass(frozen=True)
class SavedNetwork:
    """An exported network, called as a function of its inputs.

    It holds its files' contents, so that it outlives a folder that is moved or written over.
    """

    card_json: bytes = field(repr=False)
    onnx: bytes = field(repr=False)

    @classmethod
    def open(cls, folder: Path) -> Self:
        if Card.load(folder).conditioning != CONDITIONING:
            raise FewbeatError(f"{folder} was trained on signals filtered in another way. Rebuild it.")
        try:
            return cls((folder / CARD_FILE).read_bytes(), (folder / NETWORK_FILE).read_bytes())
        except OSError as error:
            raise FewbeatError(f"{folder / NETWORK_FILE} is missing or damaged: {error}") from error

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / CARD_FILE).write_bytes(self.card_json)
        (folder / NETWORK_FILE).write_bytes(self.onnx)

    @cached_property
    def options(self) -> dict[str, Any]:
        """The card's `network_options`: the settings that must travel with these weights."""
        options: dict[str, Any] = json.loads(self.card_json).get("network_options", {})
        return options

    def __call__(self, *inputs: Floats) -> Floats:
        session = _session(self)
        names = [item.name for item in session.get_inputs()]
        outputs: list[Floats] = session.run(None, dict(zip(names, inputs, strict=True)))
        return outputs[0]


@cache
def _session(network: SavedNetwork) -> InferenceSession:
    return start_session(network.onnx, f"The network of the {json.loads(network.card_json)['kind']}")


@dataclass(frozen=True)
class WaveNetworks:
    """Every network that beats, waves and measurements depend on."""

    detector: SavedNetwork
    rhythm: SavedNetwork
    classifier: SavedNetwork
    delineator: SavedNetwork

    @staticmethod
    @cache
    def shipped() -> "WaveNetworks":
        """Those of this version of fewbeat."""
        return WaveNetworks.open(SHIPPED)

    @staticmethod
    @cache
    def released() -> "WaveNetworks":
        """Those of the first release, whose saved models kept none."""
        networks = {}
        for role, name in FOLDER_NAMES.items():
            has_changed = (_RELEASED / name).is_dir()
            networks[role] = SavedNetwork.open((_RELEASED if has_changed else SHIPPED) / name)
        return WaveNetworks(**networks)

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        return cls(**{role: SavedNetwork.open(folder / name) for role, name in FOLDER_NAMES.items()})

    def save(self, folder: Path) -> None:
        """Write each network and its card to a subfolder of `folder`."""
        for role, name in FOLDER_NAMES.items():
            getattr(self, role).save(folder / name)

    @cached_property
    def digest(self) -> str:
        """Changes when any network or card does, so it can key a cache."""
        contents = sha256()
        for role in FOLDER_NAMES:
            network = getattr(self, role)
            contents.update(network.card_json)
            contents.update(network.onnx)
        return contents.hexdigest()[:16]
