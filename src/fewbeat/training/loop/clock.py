"""Sharing out the time of a training command, and noting on the card how to repeat it."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from fewbeat.io import ReadOptions

_SAVING_S = 5.0  # calibration and a traced export, on an idle laptop
_LEAST_TRAINING = 0.15  # of the time, even if the command then runs over
_MOST_BUSY = 4.0


@dataclass(frozen=True)
class Clock:
    """`seconds` for a whole command that `started` at that reading of `time.monotonic`."""

    started: float
    seconds: float
    _marks: tuple[float, float] = field(default_factory=lambda: (time.monotonic(), time.process_time()))

    def at(self, share: float) -> float:
        """When a share of the time has passed that was left after starting up."""
        return self._marks[0] + share * (self.started + self.seconds - self._marks[0])

    def left_for_training(self, saving_s: float = _SAVING_S) -> float:
        """Saving is slower on a busy machine, by about as much as the work so far has been."""
        busy = (time.monotonic() - self._marks[0]) / max(time.process_time() - self._marks[1], 1e-3)
        left = self.at(1) - time.monotonic() - saving_s * min(max(busy, 1), _MOST_BUSY)
        return max(left, _LEAST_TRAINING * self.seconds)


def card_command(name: str, flags: Mapping[str, object], options: ReadOptions) -> str:
    """The command with those flags that are not None. Paths are left out, since they may name patients."""
    words = [
        f"--{flag.replace('_', '-')} {','.join(value) if isinstance(value, tuple | list) else value}"
        for flag, value in {**flags, **asdict(options), "version": None}.items()  # which is no flag
        if value is not None
    ]
    return f"fewbeat {name} PATH... {' '.join(words)} -o DIR"
