"""The settings of measuring that differ between versions. A delineator's card names the ones it goes with.

A saved model keeps its delineator, and so goes on getting the values that it was taught with.
"""

import math
from dataclasses import dataclass

from fewbeat.core.errors import FewbeatError
from fewbeat.waves.networks import SavedNetwork

CARD_OPTION = "measuring_rules"


@dataclass(frozen=True)
class Rules:
    slowest_rate_hz: float  # for intervals and amplitudes
    faintest_hum_mv: float  # that is taken out
    seen_s: float  # how much of the median beat the delineator sees: a multiple of its stride, 0.16 s
    above_ripple: float  # a complex lasts only while it is that many times as steep as the noise
    stops_at_early_beat: bool  # no T wave is sought past a beat that usually comes early, as in bigeminy
    t_outliers: float  # the share of the leads' weight that may lie beyond the end of the T wave
    doubt_power: float  # a lead's weight is divided by this power of the doubt about that end in it
    t_search_s: float  # how far past the delineator's mark the T wave's last limb is followed
    most_t_doubt_s: float  # the standard deviation of that end, up to which a QT is given
    most_following: float  # and the size of what follows that end, as a share of the T wave's


VERSIONS = {
    1: Rules(
        slowest_rate_hz=0,
        faintest_hum_mv=math.inf,
        seen_s=1.44,
        above_ripple=0,
        stops_at_early_beat=False,
        t_outliers=0.12,
        doubt_power=0,
        t_search_s=0.028,
        most_t_doubt_s=math.inf,
        most_following=math.inf,
    ),
    2: Rules(
        slowest_rate_hz=90,  # a QRS reads 9 ms too wide at 75 Hz, and 33 ms at 50 Hz
        faintest_hum_mv=0.01,
        seen_s=1.76,
        above_ripple=1.5,
        stops_at_early_beat=True,
        t_outliers=0.2,
        doubt_power=2,  # inverse variance
        t_search_s=0.1,
        most_t_doubt_s=0.04,  # a small square of ECG paper
        most_following=0.8,
    ),
}
LATEST = max(VERSIONS)


def rules_of(delineator: SavedNetwork) -> Rules:
    version = delineator.options.get(CARD_OPTION, 1)
    if version not in VERSIONS:
        raise FewbeatError("This model's delineator comes from a newer fewbeat. Upgrade fewbeat to use it.")
    return VERSIONS[version]
