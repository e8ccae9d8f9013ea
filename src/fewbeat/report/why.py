"""Why each class is what it is: how its examples differ from the folder."""

from collections.abc import Mapping
from shlex import quote
from typing import NamedTuple

from fewbeat.core.recording import Recording
from fewbeat.paper import beat_paper
from fewbeat.run.differences import Explanation, explain_classes
from fewbeat.run.run import Run

_LEADS = 4


class Why(NamedTuple):
    explanation: Explanation
    suggestion: str  # an argument for --focus, ready for a shell
    drawing: str  # the examples' median beat over the folder's


def say_why(run: Run, colours: Mapping[str, str]) -> dict[str, Why]:
    reasons = {}
    for label, explanation in explain_classes(run).items():
        medians = filter(None, (explanation.examples_beat, explanation.folder_beat))
        beats = [Recording(beat.signal, beat.fs, beat.leads) for beat in medians]
        leads = explanation.leads[:_LEADS]
        reasons[label] = Why(
            explanation=explanation,
            suggestion=explanation.focus and quote(f"{label}: {explanation.focus}"),
            drawing=beat_paper(beats, leads, colours[label]) if leads else "",
        )
    return reasons
