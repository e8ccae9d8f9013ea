"""ZIP archives and gzip files, unpacked as they are needed into a private temporary folder."""

import gzip
import shutil
import threading
import weakref
import zipfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePosixPath

from fewbeat.core.errors import FewbeatError
from fewbeat.io.drafts import temporary_folder
from fewbeat.io.formats import record_files
from fewbeat.io.source import MAX_LOADED_BYTES, check_size

MAX_UNPACKED_BYTES = 20 * 10**9
MAX_MEMBERS = 1_000_000
_MOST_RATIO, _ANY_RATIO_BYTES = 200, 10**8  # ECGs pack to between a half and a tenth
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_OTHER_METHODS = {9: "Deflate64", 93: "Zstandard", 95: "XZ", 98: "PPMd"}  # APPNOTE 4.4.5
_UNPACK = "Unpack it, and give the folder."


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith((".zip", ".gz"))


def check_unpacked(size: int, packed: int, limit: int = MAX_UNPACKED_BYTES) -> None:
    check_size(size, min(limit, max(_ANY_RATIO_BYTES, _MOST_RATIO * packed)), _UNPACK)


def check_method(member: zipfile.ZipInfo) -> None:
    if member.flag_bits & 1:
        raise FewbeatError(f"has a password. {_UNPACK}")
    if member.compress_type not in _METHODS:
        method = _OTHER_METHODS.get(member.compress_type, f"method {member.compress_type}")
        raise FewbeatError(f"is compressed with {method}, which Python cannot unpack. {_UNPACK}")


class Gzip:
    def __init__(self, path: Path) -> None:
        self.folder = temporary_folder(self)
        self.file = self.folder / path.stem
        for packed in gzip_files(path):
            with gzip.open(packed) as source, (self.folder / packed.stem).open("wb") as target:
                while data := source.read(1 << 20):  # the size that it states need not be true
                    check_unpacked(target.tell() + len(data), packed.stat().st_size, MAX_LOADED_BYTES)
                    target.write(data)

    def place(self, inner: str) -> Path:
        return self.file / inner


def gzip_files(path: Path) -> list[Path]:
    """A WFDB header comes with its signal file."""
    stem = path.name[: -len(".hea.gz")]
    signals = [path.with_name(f"{stem}.{suffix}.gz") for suffix in ("dat", "mat")]
    return [path, *filter(Path.is_file, signals if path.name.lower().endswith(".hea.gz") else [])]


class Zip:
    """`problems` says why each member that could not be unpacked was not."""

    def __init__(self, path: Path) -> None:
        self.folder, self._lock = temporary_folder(self), threading.Lock()
        self.problems: dict[str, str] = {}
        self._waiting: dict[str, dict[str, zipfile.ZipInfo]] = defaultdict(dict)  # by stem and name
        archive = zipfile.ZipFile(path)
        self._close = weakref.finalize(self, archive.close)
        self._open = archive.open
        members = [member for member in archive.infolist() if not member.is_dir()]
        if len(members) > MAX_MEMBERS:
            raise FewbeatError(f"holds {len(members):,} files, past the limit of {MAX_MEMBERS:,}. {_UNPACK}")
        check_unpacked(sum(member.file_size for member in members), path.stat().st_size)
        for member in members:
            written = member.filename.replace("\\", "/")
            name = safe_name(written)
            if name != str(PurePosixPath(written)):
                self.problems[name] = "has a name that leads outside its archive. Pack it again."
            elif self._waiting[_stem(name)].setdefault(name, member) is not member:
                self.problems[name] = "is in its archive twice. Pack it again."

    def unpack_all(self) -> None:
        for stem in list(self._waiting):
            self._unpack(stem)

    def place(self, inner: str) -> Path:
        """Where a member lies, or a record inside one, once the files that it needs are unpacked."""
        if not inner:
            raise FewbeatError("is an archive. Name a file inside it, as in ecgs.zip/a.edf.")
        path = PurePosixPath(safe_name(inner))
        for name in map(str, (path, *path.parents)):
            self._unpack(_stem(name))
            if name in self.problems:
                raise FewbeatError(self.problems[name])
        with suppress(OSError):
            for _ in range(2):  # a header names segments, which name signal files
                for file in record_files(self.folder / path):
                    self._unpack(_stem(Path(file).relative_to(self.folder).as_posix()))
        return self.folder / path

    def _unpack(self, stem: str) -> None:
        with self._lock:
            for name, member in self._waiting.pop(stem, {}).items():
                target = self.folder / name
                try:
                    check_method(member)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with self._open(member) as source, target.open("xb") as file:  # so never a link
                        shutil.copyfileobj(source, file)
                except FewbeatError as error:
                    self.problems[name] = error.message
                except Exception as error:  # each method of compression has errors of its own
                    cause = getattr(error, "strerror", None)
                    self.problems[name] = f"could not be unpacked ({cause or 'it is damaged'}). {_UNPACK}"
            if not self._waiting:  # on Windows, its owner could not move it while it is open
                self._close()


def safe_name(name: str) -> str:
    """A relative path that stays below any folder that it is joined to, on any system."""
    parts = name.replace("\\", "/").split("/")
    if len(parts) > 1:
        parts = [parts[0], *filter(None, parts[1:])]
    kept = (part if part.strip(". ") and part[1:2] != ":" else "_" for part in parts if part != ".")
    return "/".join(kept).replace("\0", "_") or "_"


def _stem(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)
