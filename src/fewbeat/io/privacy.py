"""Patient ids from file headers, which leave this module only as salted hashes."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from functools import cache
from hashlib import blake2b

from platformdirs import user_data_path

from fewbeat.core.folders import cache_folder

_PLACEHOLDER = re.compile(
    r"(?:x+|0+|9{4,}|anon(?:ym[a-z]*)?|unknown|unk|none|null|nil|n ?a|no ?(?:id|name|pid)|id|patient(?: ?id)?"
    r"|test|demo|default|removed|redacted|deleted|de ?identified|not (?:set|available|specified)| )*+"
)
_SALT_OF_THIS_PROCESS = secrets.token_bytes(32)


def patient_hash(patient_id: str | None) -> str | None:
    """The same text for the same id on this computer, or None for a placeholder such as "X"."""
    text = (patient_id or "").strip("\0 \t\r\n").casefold()
    if _PLACEHOLDER.fullmatch(re.sub(r"[\W_]+", " ", text)):
        return None
    return blake2b(text.encode(errors="replace"), key=_salt(), digest_size=8).hexdigest()


@cache
def _salt() -> bytes:
    """Kept in the user's data folder, so that every process agrees and no output needs to hold it."""
    try:
        path = user_data_path("fewbeat") / "salt"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            cached = cache_folder("") / "privacy" / "salt"  # where release 0.1 kept it
            with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
                draft.write(cached.read_bytes() if cached.exists() else _SALT_OF_THIS_PROCESS)
                with suppress(FileExistsError):  # of two processes that start together, the first wins
                    os.link(draft.name, path)
        return path.read_bytes()[:32] or _SALT_OF_THIS_PROCESS
    except OSError:  # no folder to write to
        return _SALT_OF_THIS_PROCESS
