"""Sets of leads, and whether one is near enough to another for a model to carry over."""

from collections.abc import Collection, Sequence
from functools import lru_cache

from fewbeat.core.leads import CHEST_LEADS, INDEPENDENT_LEADS, LIMB_LEADS
from fewbeat.encoder.windows import UNKNOWN

LeadSet = tuple[str, ...]  # independent standard leads, or UNKNOWN alone
_ENOUGH = 0.5  # of the larger of two sets
_FEW = 2  # an unnamed lead may be any of so few
_MOST_NAMED = 3


def lead_set(names: Collection[str]) -> LeadSet:
    """Any two limb leads give all six.

    >>> lead_set(["V1", "aVF", "III", "II"]), lead_set(["ECG1", "ECG2"])
    (('I', 'II', 'V1'), ('unknown',))
    """
    limb = [name for name in LIMB_LEADS if name in names]
    chest = [name for name in CHEST_LEADS if name in names]
    if len(limb) >= 2:
        limb = ["I", "II"]
    return (*limb, *chest) or (UNKNOWN,)


def overlap(one: LeadSet, other: LeadSet) -> float:
    """The leads that both have, as a share of the larger set."""
    larger = max(len(one), len(other))
    if one != other and UNKNOWN in one + other:
        return _ENOUGH if larger <= _FEW else 0.0
    return len(_shared(one, other)) / larger


@lru_cache(maxsize=1024)
def leads_to_use(usable: LeadSet, taught: tuple[LeadSet, ...]) -> LeadSet:
    """All of a record's if they are close to a taught set; failing that, those shared with one; or none."""
    shared = sorted((_shared(usable, leads) for leads in taught), key=len, reverse=True)
    for used in (usable, *shared):
        if used and any(overlap(used, leads) >= _ENOUGH for leads in taught):
            return used
    return ()


def why_unlike(usable: LeadSet, taught: Sequence[LeadSet]) -> str:
    """Why a record with these leads is skipped, and what to do."""
    if list(taught) == [(UNKNOWN,)]:
        remedy = "Name the examples' leads with --leads, or pick one of its own with --use-leads"
    elif UNKNOWN in usable:
        remedy = "Name them with --leads"
    else:
        remedy = f"Teach with --use-leads {','.join(usable)}"
    examples = "; ".join(map(_in_words, taught[:_MOST_NAMED]))
    return (
        f"Its usable leads ({_in_words(usable)}) are too unlike the examples' ({examples}) "
        f"for it to be judged. {remedy}, or add examples that have its leads."
    )


def _in_words(leads: LeadSet) -> str:
    if UNKNOWN in leads:
        return "unnamed"
    return "all twelve" if len(leads) == len(INDEPENDENT_LEADS) else ", ".join(leads)


def _shared(one: LeadSet, other: LeadSet) -> LeadSet:
    both = _with_derived(one) & _with_derived(other)
    return lead_set(both) if both else ()


def _with_derived(leads: LeadSet) -> set[str]:
    has_limb_plane = leads[:2] == ("I", "II")
    return {*leads, *LIMB_LEADS} if has_limb_plane else set(leads)
