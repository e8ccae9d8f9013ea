"""Patient ids from file headers, which leave this module only as salted hashes."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from functools import cache
from hashlib import blake2b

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
    """Kept in the user's cache folder, so that every process agrees and no output needs to hold it."""
    from fewbeat.core.folders import cache_folder

    try:
        path = cache_folder("privacy") / "salt"
        if not path.exists():
            with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
                draft.write(_SALT_OF_THIS_PROCESS)
                with suppress(FileExistsError):  # of two processes that start together, the first wins
                    os.link(draft.name, path)
        return path.read_bytes()[:32] or _SALT_OF_THIS_PROCESS
    except OSError:  # no folder to write to
        return _SALT_OF_THIS_PROCESS
