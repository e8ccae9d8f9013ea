"""What an answer on the page may be about. A slip of the callipers must not mislabel a beat."""

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.io.text import counted
from fewbeat.report.cohorts import KIND_WORDS
from fewbeat.review.ranking import Ranking
from fewbeat.review.requests import Json
from fewbeat.review.review import Reply
from fewbeat.run.review.progress import Progress
from fewbeat.waves import find_beats

_NEAR_S = 0.3  # to an R peak, for a click to mean its beat
_HALF_BEAT_S = 0.1
_LONGEST_BEAT_S = 1.5
_CONTEXT_S = 5.0


def check_scope(progress: Progress, ranking: Ranking, reply: Reply) -> None:
    """Refuse to give a class to something of another kind."""
    if reply.kind not in ("label", "confirm"):
        return
    target, dataset = reply.target, ranking.run.dataset
    for name in map(progress.spelling, reply.labels):
        kind = ranking.run.model.kinds.get(name)
        if kind is None:
            continue
        remedy = ""
        if kind == "window":
            examples = (verdict.target for verdict in progress.labels.verdicts if name in verdict.present)
            is_one_beat = np.ptp(target.bounds_s) < _LONGEST_BEAT_S
            if is_one_beat and not any(example.is_brief for example in examples):
                remedy = "Press Esc to answer for the whole strip."
        else:
            beats = len(dataset.under(dataset.require_beats(), target))
            holds = f"This stretch holds {counted(beats, 'beat')}."
            if kind == "beat" and beats != 1:
                remedy = f"{holds} Click the one that you mean."
            elif kind == "run" and (beats < 2 or target.is_whole):
                remedy = f"{holds} Set the callipers round the run, and press [."
        if remedy:
            raise FewbeatError(f"Nothing was saved: {name} is a class of {KIND_WORDS[kind]}. {remedy}")


def beat_at(ranking: Ranking, recording: Recording, record: str, time_s: float) -> Json | None:
    """The stretch of the beat nearest to a time. It is the run's own beat, where the run has beats."""
    dataset = ranking.run.dataset
    if beats := dataset.beats:
        of_record = beats.of(dataset.row_of[record])
        spans = beats.spans[of_record][beats.usable[of_record]]
    else:
        time_s = float(np.clip(time_s, 0, recording.duration_s))
        first_s = max(0.0, time_s - _CONTEXT_S)
        peaks_s = first_s + find_beats(recording.cut(first_s, time_s + _CONTEXT_S), classify=False).time_s
        spans = np.add.outer(peaks_s, [-_HALF_BEAT_S, _HALF_BEAT_S])
    distances_s = np.abs(spans.mean(axis=1) - time_s)
    if distances_s.min(initial=np.inf) > _NEAR_S:
        return None
    start_s, end_s = spans[distances_s.argmin()].clip(0, recording.duration_s).tolist()
    return {"start_s": round(start_s, 3), "end_s": round(end_s, 3)}
