"""Lead names and the algebra of the limb leads."""

from collections.abc import Sequence

import numpy as np

from fewbeat.arrays import Floats

# Each limb lead as a combination of I and II (Einthoven, Goldberger).
LIMB_LEADS = {
    "I": (1.0, 0.0),
    "II": (0.0, 1.0),
    "III": (-1.0, 1.0),
    "aVR": (-0.5, -0.5),
    "aVL": (1.0, -0.5),
    "aVF": (-0.5, 1.0),
}
CHEST_LEADS = ("V1", "V2", "V3", "V4", "V5", "V6")
STANDARD_LEADS = (*LIMB_LEADS, *CHEST_LEADS)
INDEPENDENT_LEADS = ("I", "II", *CHEST_LEADS)

_BY_SPELLING = {name.upper(): name for name in STANDARD_LEADS} | {"MLII": "II"}


def canonical_lead(name: str) -> str:
    """The standard spelling of a lead's name, or the name itself if it is not a standard lead."""
    return _BY_SPELLING.get(name.strip().upper(), name.strip())


def complete_limb_leads(signal: Floats, leads: Sequence[str]) -> tuple[Floats, tuple[str, ...]]:
    """Append the limb leads that are missing, where two are present to derive them from."""
    known = [name for name in LIMB_LEADS if name in leads][:2]
    missing = [name for name in LIMB_LEADS if name not in leads]
    if len(known) < 2 or not missing:
        return signal, tuple(leads)
    mix = np.array([LIMB_LEADS[name] for name in missing]) @ np.linalg.inv(
        [LIMB_LEADS[name] for name in known]
    )
    derived = mix.astype(signal.dtype) @ signal[[leads.index(name) for name in known]]
    return np.concatenate([signal, derived]), (*leads, *missing)
