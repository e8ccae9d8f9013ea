"""One module for each format, each imported when first needed, and how a file's format is recognised."""

import os
import re
import stat
from importlib import import_module
from pathlib import Path

from fewbeat.core.errors import FewbeatError
from fewbeat.io import source as limits
from fewbeat.io.formats.wfdb_header import GAP, beside, read_header
from fewbeat.io.source import Source, check_size, read_bytes
from fewbeat.io.text import UNKNOWN_FORMAT

# Suffix: the module that reads a file whose content does not say what it is. io.containers reads arrays.
READERS = {
    ".hea": "wfdb",
    ".edf": "edf",
    ".bdf": "edf",
    ".dcm": "dicom",
    ".dicom": "dicom",
    ".xml": "xml",
    ".aecg": "xml",
    ".scp": "vendor",
    ".ishne": "ishne",
    ".ecg": "delimited",
    ".csv": "delimited",
    ".tsv": "delimited",
    ".txt": "delimited",
    ".npy": "array",
    ".npz": "array",
    ".mat": "array",
    ".h5": "array",
    ".hdf5": "array",
    ".hdf": "array",
    ".parquet": "parquet",
    ".pq": "parquet",
}
# (offset, bytes, module)
_SIGNATURES = (
    (128, b"DICM", "dicom"),
    (0, b"ISHNE1.0", "ishne"),
    (0, b"\xffBIOSEMI", "edf"),
    (16, b"SCPECG", "vendor"),
    (0, b"\x93NUMPY", "array"),
    (0, b"MATLAB ", "array"),
    (0, b"\x89HDF", "array"),
    (0, b"PAR1", "parquet"),
)
_MOST_BYTES = {
    "delimited": limits.MAX_TEXT_BYTES,
    "dicom": limits.MAX_LOADED_BYTES,
    "vendor": limits.MAX_DOCUMENT_BYTES,
    "xml": limits.MAX_DOCUMENT_BYTES,
}
_XML_ROOTS = (b"<RestingECG", b"restingecgdata", b"AnnotatedECG")


def open_source(path: Path) -> Source:
    path = record_file(path)
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise FewbeatError("is a folder or a device, not a file. Name one ECG file.")
    if not status.st_size:
        raise FewbeatError("is empty. Copy or export it again.")
    suffix = path.suffix.lower()
    reader = "wfdb" if suffix == ".hea" else recognise(path) or READERS.get(suffix)
    if reader is None and suffix == ".dat":
        raise FewbeatError(f"has no WFDB header. Put {path.stem}.hea beside it; if it is text, name it .csv.")
    if (reader, suffix) == ("delimited", ".ecg") and re.search(rb"[\0-\x08]", read_bytes(path, 0, 256)):
        raise FewbeatError(
            "is neither ISHNE nor text, and may be a WFDB annotation file, which holds no signal. "
            f"Name its record's header, {path.stem}.hea."
        )
    if reader is None:
        raise FewbeatError(UNKNOWN_FORMAT)
    if reader in _MOST_BYTES:
        check_size(status.st_size, _MOST_BYTES[reader])
    check_size(status.st_size, limits.MAX_STREAMED_BYTES, "Split it.")
    source: Source = import_module(f"{__name__}.{reader}").open_file(path)
    return source


def record_file(path: Path) -> Path:
    """The header, for a WFDB record named by its stem or by a companion file. Otherwise the path itself."""
    suffix = path.suffix.lower()
    if not path.name or (suffix in READERS and suffix != ".mat") or path.is_dir():
        return path
    stem = path.with_suffix("") if path.exists() else path
    return next((Path(name) for name in (f"{stem}.hea", f"{stem}.HEA") if os.path.isfile(name)), path)  # noqa: PTH113


def record_files(path: Path, with_segments: bool = True) -> list[str]:
    """Every file that reading a record may open. Plain strings, since a folder may hold millions."""
    name = os.fspath(path := record_file(path))
    if name[-4:].lower() != ".hea" or not path.is_file():
        return [name]
    header = read_header(path)
    signal_files = dict.fromkeys(signal.file for signal in header.signals if signal.file != GAP)
    files = [name, *(beside(path, file) for file in signal_files)]
    for segment, _ in header.segments:
        if with_segments and segment != GAP:
            files += record_files(Path(beside(path, f"{segment}.hea")), with_segments=False)
    return list(dict.fromkeys(files))


def recognise(path: Path | str) -> str | None:
    """The module that reads a file, if its first bytes say so."""
    head = read_bytes(path, 0, 2048)
    for offset, signature, reader in _SIGNATURES:
        if head.startswith(signature, offset):
            return reader
    if head.startswith(b"0       ") and b"\n" not in head[:256] and head[252:256].strip().isdigit():
        return "edf"
    narrow = head.replace(b"\0", b"")  # UTF-16 too
    if narrow.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"<"):
        return "xml" if any(root in narrow for root in _XML_ROOTS) else None
    return None
