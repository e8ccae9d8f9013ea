"""Where each public data set is published, and which of its files are needed."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote

from fewbeat.core.errors import FewbeatError
from fewbeat.datasets.download.file import Remote, fetch_text

PHYSIONET = "https://physionet.org/files"
FIGSHARE = "https://ndownloader.figshare.com/files"
ZENODO = "https://zenodo.org"
UCI = "https://archive.ics.uci.edu/static/public"

_CINC_ARCHIVES = {"training2017.zip": "training2017", "sample2017.zip": "sample2017/validation"}
_UCR_RECORDS = {"ECG200": 11186675, "ECG5000": 11186692}


@dataclass(frozen=True)
class Published:
    title: str
    terms: str  # licence and credit
    files: Callable[[], list[Remote]]


def _physionet(project: str, wanted: str) -> list[Remote]:
    """The files whose path matches `wanted`, from the list of checksums that every project has."""
    base = f"{PHYSIONET}/{project}"
    listed = re.findall(r"^([0-9a-f]{64}) [ *]?(.+?)\r?$", fetch_text(f"{base}/SHA256SUMS.txt"), re.MULTILINE)
    return [
        Remote(f"{base}/{quote(name)}", name, f"sha256:{digest}")
        for digest, name in listed
        if re.fullmatch(wanted, name)
    ]


def _cinc2017() -> list[Remote]:
    files = _physionet("challenge-2017/1.0.0", r"(training|sample)2017\.zip|REFERENCE-v3\.csv")
    if len(files) != len(_CINC_ARCHIVES) + 1:
        raise FewbeatError(
            "PhysioNet no longer lists the files of cinc2017. See docs/reference/data.md to get them by hand."
        )
    return [Remote(file.url, file.name, file.checksum, _CINC_ARCHIVES.get(file.name)) for file in files]


def _chapman() -> list[Remote]:
    return [
        Remote(f"{FIGSHARE}/15651326", "ECGData.zip", "md5:2bf32d649e30c5648ba4a5938a1398f8", "ECGData"),
        Remote(f"{FIGSHARE}/15653771", "Diagnostics.xlsx", "md5:f9795256cd8590f8b22f2f8f6762d89e"),
        Remote(f"{FIGSHARE}/15651296", "RhythmNames.xlsx", "md5:a7af9552e948e073fbcbc72485b8ab12"),
    ]


def _ucr() -> list[Remote]:
    files = []
    for name, record in _UCR_RECORDS.items():
        try:
            listed = json.loads(fetch_text(f"{ZENODO}/api/records/{record}"))["files"]
            checksums = {file["key"]: file["checksum"] for file in listed}
            for file_name in (f"{name}_TRAIN.ts", f"{name}_TEST.ts"):
                files.append(
                    Remote(
                        f"{ZENODO}/records/{record}/files/{file_name}",
                        f"{name}/{file_name}",
                        checksums[file_name],
                    )
                )
        except (json.JSONDecodeError, KeyError, TypeError):
            raise FewbeatError(
                f"Zenodo no longer lists the files of {name}. See docs/reference/data.md to get them by hand."
            ) from None
    return files


def _hapt() -> list[Remote]:
    url = f"{UCI}/341/smartphone+based+recognition+of+human+activities+and+postural+transitions.zip"
    checksum = "sha256:4ac4ae064227c07045a99551876b54d204837e995e298b6488559e209b3deb09"
    return [Remote(url, "hapt.zip", checksum, "RawData")]


PUBLISHED = {
    "ptbxl": Published(
        "PTB-XL 1.0.3",
        "CC BY 4.0; Wagner et al. 2020",
        partial(_physionet, "ptb-xl/1.0.3", r"records[15]00/.+|[^/]+\.csv|LICENSE\.txt"),
    ),
    "cinc2017": Published("PhysioNet/CinC Challenge 2017", "ODC-By 1.0; Clifford et al. 2017", _cinc2017),
    "mitdb": Published(
        "MIT-BIH Arrhythmia Database",
        "ODC-By 1.0; Moody and Mark 2001",
        partial(_physionet, "mitdb/1.0.0", r"\d+\.(hea|dat|atr)"),
    ),
    "ludb": Published(
        "Lobachevsky University Database 1.0.1",
        "ODC-By 1.0; Kalyakulina et al. 2020",
        partial(_physionet, "ludb/1.0.1", r"data/.+|ludb\.csv|RECORDS|README|LICENSE\.txt"),
    ),
    "nstdb": Published(
        "MIT-BIH Noise Stress Test Database",
        "ODC-By 1.0; Moody, Muldrow and Mark 1984",
        partial(_physionet, "nstdb/1.0.0", r"(bw|em|ma)\.(hea|dat)"),
    ),
    "vfdb": Published(
        "MIT-BIH Malignant Ventricular Ectopy Database",
        "ODC-By 1.0; Greenwald 1986",
        partial(_physionet, "vfdb/1.0.0", r"\d+\.(hea|dat|atr)"),
    ),
    "svdb": Published(
        "MIT-BIH Supraventricular Arrhythmia Database",
        "ODC-By 1.0; Greenwald 1990",
        partial(_physionet, "svdb/1.0.0", r"\d+\.(hea|dat|atr)"),
    ),
    "chapman": Published("Chapman-Shaoxing", "CC BY 4.0; Zheng et al. 2020", _chapman),
    "ucr": Published(
        "ECG200 and ECG5000 of the UCR archive", "research use with citation; Dau et al. 2019", _ucr
    ),
    "hapt": Published(
        "Human activities and postural transitions", "no commercial use; Reyes-Ortiz et al. 2015", _hapt
    ),
}
