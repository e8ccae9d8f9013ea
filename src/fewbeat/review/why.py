"""An ECG's measurements beside those of a class and of the folder; and the choices of where to look."""

import math
from threading import Lock

import numpy as np

from fewbeat.core.leads import STANDARD_LEADS, complete_limb_leads
from fewbeat.pipeline.targets import Stretch, Target
from fewbeat.review.ranking import Ranking
from fewbeat.review.requests import Json
from fewbeat.run.differences import Explanation, compared_values, explain_classes, measure
from fewbeat.run.wording import NO_P_WAVE, WAVES, column_in_words, value_in_words
from fewbeat.waves.measurements import Measurements

_LONGEST_MEASURED_S = 60.0
_OFFERED_MEASUREMENTS = (
    "heart_rate_bpm",
    "pr_ms",
    "qrs_ms",
    "qtc_fridericia_ms",
    "qrs_axis_deg",
    "sokolow_lyon_mv",
    "limb_voltage_mv",
)


class Explainer:
    """It keeps what it has measured from one fit to the next."""

    def __init__(self) -> None:
        self._measured: dict[Stretch, Measurements] = {}
        self._identity = ""
        self._explanations: dict[str, Explanation] = {}
        self._lock = Lock()

    def compare(self, ranking: Ranking, label: str, target: Target) -> Json:
        explanation = self._explain(ranking, label)
        if explanation is None:
            return {}
        values = self._values_of(ranking, target)
        rows = []
        for comparison in explanation.comparisons:
            column = comparison.column
            here = values.get(column, math.nan)
            is_yes_or_no = column == NO_P_WAVE and not math.isnan(here)
            rows.append(
                {
                    "name": _capitalised(column_in_words(column)),
                    "here": ("yes" if here else "no") if is_yes_or_no else value_in_words(column, here),
                    "examples": value_in_words(column, comparison.examples),
                    "folder": value_in_words(column, comparison.folder),
                    "differs": comparison in explanation.differences,
                }
            )
        return {"label": label, "rows": rows, "note": explanation.note}

    def focus_choices(self, ranking: Ranking, label: str) -> Json:
        explanation = self._explain(ranking, label)
        chosen = ranking.run.model.focus.words(label).split()
        suggestion = explanation.focus.split() if explanation else []
        leads = _leads_at_hand(ranking)
        others = dict.fromkeys(["rhythm", *_OFFERED_MEASUREMENTS, *chosen, *suggestion])
        measurements = [word for word in others if word not in leads and word not in WAVES]
        groups = {
            "Waves": WAVES,
            "Leads": {lead: lead for lead in leads},
            "Rhythm and measurements": {word: _capitalised(column_in_words(word)) for word in measurements},
        }
        return {
            "groups": [
                {"title": title, "choices": [{"word": word, "text": text} for word, text in choices.items()]}
                for title, choices in groups.items()
                if choices
            ],
            "chosen": chosen,
            "suggestion": suggestion,
        }

    def _explain(self, ranking: Ranking, label: str) -> Explanation | None:
        model = ranking.run.model
        with self._lock:
            identity = f"{model.identity} {model.classes}"
            if identity != self._identity:
                self._explanations, self._identity = explain_classes(ranking.run, self._measured), identity
            return self._explanations.get(label)

    def _values_of(self, ranking: Ranking, target: Target) -> dict[str, float]:
        dataset = ranking.run.dataset
        row = dataset.row_of[target.record]
        start_s, end_s = target.bounds_s
        end_s = min(end_s, start_s + _LONGEST_MEASURED_S, dataset.records[row].duration_s)
        if target.is_brief or start_s >= end_s:
            return {}
        measured = measure(dataset, [Stretch(row, start_s, end_s)])
        return next(map(compared_values, measured.values()), {})


def _leads_at_hand(ranking: Ranking) -> list[str]:
    names: set[str] = set()
    for leads in {info.leads for info in ranking.run.dataset.records}:
        recorded = leads.split(",")
        names.update(complete_limb_leads(np.zeros((len(recorded), 1)), recorded)[1])
    return [lead for lead in STANDARD_LEADS if lead in names]


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
