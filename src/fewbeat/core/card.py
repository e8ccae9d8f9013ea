"""The JSON card that carries a model's contract."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from fewbeat.core.errors import FewbeatError

# Version 2 added `keeps_gaps` and `noise_threshold`, and version 3 `own_leads` and `input_s`.
FORMAT_VERSION = 3
CARD_FILE = "card.json"
SHIPPED = Path(__file__).parents[1] / "weights"

Band = tuple[float | None, float | None]  # a pass band in Hz; None leaves that side open


@dataclass(frozen=True)
class Conditioning:
    """The rate and the zero-phase pass band that a model expects. None leaves that side open."""

    rate_hz: float = 100.0
    highpass_hz: float | None = 0.5
    lowpass_hz: float | None = 40.0
    keeps_gaps: bool = False  # the model is shown gaps as zeros, and not bridged

    @property
    def band(self) -> Band:
        return self.highpass_hz, self.lowpass_hz


@dataclass(frozen=True)
class Card:
    """What a model takes, how it was made and what it saw."""

    kind: str  # "encoder", or the task of another shipped model
    method: str
    command: str  # rebuilds the model
    conditioning: Conditioning
    window_s: float
    leads: list[str]  # the input's channels
    unit: str = "mV"
    # The leads that an encoder picks from those channels, and cannot do without.
    # Empty: it takes whichever there are. ["unknown"]: it takes the best one.
    own_leads: list[str] = field(default_factory=list)
    input_s: float | None = None  # the network reads a window in pieces of this length; None: whole
    network: str = ""  # "module.Class", which nn/weights.py builds with `network_options`
    network_options: dict[str, Any] = field(default_factory=dict)
    parameters: int = 0
    noise_threshold: float = 0.0  # the log-odds of noise above which an encoder refuses a window
    targets: list[str] = field(default_factory=list)  # every label or pseudo-label it was trained on
    data: dict[str, str] = field(default_factory=dict)  # source: licence and credit
    weak_spots: list[str] = field(default_factory=list)
    seen: dict[str, list[str]] = field(default_factory=dict)  # public data set: record ids
    fingerprints: list[str] = field(default_factory=list)
    format_version: int = FORMAT_VERSION

    @property
    def input_samples(self) -> int:
        return round((self.input_s or self.window_s) * self.conditioning.rate_hz)

    def save(self, folder: Path) -> None:
        lines = [f' "{key}": {json.dumps(value, default=vars)}' for key, value in vars(self).items()]
        (folder / CARD_FILE).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        fields = read_versioned(folder / CARD_FILE, FORMAT_VERSION, oldest=1)
        fields["format_version"] = FORMAT_VERSION
        try:
            fields["conditioning"] = Conditioning(**fields["conditioning"])
            return cls(**fields)
        except (KeyError, TypeError) as error:
            raise FewbeatError(f"{folder / CARD_FILE} is not a model's card: {error}") from error


def read_versioned(path: Path, version: int, oldest: int | None = None) -> dict[str, Any]:
    """Read one of our JSON files, refusing one that is damaged or of a version that we cannot read."""
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
        found = fields["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise FewbeatError(f"{path} is missing or damaged ({error}). Restore it or make it again.") from error
    if found not in range(oldest or version, version + 1):
        raise FewbeatError(
            f"{path} has format version {found}, but this fewbeat reads {version}. Upgrade it."
        )
    return fields
