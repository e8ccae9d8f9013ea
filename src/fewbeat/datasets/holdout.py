"""What a shipped model may see. Every recipe takes its records from here and is checked here."""

from fewbeat.core.card import Card
from fewbeat.core.errors import FewbeatError
from fewbeat.datasets import cinc2017, ptbxl

MITDB_DS1 = "101 106 108 109 112 114 115 116 118 119 122 124 201 203 205 207 208 209 215 220 223 230".split()  # noqa: SIM905
MITDB_DS2 = "100 103 105 111 113 117 121 123 200 202 210 212 213 214 219 221 222 228 231 232 233 234".split()  # noqa: SIM905
MITDB_PACED = ["102", "104", "107", "217"]
VFDB_TRAIN = "418 420 421 423 424 426 427 428 429 602 607 610 612 615".split()  # noqa: SIM905
VFDB_TEST = "419 422 425 430 605 609 611 614".split()  # noqa: SIM905
# The 33 of svdb's 78 records that may be trained on.
SVDB_TRAIN = [
    *"800 802 805 807 810 822 824 826 828 841 843 845 848 850 852 855 857".split(),  # noqa: SIM905
    *"859 861 863 865 867 869 874 876 878 880 882 885 887 889 892 894".split(),  # noqa: SIM905
]

# No shipped encoder is trained to name a class that encoders are tested on.
TEST_CLASSES = frozenset({"AT", "SARRH", *ptbxl.RARE_CLASSES}.union(*ptbxl.RARE_CLASSES.values()))


def trainable(dataset: str) -> list[str]:
    """The ids of the records of a public set that a shipped model may see, with or without labels."""
    match dataset:
        case "ptbxl":
            table = ptbxl.records()
            has_rare_finding = table["patient_id"].isin(table["patient_id"][table["rare"].map(bool)])
            return [str(record) for record in table.index[(table["strat_fold"] <= 8) & ~has_rare_finding]]
        case "cinc2017":
            table = cinc2017.records()
            return list(table.index[table["split"] == "train"])
        case "mitdb":
            return MITDB_DS1 + MITDB_PACED
        case "svdb":
            return SVDB_TRAIN
        case "vfdb":
            return VFDB_TRAIN
        case "ludb":
            return [str(record) for record in range(1, 201)]
        case "nstdb":
            return ["bw", "em", "ma"]
    return []


def check_shippable(card: Card) -> None:
    """Refuse a model that saw a held-out record, or an encoder that was taught a test class."""
    for dataset, seen in card.seen.items():
        allowed = trainable(dataset)
        if (card.kind, dataset) == ("readout", "ptbxl"):  # it feeds no few-shot result, so rare findings too
            allowed = [str(record) for record in ptbxl.records().query("strat_fold <= 8").index]
        if forbidden := set(seen) - set(allowed):
            raise FewbeatError(f"A shipped model may not see {dataset} records {sorted(forbidden)[:5]}.")
    if card.kind == "encoder" and (named := TEST_CLASSES & set(card.targets)):
        raise FewbeatError(f"A shipped encoder may not be trained to name {sorted(named)}.")
