"""The records of each few-shot protocol."""

from dataclasses import dataclass

import pandas as pd

from fewbeat.bench.episodes import FOUR_SETTINGS, Setting
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.datasets import chapman, holdout, ptbxl
from fewbeat.io import ReadOptions

LEAD_II = ("II",)
# What methods that meta-train on ptbxl-rare are taught: frequent statements of rhythm and of shape.
_PTBXL_COMMON = frozenset({"NORM", "AFIB", "STACH", "SBRAD", "PVC", "CLBBB", "CRBBB", "1AVB", "LVH", "ASMI"})
_PTBXL_PER_COMMON_CLASS = 300


@dataclass(frozen=True)
class Protocol:
    """Each table is indexed by its files' names, and has the columns `path`, `label` and `patient`."""

    name: str
    test: pd.DataFrame  # episodes are drawn from these
    train: pd.DataFrame  # other classes, for methods that meta-train
    background: pd.DataFrame  # of no test class; empty where the protocol has no search
    lead_sets: tuple[tuple[str, ...], ...] = (LEAD_II,)
    options: ReadOptions = ReadOptions()
    settings: tuple[Setting, ...] = FOUR_SETTINGS

    def suffix(self, leads: tuple[str, ...]) -> str:
        """What the name of a setting says of the leads: nothing for the protocol's main set."""
        return "" if leads == self.lead_sets[0] else f", lead {', '.join(leads)}"


def ptbxl_rare() -> Protocol:
    """Eleven rare findings. The eight independent leads stand for all twelve."""
    table = ptbxl.records()
    findings = table["rare"].map(len)
    rare = table[findings == 1].drop_duplicates("patient_id")
    background = table[(findings == 0) & (table["strat_fold"] >= 9)]
    allowed = table.loc[[int(record) for record in holdout.trainable("ptbxl")]]
    common = allowed["statements"].map(_PTBXL_COMMON.intersection)
    common = common[common.map(len) == 1].map(min)
    common = common.groupby(common).head(_PTBXL_PER_COMMON_CLASS)
    return Protocol(
        name="ptbxl-rare",
        test=ptbxl_table(rare, list(rare["rare"].map(min))),
        train=ptbxl_table(table.loc[common.index], list(common)),
        background=ptbxl_table(background, ["none"] * len(background)),
        lead_sets=(INDEPENDENT_LEADS, LEAD_II),
    )


def chapman_partial() -> Protocol:
    """A stand-in for `chapman_full`, and a different task: never set one's figures against the other's."""
    table = chapman.partial_records()
    test, train = _of(table, chapman.PARTIAL_TEST_CLASSES), _of(table, chapman.PARTIAL_TRAIN_CLASSES)
    return Protocol("chapman-partial", test, train, background=table[:0])


def chapman_full() -> Protocol:
    """The STCP-Net paper's split: seven common rhythms to train on, and four rare ones to test on."""
    table = chapman.records()
    present = set(table["label"])
    if missing := [name for name in (*chapman.COMMON_CLASSES, *chapman.RARE_CLASSES) if name not in present]:
        raise FewbeatError(
            f"The chapman benchmark needs all eleven rhythms, but none of the {len(table)} records here is "
            f"{', '.join(missing)}. Run: fewbeat data get chapman. (chapman-partial is a different task.)"
        )
    test, train = _of(table, chapman.RARE_CLASSES), _of(table, chapman.COMMON_CLASSES)
    return Protocol("chapman", test, train, background=table[:0], options=chapman.READ_OPTIONS)


def _of(table: pd.DataFrame, classes: tuple[str, ...]) -> pd.DataFrame:
    return table[table["label"].isin(classes)]


def ptbxl_table(rows: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    paths = ptbxl.paths(rows)
    columns = {"path": paths, "label": labels, "patient": list(rows["patient_id"])}
    return pd.DataFrame(columns, index=[path.stem for path in paths]).assign(ecg_id=list(rows.index))
