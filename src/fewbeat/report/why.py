"""Why each class is what it is: how its examples differ from the folder."""

from collections.abc import Collection, Mapping
from shlex import quote
from typing import NamedTuple

from fewbeat.core.recording import Recording
from fewbeat.paper import beat_paper
from fewbeat.run.measured.differences import explain_classes
from fewbeat.run.run import Run

_LEADS = 4


class Why(NamedTuple):
    differences: list[str]
    suggestion: str  # an argument for --focus, ready for a shell
    drawing: str  # the examples' median beat over the folder's


def say_why(run: Run, shown: Collection[str], colours: Mapping[str, str]) -> dict[str, Why]:
    reasons = {}
    for label, found in explain_classes(run).items():
        if label in shown:
            beats = [
                Recording(each.signal, each.fs, each.leads)
                for each in (found.examples_beat, found.folder_beat)
                if each
            ]
            drawing = beat_paper(beats, found.leads[:_LEADS], colours[label]) if found.leads else ""
            suggestion = found.focus and quote(f"{label}: {found.focus}")
            reasons[label] = Why([each.text for each in found.differences], suggestion, drawing)
    return reasons
