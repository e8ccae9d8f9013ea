"""What follows from an encoder's reading only some leads, which its card names as `own_leads`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewbeat.core.arrays import Bools
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import complete_limb_leads
from fewbeat.encoder.windows import CHANNELS, RHYTHM_ORDER, UNKNOWN, Window


def check_leads(recorded: Sequence[str], own_leads: Sequence[str]) -> None:
    """Refuse a record that lacks a lead which the encoder needs, and which cannot be derived."""
    if not own_leads:
        return
    _, available = complete_limb_leads(np.zeros((len(recorded), 0)), recorded)
    if missing := _missing(available, own_leads):
        raise FewbeatError(
            f"This encoder needs the leads {', '.join(own_leads)}, and the record lacks {', '.join(missing)} "
            f"(it has {', '.join(recorded)}). Choose another encoder, or name unnamed leads with --leads."
        )


def with_own_leads(window: Window, own_leads: Sequence[str]) -> Window:
    """The window, or one with no view and a flag, if a lead that the encoder needs is unusable in it."""
    if not own_leads or not len(window.views):
        return window
    flags = tuple(f"needed lead unusable: {name}" for name in _missing(_present(window), own_leads))
    return replace(window, views=window.views[:0], flags=window.flags + flags) if flags else window


def leads_read(window: Window, own_leads: Sequence[str]) -> Bools:
    """(12,): the standard leads that the window's embedding comes from."""
    if not own_leads:
        return np.asarray(window.views[:, :-1].any(axis=(0, 2)))
    present = _present(window)
    read = present[:1] if UNKNOWN in own_leads else [name for name in present if name in own_leads]
    return np.array([name in read for name in CHANNELS[:-1]])


def _present(window: Window) -> list[str]:
    """The channels that hold a lead, best first."""
    has_signal = np.asarray(window.views.any(axis=(0, 2)))
    return [name for name in RHYTHM_ORDER if has_signal[CHANNELS.index(name)]]


def _missing(available: Sequence[str], own_leads: Sequence[str]) -> list[str]:
    return [name for name in own_leads if name != UNKNOWN and name not in available]
