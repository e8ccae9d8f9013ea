"""A run: a folder, its labels, and everything that follows from them."""

import json
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.card import read_versioned
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.encoder.folder import EmbeddedFolder, RecordInfo
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.kernel import evenly
from fewbeat.io import ReadOptions
from fewbeat.io.containers.memory import store_signals
from fewbeat.io.folder.scan import Skipped
from fewbeat.io.labels import NONE, Label
from fewbeat.run.examples import Example, Examples, gather_examples
from fewbeat.run.model import Model, Task, fit_model
from fewbeat.run.origin import Origin
from fewbeat.run.patients import Metadata, named_patients, patient_groups
from fewbeat.run.predictions import Predictions, predict_folder
from fewbeat.run.tables import Findings

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2
RUN_FILE, _ARRAYS_FILE = "run.json", "embeddings.safetensors"
_MOST_BACKGROUND = 6000


@dataclass(frozen=True)
class Run:
    folder: EmbeddedFolder
    options: ReadOptions
    labels: list[Label]
    metadata: Metadata
    patients: Ints  # a number for each record, equal for one patient
    examples: Examples
    model: Model
    notice: str = ""  # what every reader of the report should know
    origin: Origin = field(default_factory=Origin)

    @classmethod
    def learn(
        cls,
        folder: EmbeddedFolder,
        options: ReadOptions,
        labels: Sequence[Label],
        metadata: Metadata,
        encoder: SavedEncoder,
        closed: bool,
        task: Task,
    ) -> Self:
        patients = patient_groups(folder.records, named_patients(labels, metadata))
        examples = gather_examples(labels, folder, patients, encoder, options)
        _check_classes(labels, examples, task)
        model = fit_model(encoder, examples, _background(folder, examples), closed, task)
        model = replace(model, use_leads=options.use_leads)
        return cls(folder, options, list(labels), metadata, patients, examples, model)

    @classmethod
    def unlabelled(
        cls, folder: EmbeddedFolder, options: ReadOptions, metadata: Metadata, encoder: SavedEncoder
    ) -> Self:
        """A run with no classes, which `relearn` can give some."""
        patients = patient_groups(folder.records, named_patients([], metadata))
        examples = Examples([], folder.embeddings[:0], patients[:0], [])
        model = Model(encoder, None, [], options.use_leads)
        return cls(folder, options, [], metadata, patients, examples, model, origin=Origin.now())

    def relearn(self, labels: Sequence[Label], closed: bool | None = None) -> Self:
        """The same folder with other labels. Nothing is embedded again but new stretches."""
        closed = self.model.closed if closed is None else closed
        task: Task = "number" if self.model.task == "number" else "classes"
        run = self.learn(self.folder, self.options, labels, self.metadata, self.model.encoder, closed, task)
        return replace(run, notice=self.notice, origin=self.origin.revised())

    @cached_property
    def predictions(self) -> Predictions:
        return predict_folder(self.model, self.folder)

    @cached_property
    def example_patient(self) -> Bools:
        """For each record, whether its patient gave an example. No estimate may count these."""
        return np.isin(self.patients, self.examples.groups)

    @cached_property
    def findings(self) -> Findings:
        taught = defaultdict(set)
        for label in self.labels:
            taught[label.record].add(label.label)
        names = {record: "; ".join(sorted(own)) for record, own in taught.items()}
        patients = named_patients(self.labels, self.metadata)
        return Findings(
            self.model, self.folder, self.predictions, self.metadata, patients, names, self.example_patient
        )

    def table(self) -> "pd.DataFrame":
        """predictions.csv as a DataFrame."""
        return self.findings.records().frame()

    def read(self, row: int) -> Recording:
        """One of the folder's records, from its file."""
        return self.options.read(Path(self.folder.records[row].path))

    def write(self, path: Path) -> None:
        """Write the model, the tables and the run's own state into an empty folder."""
        self.model.save(path / "model")
        tables = {
            "predictions": self.findings.records(),
            "skipped": self.findings.skipped(),
            **self.findings.extras(),
        }
        for name, table in tables.items():
            table.write(path / f"{name}.csv")
        self.write_state(path)

    def write_state(self, path: Path) -> None:
        folder, examples = self.folder, self.examples
        stored = store_signals(path, (info.path for info in folder.records), self.options.read)
        state = {
            "format_version": FORMAT_VERSION,
            "options": asdict(self.options),
            "labels": [vars(label) for label in self.labels],
            "examples": examples.items,
            "unused": [(vars(label), reason) for label, reason in examples.unused],
            "skipped": [(item.record, str(item.path), item.reason) for item in folder.skipped],
            "record_fields": RecordInfo._fields,
            "records": [i._replace(path=stored.get(i.path, i.path)) if stored else i for i in folder.records],
            "metadata": self.metadata,
            "notice": self.notice,
            "origin": self.origin._asdict(),
        }
        (path / RUN_FILE).write_text(json.dumps(state), encoding="utf-8")
        arrays = {name: getattr(folder, name) for name in ("first_piece", "spans", "embeddings")}
        save_file(arrays | {"patients": self.patients, "examples": examples.embeddings}, path / _ARRAYS_FILE)
        shutil.copymode(path / RUN_FILE, path / _ARRAYS_FILE)  # safetensors writes for its owner alone

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Open a saved run. It needs none of the ECG files until one is to be drawn."""
        path = Path(path)
        model, state = Model.load(path), read_versioned(path / RUN_FILE, FORMAT_VERSION, oldest=1)
        root = path.resolve()  # signals that were in memory lie in the run
        try:
            arrays = load_file(path / _ARRAYS_FILE)
            records = [RecordInfo(name, str(root / file), *rest) for name, file, *rest in state["records"]]
            skipped = [Skipped(record, Path(file), reason) for record, file, reason in state["skipped"]]
            folder = EmbeddedFolder(
                records, skipped, arrays["first_piece"], arrays["spans"], arrays["embeddings"]
            )
            items = [
                Example(row, start_s, end_s, tuple(names)) for row, start_s, end_s, names in state["examples"]
            ]
            unused = [(Label(**label), reason) for label, reason in state["unused"]]
            examples = Examples(
                items, arrays["examples"], arrays["patients"][[item.row for item in items]], unused
            )
            labels, options = [Label(**label) for label in state["labels"]], ReadOptions(**state["options"])
            return cls(
                folder,
                options,
                labels,
                state["metadata"],
                arrays["patients"],
                examples,
                model,
                state["notice"],
                Origin(**state.get("origin", {})),
            )
        except (SafetensorError, OSError, KeyError, TypeError) as error:
            raise FewbeatError(
                f"The run in {path} is damaged ({error}). Restore it or teach it again."
            ) from error

    def __repr__(self) -> str:
        learned = ", ".join(self.model.classes) or "a number"
        return f"<Run: {learned}, from {len(self.labels)} labels, on {len(self.folder.records)} records>"


def _check_classes(labels: Sequence[Label], examples: Examples, task: Task) -> None:
    wanted = {label.label for label in labels} - {NONE}
    if not wanted:
        raise FewbeatError("Every label is none. Give at least one example of what is to be found.")
    for label, reason in examples.unused:
        if not examples.items or (task == "classes" and label.label not in {NONE, *examples.classes}):
            raise FewbeatError(
                f"No example of {label.label} can be used. {label.record}: {reason} Label another record."
            )


def _background(folder: EmbeddedFolder, examples: Examples) -> Floats:
    """An even sample of the usable pieces that are not examples."""
    unlabelled = folder.usable.copy()
    for row, start_s, end_s, _ in examples.items:
        spans = folder.spans[folder.pieces(row)]
        unlabelled[folder.pieces(row)] &= (spans[:, 1] <= start_s) | (spans[:, 0] >= end_s)
    pieces = np.flatnonzero(unlabelled)
    return folder.embeddings[pieces[evenly(len(pieces), _MOST_BACKGROUND)]]
