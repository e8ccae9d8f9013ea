"""What `find_beats` makes of ventricular arrhythmias, and of the rhythms and noise that resemble them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewbeat.bench import Result
from fewbeat.bench.waves.holter import STEPS_A_SECOND, covered
from fewbeat.bench.waves.mitdb import OURS, with_noise
from fewbeat.core.arrays import Floats
from fewbeat.core.metrics import Interval, bootstrap_interval, patient_weights
from fewbeat.core.recording import Recording
from fewbeat.datasets import chapman, mitdb, nstdb, vfdb
from fewbeat.heads.kernel import evenly
from fewbeat.io import read
from fewbeat.run.examples import cut_stretch
from fewbeat.waves.beats import find_beats

_RHYTHMS = {
    "tachycardia": ["VT"],
    "flutter": ["VFL"],
    "fibrillation": ["VF"],
    "other rhythms": vfdb.ORGANISED,
}
_ALARM_S, _LEAD_IN_S, _MOST_ALARMS = 10, 20, 10
_INFANT_BPM, _STRIPS = 160, 100


def _share(counts: Sequence[Sequence[float]]) -> Interval:
    """Of (records, 2) hits and cases, pooled."""
    hits, cases = (patient_weights(len(counts)) @ np.array(counts, float)).T
    return bootstrap_interval(hits / cases)


def marked_rhythms(records: Sequence[str]) -> Iterator[Result]:
    """Within each of vfdb's marks: the time reported as fibrillation, and the share of the beats named V."""
    found = [(record, find_beats(record.recording)) for record in map(vfdb.load, records)]
    for setting, names in _RHYTHMS.items():
        time, ventricular = [], []
        for record, beats in found:
            inside = covered(record.stretches(*names))
            labels = beats.label[inside[(beats.time_s * STEPS_A_SECOND).astype(int)]]
            time.append(((covered(beats.fibrillation_s) & inside).sum(), inside.sum()))
            ventricular.append(((labels == "V").sum(), len(labels)))
        yield Result(OURS, f"vfdb, {setting}", "time reported as VF", *_share(time))
        yield Result(OURS, f"vfdb, {setting}", "beats named V", *_share(ventricular))


@dataclass(frozen=True)
class _Alarms:
    """The moments at which a monitor might sound in one recording."""

    recording: Recording
    times_s: Sequence[float]

    def confirmed(self) -> Floats:
        """(2, 2): how many have four V in a row, and that or fibrillation, each beside how many there are."""
        times_s, hits = [time_s for time_s in self.times_s if time_s >= _ALARM_S + _LEAD_IN_S], np.zeros(2)
        for row in (chosen := evenly(len(times_s), _MOST_ALARMS)):
            beats = find_beats(
                cut_stretch(self.recording, times_s[row] - _ALARM_S - _LEAD_IN_S, times_s[row])
            )
            has_run = "VVVV" in "".join(beats.label[beats.time_s > _LEAD_IN_S])
            hits += np.array([has_run, has_run or (beats.fibrillation_s > _LEAD_IN_S).any()])
        return np.column_stack([hits, [len(chosen)] * 2])


def alarms(malignant: Sequence[str], holters: Sequence[str]) -> Iterator[Result]:
    """A stand-in for an intensive-care monitor's VT alarms, each judged by the ten seconds before it.

    A true one comes up to 6 s into a tachycardia of 2 s or more, and each minute that this lasts.
    A false one comes in a Holter without such runs, during 10 s of electrode motion at 0 dB in both leads.
    """
    records = list(map(vfdb.load, malignant))
    episodes = [[span for span in record.stretches("VT") if span[1] - span[0] >= 2] for record in records]
    onsets, lasting = [], []
    for record, own in zip(records, episodes, strict=True):
        times_s = [np.arange(min(start_s + 6, end_s), end_s + 0.1, 60).tolist() for start_s, end_s in own]
        onsets.append(_Alarms(record.recording, [each[0] for each in times_s]))
        lasting.append(_Alarms(record.recording, [time_s for each in times_s for time_s in each[1:]]))
    noise = nstdb.noise(360, "test")[2:4]
    false = [_noisy(record, noise) for record in map(mitdb.load, holters) if not record.stretches("VT")]
    for setting, cases in (("alarms at onset", onsets), ("later alarms", lasting), ("false alarms", false)):
        counts = np.array([each.confirmed() for each in cases])
        for metric, own in zip(("four V in a row", "four V or VF"), counts.transpose(1, 0, 2), strict=True):
            yield Result(OURS, setting, metric, *_share(own.tolist()))


def _noisy(record: mitdb.Annotated, noise: Floats) -> _Alarms:
    signal, fs = record.recording.signal.copy(), round(record.recording.fs)
    times_s = range(60, noise.shape[1] // fs, 60)
    for lead, motion in zip(signal, noise, strict=True):
        noisy = with_noise(lead[: times_s[-1] * fs], record.beats_s, motion[: times_s[-1] * fs], fs, snr_db=0)
        for time_s in times_s:
            burst = slice((time_s - _ALARM_S) * fs, time_s * fs)
            lead[burst] += (noisy[burst] - lead[burst]) * np.linspace(0, 2 * _ALARM_S, _ALARM_S * fs).clip(
                max=1
            )
    return _Alarms(Recording(signal, fs, record.recording.leads), times_s)


def fast_sinus() -> Iterator[Result]:
    """Another hospital's sinus tachycardia, played at an infant's rate."""
    table, counts = chapman.partial_records(), []
    for recording in map(read, table["path"][table["label"] == "ST"][:_STRIPS]):
        speed = _INFANT_BPM / 60 * np.median(np.diff(find_beats(recording, classify=False).time_s))
        labels = find_beats(Recording(recording.signal, float(recording.fs * speed), recording.leads)).label
        counts.append(((labels == "S").sum(), len(labels)))
    yield Result(OURS, f"sinus tachycardia at {_INFANT_BPM} bpm", "beats named S", *_share(counts))
