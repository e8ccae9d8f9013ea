"""Measurements and a focus, in the words of a clinician."""

import math
from collections.abc import Sequence

from fewbeat.waves.measurements import BEAT_LEADS

NO_P_WAVE = "no_p"  # not a column of `measure`: whether a beat that was measured has no conducted P wave
WAVES = {"P": "P wave", "PR": "PR segment", "QRS": "QRS complex", "ST": "ST segment", "T": "T wave"}
MEASUREMENTS = {
    "heart_rate_bpm": "heart rate",
    "pr_ms": "PR interval",
    "p_ms": "P duration",
    "qrs_ms": "QRS duration",
    "qtc_fridericia_ms": "QTcF",
    "p_axis_deg": "P axis",
    "qrs_axis_deg": "QRS axis",
    "t_axis_deg": "T axis",
    "qrs_t_angle_deg": "QRS-T angle",
    "sokolow_lyon_mv": "Sokolow-Lyon voltage",
    "cornell_mv": "Cornell voltage",
    "limb_voltage_mv": "largest QRS in the limb leads",
    "chest_voltage_mv": "largest QRS in the chest leads",
    "rmssd_ms": "change from cycle to cycle (RMSSD)",
    "s_burden_percent": "supraventricular ectopic beats",
    "v_burden_percent": "ventricular ectopic beats",
    "pauses": "pauses",
}
_FORMS = {"ms": "{:.0f} ms", "bpm": "{:.0f} bpm", "deg": "{:.0f}°", "mv": "{:.2f} mV", "percent": "{:.0f}%"}


def column_in_words(column: str) -> str:
    """
    >>> column_in_words("qrs_ms"), column_in_words("st_V2_mv"), column_in_words("sdnn_ms")
    ('QRS duration', 'ST in V2', 'sdnn_ms')
    """
    if column == NO_P_WAVE:
        return "no conducted P wave"
    wave, lead, *_ = [*column.split("_"), ""]
    if lead in BEAT_LEADS:
        return f"{wave.upper()} in {lead}".removesuffix(" in other")
    return MEASUREMENTS.get(column, column)


def value_in_words(column: str, value: float) -> str:
    """
    >>> value_in_words("qrs_axis_deg", -36.2), value_in_words("pr_ms", math.nan)
    ('−36°', '–')
    """
    if math.isnan(value):
        return "–"
    form = "{:.0%}" if column == NO_P_WAVE else _FORMS.get(column.rpartition("_")[2], "{:g}")
    return form.format(value).replace("-", "−")


def focus_in_words(focus: str) -> str:
    """
    >>> focus_in_words("II P rhythm V3 p_ms")
    'the P wave in II and V3, the rhythm and P duration'
    """
    words = focus.split()
    leads = [word for word in words if word in BEAT_LEADS]
    waves = [WAVES[word] for word in words if word in WAVES]
    phrases = []
    if leads or waves:
        place = f" in {_listed(leads)}".replace("other", "the unnamed lead") if leads else ""
        phrases.append(f"the {_listed(waves) or 'whole beat'}{place}")
    for word in words:
        if word not in BEAT_LEADS and word not in WAVES:
            phrases.append("the rhythm" if word == "rhythm" else column_in_words(word))
    return _listed(phrases)


def _listed(items: Sequence[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)
