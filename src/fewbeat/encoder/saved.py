"""An encoder's folder, opened for use."""

import math
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.card import SHIPPED, Card
from fewbeat.core.errors import FewbeatError
from fewbeat.core.runtime import NETWORK_FILE, open_network

SHIPPED_ENCODERS = ("base", "ssl", "stcp-net", "beat-ssl", "nerula")
OUTPUTS = ("embedding", "noise")  # the second, which is optional, holds log-odds
BACKGROUND_FILE = "background.safetensors"  # optional: embeddings of ordinary ECGs
_LEFT_OVER = 0.05  # of a piece: so little may go unread, since resampling adds the odd sample
_BATCH = 16  # keeps the activations in the processor's cache


def encoder_folder(name: str | Path) -> Path:
    """The folder of a shipped encoder, or of one that the user saved."""
    if isinstance(name, str) and name in SHIPPED_ENCODERS:
        return SHIPPED / name
    if not (Path(name) / NETWORK_FILE).is_file():
        raise FewbeatError(
            f"{name} is not an encoder. Give {', '.join(SHIPPED_ENCODERS)}, "
            "or a folder written by pretrain, metatrain or nn.save_encoder."
        )
    return Path(name)


class SavedEncoder:
    """A card and a network. The files are held in memory, so a run can always store what it used."""

    def __init__(self, folder: Path) -> None:
        self.card = Card.load(folder)
        if self.card.kind != "encoder":
            raise FewbeatError(f"{folder} holds a {self.card.kind} model, not an encoder.")
        self._session = open_network(folder)
        self.network = (folder / NETWORK_FILE).read_bytes()
        background = folder / BACKGROUND_FILE
        self.background = background.read_bytes() if background.exists() else None
        self._outputs = [output.name for output in self._session.get_outputs() if output.name in OUTPUTS]
        length = self._session.get_inputs()[0].shape[2]
        self.fixed_length: int | None = length if isinstance(length, int) else None

    @staticmethod
    def open(name: str | Path) -> "SavedEncoder":
        """Opening an unchanged folder again costs nothing."""
        folder = encoder_folder(name).resolve()
        return _opened(folder, tuple(file.stat().st_mtime_ns for file in sorted(folder.glob("*"))))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.card.save(folder)
        (folder / NETWORK_FILE).write_bytes(self.network)
        if self.background:
            (folder / BACKGROUND_FILE).write_bytes(self.background)

    @cached_property
    def digest(self) -> bytes:
        """Differs whenever two encoders could give different embeddings."""
        # Stored audits hold digests from before `keeps_gaps`.
        settings = repr((self.card.conditioning, self.card.window_s)).replace(", keeps_gaps=False", "")
        return sha256(self.network + settings.encode()).digest()

    @cached_property
    def width(self) -> int:
        example = np.ones((1, len(self.card.leads), self.card.input_samples), np.float32)
        return int(self.embed(example).shape[1])

    def embed(self, views: Floats) -> Floats:
        """(batch, channels, samples) at the card's rate to (batch, features)."""
        return self.read(views)[0]

    def read(self, views: Floats) -> tuple[Floats, Bools]:
        """The embeddings, and which views are noise with no heart in it, if the encoder can tell."""
        if self.card.input_s is None:
            return self._run(views)
        starts = _spread_pieces(views.shape[2], self.card.input_samples)
        embeddings, is_noise = zip(*(self._run(views[:, :, start:]) for start in starts), strict=True)
        return np.mean(embeddings, axis=0), np.all(is_noise, axis=0)

    def _run(self, views: Floats) -> tuple[Floats, Bools]:
        """A network of fixed length is given the start of a longer view, and a shorter one repeated."""
        if self.fixed_length:
            views = views.take(range(self.fixed_length), axis=2, mode="wrap")
        views = np.ascontiguousarray(views, dtype=np.float32)
        batches = (views[start : start + _BATCH] for start in range(0, len(views), _BATCH))
        results = (self._session.run(self._outputs, {"signal": batch}) for batch in batches)
        embeddings, *noise = map(np.concatenate, zip(*results, strict=True))
        is_noise = noise[0] > self.card.noise_threshold if noise else np.zeros(len(views), bool)
        return embeddings, is_noise


def _spread_pieces(samples: int, length: int) -> list[int]:
    """Where the fewest pieces of `length` start that cover the samples. They overlap where they must.

    >>> _spread_pieces(1000, 200), _spread_pieces(1000, 400), _spread_pieces(150, 200)
    ([0, 200, 400, 600, 800], [0, 300, 600], [0])
    """
    count = max(1, math.ceil(samples / length - _LEFT_OVER))
    return [round(start) for start in np.linspace(0, max(samples - length, 0), count)]


@lru_cache(maxsize=4)
def _opened(folder: Path, stamps: tuple[int, ...]) -> SavedEncoder:
    return SavedEncoder(folder)
