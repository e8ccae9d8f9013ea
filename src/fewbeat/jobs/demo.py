"""The main job on simulated ECGs, so that it can be tried with no data."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from edfio import Edf, EdfSignal

from fewbeat.core.recording import Recording
from fewbeat.datasets.simulator import simulate
from fewbeat.io.labels import NONE
from fewbeat.io.output import whole_folder, write_csv
from fewbeat.jobs.evaluate import evaluate
from fewbeat.jobs.summary import describe_evaluation, describe_run
from fewbeat.jobs.teach import teach
from fewbeat.report.results import write_run
from fewbeat.run.estimates import Estimates

# Label: the simulator's rhythm and shape.
_FINDINGS = {
    "atrial flutter": ("atrial-flutter", "normal"),
    "bigeminy": ("ventricular-bigeminy", "normal"),
    "pre-excitation": ("sinus", "pre-excitation"),
}
_OTHER_RHYTHMS = ("sinus", "sinus", "sinus", "sinus-bradycardia", "sinus-tachycardia", "atrial-fibrillation")
_OTHER_SHAPES = ("normal", "normal", "normal", "normal", "rbbb", "left-axis", "inverted-t")
_EACH, _EXAMPLES, _OTHERS = 20, 5, 240
_RATE_HZ = 250
_NOTICE = "These ECGs are simulated. Real ones are harder."


def run_demo(output: Path, overwrite: bool = False) -> str:
    """Write a run, with the simulated ECGs and their labels inside it, and describe it."""
    with whole_folder(output, overwrite) as draft:
        truth = _write_ecgs(draft / "ecgs")
        examples = [
            (record, name)
            for name in _FINDINGS
            for record in [r for r in truth if truth[r] == name][:_EXAMPLES]
        ]
        write_csv(draft / "labels.csv", ("record", "label"), examples)
        write_csv(draft / "truth.csv", ("record", "label"), truth.items())
        run = replace(teach(draft / "ecgs", draft / "labels.csv"), notice=_NOTICE, folder=draft.resolve())
        evaluation = evaluate(run, truth)
        write_run(run, draft, Estimates([evaluation]))
    opening = f"Simulated {len(truth)} ECGs in {output / 'ecgs'}, and labelled {_EXAMPLES} of each finding."
    return "\n".join([opening, describe_evaluation(evaluation), describe_run(run, output)])


def _write_ecgs(folder: Path) -> dict[str, str]:
    rng = np.random.default_rng(0)
    folder.mkdir()
    truth = {}
    for number, label in enumerate(rng.permutation([*_FINDINGS] * _EACH + [NONE] * _OTHERS).tolist()):
        rhythm, shape = _FINDINGS.get(label) or (rng.choice(_OTHER_RHYTHMS), rng.choice(_OTHER_SHAPES))
        write_edf(
            simulate(rhythm, shape, fs=_RATE_HZ, seed=rng).recording, folder / f"simulated-{number:03}.edf"
        )
        truth[f"simulated-{number:03}"] = label
    return truth


def write_edf(ecg: Recording, path: Path) -> None:
    signals = [
        EdfSignal(lead.astype(float), ecg.fs, label=f"ECG {name}", physical_dimension="mV")
        for name, lead in zip(ecg.leads, ecg.signal, strict=True)
    ]
    Edf(signals).write(path)
