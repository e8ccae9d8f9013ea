"""A run: a folder, its labels, and everything that follows from them."""

import json
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from fewbeat.core.arrays import Bools, Ints
from fewbeat.core.card import read_versioned
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.encoder.folder import EmbeddedFolder, RecordInfo
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.containers.memory import store_signals
from fewbeat.io.folder.scan import Skipped
from fewbeat.io.labels import NONE, Label
from fewbeat.run.events.beat_classes import brief_classes, fewest_beats, fit_beat_model, labels_for
from fewbeat.run.events.beat_folder import at_other_resolution
from fewbeat.run.events.clips import with_event_costs
from fewbeat.run.events.segments import with_episode_margins
from fewbeat.run.examples import Example, Examples, gather_examples
from fewbeat.run.measured.focus import Focus
from fewbeat.run.model import Model, Task, fit_model
from fewbeat.run.origin import Origin
from fewbeat.run.patients import Metadata, named_patients, patient_groups
from fewbeat.run.predictions import Predictions, predict_folder
from fewbeat.run.tables import Findings, Table

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2
RUN_FILE, _ARRAYS_FILE = "run.json", "embeddings.safetensors"
_FOLDER_ARRAYS = ("first_piece", "spans", "embeddings", "clip_windows", "clip_of", "focus")


@dataclass(frozen=True)
class Run:
    """What `teach` returns: a folder, its labels, and the model that was learned from them."""

    folder: EmbeddedFolder
    options: ReadOptions
    labels: list[Label]
    metadata: Metadata
    patients: Ints  # a number for each record, equal for one patient
    examples: Examples
    model: Model
    notice: str = ""  # what every reader of the report should know
    origin: Origin = field(default_factory=Origin)
    beats: "Run | None" = None  # the classes of beats, in a run that has classes of windows too
    rejections: list[Label] = field(default_factory=list)  # each names a class that its record does not have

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
        other_folder: EmbeddedFolder | None = None,
        rejections: Sequence[Label] = (),
        focus: Focus | None = None,
        patients: Ints | None = None,
    ) -> "Run":
        """`folder` has windows or beats. The other kind is made if the labels need it and it is not given."""
        if patients is None:
            patients = patient_groups(folder.records, named_patients(labels, metadata))

        @cache
        def folder_of(beats: bool) -> EmbeddedFolder:
            return (
                folder
                if folder.of_beats == beats
                else other_folder or at_other_resolution(folder, encoder, options)
            )

        def part(of_beats: bool, closed: bool) -> "Run":
            own, pieces = labels_for(labels, min_beats, of_beats), folder_of(of_beats)
            examples = gather_examples(own, pieces, patients, encoder, options)
            _check_classes(own, examples, task)
            classes = examples.classes
            ruled_out = [label for label in rejections if label.label in classes]
            lesson = examples.against(gather_examples(ruled_out, pieces, patients, encoder, options))
            if of_beats:
                model = fit_beat_model(encoder, lesson, pieces, min_beats, closed)
            else:
                scaled, pieces = focus.fit(pieces, options) if focus else (None, pieces)
                lesson = scaled.joined(lesson, pieces, options) if scaled else lesson
                model = fit_model(encoder, lesson, pieces, closed, task, scaled)
                model = with_episode_margins(with_event_costs(model, pieces, examples), lesson)
            model = replace(model, use_leads=options.use_leads)
            run = cls(pieces, options, list(labels), metadata, patients, examples, model)
            return replace(run, rejections=list(rejections))

        min_beats = (
            fewest_beats(labels, folder_of(True)) if task == "classes" and brief_classes(labels) else {}
        )
        if not min_beats or all(label.label in (NONE, *min_beats) for label in labels):
            return part(bool(min_beats), closed)
        windows, beats = part(False, closed), part(True, closed=False)
        return replace(windows, model=replace(windows.model, beats=beats.model), beats=beats)

    @classmethod
    def unlabelled(
        cls, folder: EmbeddedFolder, options: ReadOptions, metadata: Metadata, encoder: SavedEncoder
    ) -> Self:
        """A run with no classes, which `relearn` can give some."""
        patients = patient_groups(folder.records, named_patients([], metadata))
        examples = Examples([], folder.embeddings[:0], patients[:0], [])
        model = Model(encoder, None, [], options.use_leads)
        return cls(folder, options, [], metadata, patients, examples, model, origin=Origin.now())

    def relearn(
        self, labels: Sequence[Label], closed: bool | None = None, rejections: Sequence[Label] = ()
    ) -> "Run":
        """The same folder with other labels. Nothing is embedded again but new stretches."""
        closed = self.model.closed if closed is None else closed
        task: Task = "number" if self.model.task == "number" else "classes"
        beats = self.beats.folder if self.beats else None
        names, names_before = (named_patients(own, self.metadata) for own in (labels, self.labels))
        run = self.learn(
            self.folder,
            self.options,
            labels,
            self.metadata,
            self.model.encoder,
            closed,
            task,
            beats,
            rejections,
            self.model.focus,
            self.patients if names == names_before else None,
        )
        model = replace(run.model, lead_sets=self.model.lead_sets or run.model.lead_sets)
        return replace(run, model=model, notice=self.notice, origin=self.origin.revised())

    @property
    def parts(self) -> list["Run"]:
        """One for each resolution. They have the same records and labels, and different classes."""
        return [self, self.beats] if self.beats else [self]

    @cached_property
    def predictions(self) -> Predictions:
        return predict_folder(self.model, self.folder, self.labels, self.rejections)

    @cached_property
    def example_patient(self) -> Bools:
        """For each record, whether its patient gave an example. No estimate may count these."""
        return np.isin(self.patients, self.patients[self.taught_rows])

    @property
    def taught_rows(self) -> list[int]:
        """The records that the model learned from."""
        rejected = [
            self.folder.row_of[own.record] for own in self.rejections if own.record in self.folder.row_of
        ]
        return [item.row for part in self.parts for item in part.examples.items] + rejected

    @cached_property
    def findings(self) -> Findings:
        taught = defaultdict(set)
        for label in self.labels:
            taught[label.record].add(label.label)
        names = {record: "; ".join(sorted(own)) for record, own in taught.items()}
        patients = named_patients(self.labels, self.metadata)
        found = self.predictions.joined(self.beats.predictions) if self.beats else self.predictions
        return Findings(self.model, self.folder, found, self.metadata, patients, names, self.example_patient)

    def table(self) -> "pd.DataFrame":
        """predictions.csv as a DataFrame."""
        return self.findings.records().frame()

    def segments(self) -> "pd.DataFrame":
        """segments.csv as a DataFrame: the beats, runs and episodes found."""
        return self.findings.extras().get("segments", Table([], [])).frame()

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
        folder, (own, arrays) = self.folder, self._pieces()
        if self.beats:
            own["beats"], of_beats = self.beats._pieces()
            arrays |= {f"beats.{name}": array for name, array in of_beats.items()}
        stored = store_signals(path, (info.path for info in folder.records), self.options.read)
        state = {
            "format_version": FORMAT_VERSION,
            "options": asdict(self.options),
            "labels": [vars(label) for label in self.labels],
            "rejections": [vars(label) for label in self.rejections],
            **own,
            "skipped": [(item.record, str(item.path), item.reason) for item in folder.skipped],
            "record_fields": RecordInfo._fields,
            "records": [i._replace(path=stored.get(i.path, i.path)) if stored else i for i in folder.records],
            "metadata": self.metadata,
            "notice": self.notice,
            "origin": self.origin._asdict(),
        }
        (path / RUN_FILE).write_text(json.dumps(state), encoding="utf-8")
        save_file(arrays | {"patients": self.patients}, path / _ARRAYS_FILE)
        shutil.copymode(path / RUN_FILE, path / _ARRAYS_FILE)  # safetensors writes for its owner alone

    def _pieces(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        """What differs between the resolutions, as JSON and as arrays."""
        unused = [(vars(label), reason) for label, reason in self.examples.unused]
        arrays = {name: getattr(self.folder, name) for name in _FOLDER_ARRAYS}
        return {"examples": self.examples.items, "unused": unused}, arrays | {
            "examples": self.examples.embeddings
        }

    @classmethod
    def load(cls, path: Path | str) -> "Run":
        """Open a saved run. It needs none of the ECG files until one is to be drawn."""
        path = Path(path)
        model, state = Model.load(path), read_versioned(path / RUN_FILE, FORMAT_VERSION, oldest=1)
        root = path.resolve()  # signals that were in memory lie in the run
        try:
            arrays = load_file(path / _ARRAYS_FILE)
            records = [RecordInfo(name, str(root / file), *rest) for name, file, *rest in state["records"]]
            skipped = [Skipped(record, Path(file), reason) for record, file, reason in state["skipped"]]
            labels, options = (
                [Label(**label) for label in state["labels"]],
                ReadOptions.from_stored(state["options"]),
            )
            patients, origin = arrays["patients"], Origin(**state.get("origin", {}))

            def part(model: Model, own: dict[str, Any], prefix: str) -> "Run":
                pieces = {name: arrays[prefix + name] for name in _FOLDER_ARRAYS if prefix + name in arrays}
                folder = EmbeddedFolder(records, skipped, **pieces, of_beats=bool(model.min_beats))
                items = [
                    Example(row, start_s, end_s, tuple(names))
                    for row, start_s, end_s, names in own["examples"]
                ]
                unused = [(Label(**label), reason) for label, reason in own["unused"]]
                examples = Examples(
                    items, arrays[f"{prefix}examples"], patients[[item.row for item in items]], unused
                )
                run = cls(
                    folder,
                    options,
                    labels,
                    state["metadata"],
                    patients,
                    examples,
                    model,
                    state["notice"],
                    origin,
                )
                beats = part(model.beats, state["beats"], "beats.") if model.beats else None
                return replace(
                    run, beats=beats, rejections=[Label(**own) for own in state.get("rejections", [])]
                )

            return part(model, state, "")
        except (SafetensorError, OSError, KeyError, TypeError) as error:
            raise FewbeatError(
                f"The run in {path} is damaged ({error}). Restore it or teach it again."
            ) from error

    def __repr__(self) -> str:
        learned = ", ".join(name for part in self.parts for name in part.model.classes) or "a number"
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
