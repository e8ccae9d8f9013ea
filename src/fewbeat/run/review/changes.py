"""What a person does in a review. Changes that share a number are one step, and are undone together."""

from typing import Literal, NamedTuple

from fewbeat.pipeline.labels import Kind, Verdict
from fewbeat.pipeline.targets import Target

Action = Literal["label", "skip", "clear"]
Purpose = Literal["teach", "confirm"]  # the step of the guided path that asked


class Answer(NamedTuple):
    """It speaks only of the classes that it names: `none` rules out those that there were at the time."""

    number: int
    target: Target
    fingerprint: str  # of the record: an answer is about a signal, whatever its name
    action: Action
    present: tuple[str, ...]
    audit: str | None  # the class whose audit asked. Such an answer decides its row, but teaches nothing
    over: tuple[str, ...]  # what the run had been taught there
    absent: tuple[str, ...]
    surprise: bool | None = None  # whether the model had said otherwise
    purpose: Purpose | None = None
    asked_about: str | None = None  # the class for whose sake that step asked

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.target, self.present, self.absent)


class Rename(NamedTuple):
    """To the name of another class it is a merge, and to None a deletion."""

    number: int
    old: str
    new: str | None
    over: str  # a hash of the class's taught labels, in case the run is taught again with others


class SetKind(NamedTuple):
    number: int
    name: str
    kind: Kind


class SetFocus(NamedTuple):
    number: int
    name: str
    words: str  # as --focus takes them. Empty for none
    over: str  # the focus that the run was taught with, in case it is taught again with another


Change = Answer | Rename | SetKind | SetFocus
