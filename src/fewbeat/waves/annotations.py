"""Beats, waves and taught classes as WFDB annotation files."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fewbeat.io.labels.annotation_file import (
    ARTEFACT_NOTE,
    BEAT_CLASSES,
    NORMAL,
    RHYTHM_CHANGE,
    UNCLASSIFIED,
    Annotation,
)
from fewbeat.io.output import whole_file
from fewbeat.waves.beats import Beats
from fewbeat.waves.delineation import WAVES, Waves

_PEAK_SYMBOLS = dict(zip(WAVES, "pNt", strict=True))
_LONGEST_NOTE = 255  # bytes
_SYMBOL_OF_NAME = {name.casefold(): symbol for symbol, name in BEAT_CLASSES.items()} | {
    **dict.fromkeys(("pvc", "vpc", "veb", "vpb", "ventricular"), "V"),
    **dict.fromkeys(("pac", "apc", "apb", "atrial"), "A"),
    **dict.fromkeys(("sveb", "svpb", "supraventricular"), "S"),
    **{"fusion": "F", "lbbb": "L", "rbbb": "R", "n": NORMAL, "normal": NORMAL},
}


def beat_annotations(beats: Beats) -> list[Annotation]:
    """One a beat, whose symbol is its AAMI class, and [ and ] around flutter or fibrillation."""
    rows = zip(beats.time_s.tolist(), beats.label.tolist(), beats.artefact.tolist(), strict=True)
    annotations = [
        Annotation(time_s, label or NORMAL, ARTEFACT_NOTE if is_artefact else "")
        for time_s, label, is_artefact in rows
    ]
    for start_s, end_s in beats.fibrillation_s.tolist():
        annotations += [Annotation(start_s, "["), Annotation(end_s, "]")]
    return annotations


def wave_annotations(channels: Mapping[int, Waves]) -> list[Annotation]:
    """As ecgpuwave does: p, N or t at each peak, between ( and ) whose `num` is 0, 1 or 2 for the wave."""
    annotations = []
    for channel, waves in channels.items():
        for wave, onset_s, peak_s, offset_s in zip(
            waves.wave, waves.onset_s, waves.peak_s, waves.offset_s, strict=True
        ):
            number = WAVES.index(wave)
            annotations.append(Annotation(onset_s, "(", number=number, channel=channel))
            annotations.append(Annotation(peak_s, _PEAK_SYMBOLS[wave], channel=channel))
            annotations.append(Annotation(offset_s, ")", number=number, channel=channel))
    return annotations


def taught_beat(name: str, time_s: float) -> Annotation:
    """Its symbol is the one that the class's name stands for, or Q. Its note holds the name."""
    return Annotation(time_s, _SYMBOL_OF_NAME.get(name.casefold(), UNCLASSIFIED), f"={name}")


def taught_episode(name: str, start_s: float, end_s: float, number: int) -> list[Annotation]:
    """A change of rhythm, and one back to "(N". Each class has its own number, since episodes may overlap."""
    return [
        Annotation(start_s, RHYTHM_CHANGE, f"({name}", number),
        Annotation(end_s, RHYTHM_CHANGE, f"({NORMAL}", number),
    ]


def write_annotations(path: Path, annotations: Iterable[Annotation], fs: float, n_samples: int) -> None:
    import wfdb

    def sample_of(annotation: Annotation) -> int:
        return min(round(annotation.time_s * fs), n_samples - 1)

    ordered = sorted(annotations, key=sample_of)
    written = wfdb.Annotation(
        "record",
        "ann",
        sample=np.array([sample_of(annotation) for annotation in ordered], np.int64),
        symbol=[annotation.symbol for annotation in ordered],
        chan=np.array([annotation.channel for annotation in ordered], np.int64),
        num=np.array([annotation.number for annotation in ordered], np.int64),
        aux_note=[_note(annotation.note) for annotation in ordered],
        fs=fs,
    )
    with TemporaryDirectory() as folder, whole_file(path) as draft:
        plain = Path(folder) / "record.ann"  # wfdb refuses most of the names that users' files have
        wfdb.write_annotations(plain, written)
        draft.write_bytes(plain.read_bytes())


def _note(text: str) -> str:
    """wfdb writes a byte for each character, so it is given UTF-8's bytes as characters."""
    fitting = text.encode()[:_LONGEST_NOTE].decode(errors="ignore")
    return fitting.encode().decode("latin-1")
