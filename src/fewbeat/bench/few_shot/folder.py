"""The N-way K-shot comparison on a user's own labelled records."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fewbeat.bench import Request, Result
from fewbeat.bench.episodes import QUERIES, Setting, classify, draw_episodes, episode_results
from fewbeat.bench.few_shot.embeddings import is_stored, saved, scorers, stored_embeddings
from fewbeat.bench.few_shot.methods import ready_and_trained
from fewbeat.bench.protocols import Protocol
from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.parallel import map_in_threads
from fewbeat.core.recording import Recording
from fewbeat.datasets.labelled import labelled_stretch, one_label_each
from fewbeat.encoder.embed import embed_sources
from fewbeat.encoder.saved import SHIPPED_ENCODERS, SavedEncoder
from fewbeat.io import ReadOptions
from fewbeat.io.folder import describe_skipped, map_files
from fewbeat.io.folder.scan import Scan
from fewbeat.io.labels import Label, match_class
from fewbeat.signal.fingerprint import fingerprint
from fewbeat.signal.rhythm import rr_features
from fewbeat.waves import find_beats

Tell = Callable[[str], None]  # takes a sentence for the user

_BASELINE = "rr"
_WAYS = (4, 2)
_SHOTS = (1, 5)


@dataclass(frozen=True)
class Comparison:
    """Which episodes to draw. Empty means the usual four settings, and every class for testing."""

    ways: Sequence[int] = ()
    shots: Sequence[int] = ()
    train_classes: Sequence[str] = ()  # set aside for the methods that train


def compare_on_folder(
    found: Scan,
    labels: Sequence[Label],
    options: ReadOptions,
    comparison: Comparison,
    request: Request,
    tell: Tell,
) -> Iterator[Result]:
    """Score every method on the same episodes. Each is also given as its paired difference from the first."""
    default = [*SHIPPED_ENCODERS, _BASELINE]
    ready, trained = ready_and_trained(request, default, [*default, *saved(request.methods)])
    if trained and len(set(comparison.train_classes)) < 2:
        raise FewbeatError(
            f"{trained[0]} must be trained on classes that it is not tested on. "
            "Name two or more of your common classes, each with --train-class."
        )
    examples = _read_examples(found, labels, options, tell)
    protocol = _protocol(examples, options, comparison, tell)
    yield from _compare_ready(ready, protocol, tell)
    if trained:
        from fewbeat.bench.stcp_net import experiments, tasks

        yield from experiments.run(trained, tasks.strip_task(protocol, request.as_written), request)


def _read_examples(found: Scan, labels: Sequence[Label], options: ReadOptions, tell: Tell) -> pd.DataFrame:
    """A row for each example: `path` (or its stretch of signal), `label`, `patient` and `fingerprint`."""
    usable, left_out = one_label_each(labels)
    for sentence in left_out:
        tell(sentence)

    def identify(path: Path) -> tuple[str, str | None]:
        recording = options.read(path)
        return fingerprint(recording), recording.patient

    skipped = list(found.skipped)
    files = {label.record: found.files[label.record] for label in usable}
    identities = dict(map_files(identify, files, skipped))
    if skipped:
        tell(describe_skipped(skipped))

    rows = {}
    for label in usable:
        if label.record not in identities:
            continue
        signal_id, patient_in_file = identities[label.record]
        name = label.record
        source: Path | Recording = files[name]
        if label.start_s is not None:
            name = f"{label.record}, {label.start_s:g} to {label.end_s:g} s"
            source = labelled_stretch(options.read(source), label)
        patient = f"patient {label.patient}" if label.patient else patient_in_file or f"signal {signal_id}"
        rows[name] = (source, label.label, patient, signal_id, label.start_s)
    columns = ["path", "label", "patient", "fingerprint", "start_s"]
    examples = pd.DataFrame.from_dict(rows, orient="index", columns=columns)

    is_copy = examples.duplicated(["fingerprint", "start_s"])
    if is_copy.any():
        tell(f"Left out {is_copy.sum():,} copies of other examples, such as {is_copy.idxmax()}.")
    return examples[~is_copy]


def _protocol(examples: pd.DataFrame, options: ReadOptions, comparison: Comparison, tell: Tell) -> Protocol:
    classes = sorted(set(examples["label"]))
    train_classes = [match_class(name, classes) for name in comparison.train_classes]
    if unknown := set(train_classes) - set(classes):
        raise FewbeatError(f"No example is of the class {min(unknown)!r}. Choose from: {', '.join(classes)}.")
    is_for_training = examples["label"].isin(train_classes)
    shots = comparison.shots or _SHOTS
    test = _without_small_classes(examples[~is_for_training], max(shots) + QUERIES, tell)

    train = examples[is_for_training]
    is_also_tested = train["patient"].isin(test["patient"])
    if is_also_tested.any():
        tell(f"Left {is_also_tested.sum():,} examples out of training, since their patients are tested.")

    most_ways = test["label"].nunique()
    ways = comparison.ways or [min(count, most_ways) for count in _WAYS]
    settings = dict.fromkeys(Setting(count, examples_each) for count in ways for examples_each in shots)
    return Protocol(
        "folder", test, train[~is_also_tested], test[:0], options=options, settings=tuple(settings)
    )


def _without_small_classes(examples: pd.DataFrame, needed: int, tell: Tell) -> pd.DataFrame:
    patients = examples.groupby("label")["patient"].nunique()
    small = patients.index[patients < needed]
    if len(patients) - len(small) < 2:
        counts = ", ".join(f"{name} has {count}" for name, count in patients.items()) or "there is no class"
        raise FewbeatError(
            f"The test needs two classes of {needed} patients (the shots, and {QUERIES} queries), "
            f"but {counts}. Label more patients, or lower --shots."
        )
    if len(small):
        tell(f"Left out these classes, which have fewer than {needed} patients: {', '.join(small)}.")
    return examples[~examples["label"].isin(small)]


def _compare_ready(methods: Sequence[str], protocol: Protocol, tell: Tell) -> Iterator[Result]:
    test = protocol.test
    drawn = {
        str(setting): draw_episodes(test["label"], test["patient"], setting) for setting in protocol.settings
    }
    accuracies_of_first = {}
    for method in methods:
        features = _features(method, protocol, tell)
        if unusable := np.isnan(features).any(axis=1).sum():
            tell(f"{method} could not use {unusable:,} of {len(test):,} examples. They count as wrong.")
        for setting, episodes in drawn.items():
            predicted = classify(features, episodes, scorers(method)[0])
            yield from episode_results(method, setting, episodes, [predicted])
            if method == methods[0]:
                accuracies_of_first[setting] = episodes.correct(predicted)
            else:
                difference = episodes.correct(predicted) - accuracies_of_first[setting]
                yield Result(method, setting, f"minus_{methods[0]}", *episodes.estimate(difference))


def _features(method: str, protocol: Protocol, tell: Tell) -> Floats:
    test = protocol.test
    if is_stored(method):
        return stored_embeddings(Path(method), test)
    if method == _BASELINE:
        return _standard_rr_features(list(test["path"]), protocol.options)
    encoder = SavedEncoder.open(method)
    if seen := test["fingerprint"].isin(encoder.card.fingerprints).sum():
        tell(f"{method} was trained on {seen:,} of the {len(test):,} test examples, which flatters it.")
    return embed_sources(list(test["path"]), encoder, protocol.options)


def _standard_rr_features(sources: Sequence[Path | Recording], options: ReadOptions) -> Floats:
    """By our own detector, since the glue's reads only WFDB records of one length."""

    def measure(source: Path | Recording) -> Floats:
        beats = find_beats(options.read(source), classify=False)
        return rr_features(np.diff(beats.time_s))

    features = np.array(list(map_in_threads(measure, sources)))
    standard: Floats = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-12)
    return standard
