"""What `find_beats` makes of ventricular arrhythmias, and of the noise that resembles them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewbeat.bench import Result
from fewbeat.bench.waves.mitdb import OURS, with_noise
from fewbeat.bench.waves.scores import STEPS_A_SECOND, covered, pooled_share
from fewbeat.core.arrays import Floats
from fewbeat.core.recording import Recording
from fewbeat.datasets import mitdb, nstdb, vfdb
from fewbeat.waves.beats import find_beats

_RHYTHMS = {
    "tachycardia": ["VT"],
    "flutter": ["VFL"],
    "fibrillation": ["VF"],
    "other rhythms": vfdb.ORGANISED,
}
_ALARM_S, _LEAD_IN_S, _MOST_ALARMS = 10, 20, 10
_SHORTEST_TACHYCARDIA_S, _SOUNDS_AFTER_S, _SOUNDS_AGAIN_S = 2, 6, 60
_MOTION_DB = (0, -6)
_MOTION_FADE_S = 0.5


def marked_rhythms(names: Sequence[str]) -> Iterator[Result]:
    """Within each of vfdb's marks: the time reported as fibrillation, and the share of the beats named V."""
    found = [(record, find_beats(record.recording)) for record in map(vfdb.load, names)]
    for setting, rhythms in _RHYTHMS.items():
        time, ventricular = [], []
        for record, beats in found:
            inside = covered(record.stretches(*rhythms))
            labels = beats.label[inside[(beats.time_s * STEPS_A_SECOND).astype(int)]]
            time.append(((covered(beats.fibrillation_s) & inside).sum(), inside.sum()))
            ventricular.append(((labels == "V").sum(), len(labels)))
        yield Result(OURS, f"vfdb, {setting}", "time reported as VF", *pooled_share(time))
        yield Result(OURS, f"vfdb, {setting}", "beats named V", *pooled_share(ventricular))


@dataclass(frozen=True)
class _Alarms:
    """The moments at which a monitor might sound in one recording."""

    recording: Recording
    times_s: Sequence[float]

    def confirmed(self) -> Floats:
        """(2, 2): how many have four V in a row, and that or fibrillation, each beside how many there are.

        Each alarm is judged from both leads, and from each lead alone.
        """
        fs, before_s = self.recording.fs, _ALARM_S + _LEAD_IN_S
        times_s = [time_s for time_s in self.times_s if time_s >= before_s]
        chosen = np.linspace(0, len(times_s) - 1, min(len(times_s), _MOST_ALARMS)).round().astype(int)
        verdicts = []
        for time_s in np.take(times_s, chosen):
            signal = self.recording.samples(round((time_s - before_s) * fs), round(time_s * fs))
            for leads in (signal, *signal):
                beats = find_beats(Recording(leads, fs))
                has_run = "VVVV" in "".join(beats.label[beats.time_s > _LEAD_IN_S])
                verdicts.append((has_run, has_run or (beats.fibrillation_s > _LEAD_IN_S).any()))
        return np.column_stack([np.array(verdicts).reshape(-1, 2).sum(axis=0), [len(verdicts)] * 2])


def alarms(malignant: Sequence[str], holters: Sequence[str]) -> Iterator[Result]:
    """A stand-in for an intensive-care monitor's VT alarms, each judged by the ten seconds before it.

    A true one comes up to 6 s into a tachycardia of 2 s or more, and each minute that this lasts.
    A false one comes in a Holter without such runs, during 10 s of electrode motion in both leads.
    """
    cases: dict[str, list[_Alarms]] = {"alarms at onset": [], "later alarms": []}
    for record in map(vfdb.load, malignant):
        episodes = [
            np.arange(min(start_s + _SOUNDS_AFTER_S, end_s), end_s + 0.1, _SOUNDS_AGAIN_S).tolist()
            for start_s, end_s in record.stretches("VT")
            if end_s - start_s >= _SHORTEST_TACHYCARDIA_S
        ]
        later_s = [time_s for times_s in episodes for time_s in times_s[1:]]
        cases["alarms at onset"].append(_Alarms(record.recording, [times_s[0] for times_s in episodes]))
        cases["later alarms"].append(_Alarms(record.recording, later_s))
    motion = nstdb.noise(360, "test")[2:4]
    calm = [record for record in map(mitdb.load, holters) if not record.stretches("VT")]
    for snr_db in _MOTION_DB:
        cases[f"false alarms at {snr_db} dB"] = [_with_motion(record, motion, snr_db) for record in calm]
    for setting, by_record in cases.items():
        counts = np.array([record.confirmed() for record in by_record])  # (records, metrics, 2)
        for column, metric in enumerate(("four V in a row", "four V or VF")):
            yield Result(OURS, setting, metric, *pooled_share(counts[:, column].tolist()))


def _with_motion(record: mitdb.Annotated, motion: Floats, snr_db: float) -> _Alarms:
    """A burst of electrode motion ends at each minute."""
    fs = round(record.recording.fs)
    times_s = range(60, motion.shape[1] // fs, 60)
    length = times_s[-1] * fs
    signal = record.recording.signal[:, :length].copy()
    fade_in = np.minimum(np.arange(_ALARM_S * fs) / (_MOTION_FADE_S * fs), 1)
    for lead, lead_motion in zip(signal, motion, strict=True):
        added = with_noise(lead, record.beats_s, lead_motion[:length], fs, snr_db) - lead
        for time_s in times_s:
            burst = slice((time_s - _ALARM_S) * fs, time_s * fs)
            lead[burst] += added[burst] * fade_in
    return _Alarms(Recording(signal, fs, record.recording.leads), times_s)
