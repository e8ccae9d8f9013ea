import os
import shutil
import sys

import numpy as np
import pytest

from fewbeat.io import cache
from fewbeat.io.cache import Entry, content_key, recall, remember

ENTRY = Entry(["µV", 1.5, None], [np.arange(6.0).reshape(2, 3), np.array(["N", "QRS"]), np.empty((0, 2))])


@pytest.fixture
def record(tmp_path, monkeypatch):
    """A WFDB record of one segment."""
    monkeypatch.setenv("FEWBEAT_CACHE", str(tmp_path / "cache"))
    (folder := tmp_path / "ecgs").mkdir()
    (folder / "a.hea").write_text("a/1 1 100 2\npart 2\n")
    (folder / "part.hea").write_text("part 1 100 2\nsamples.dat 16\n")
    (folder / "samples.dat").write_bytes(b"1234")
    return folder / "a.hea"


def test_an_entry_comes_back_wherever_the_record_has_moved(record, tmp_path):
    remember({content_key(record, b""): ENTRY})
    copy = shutil.copytree(record.parent, tmp_path / "copy") / record.name
    ((about, arrays, _),) = recall([content_key(copy, b""), content_key(copy, b"other"), None]).values()
    assert about == ENTRY.about
    for array, original in zip(arrays, ENTRY.arrays, strict=True):
        np.testing.assert_array_equal(array, original, strict=True)


@pytest.mark.parametrize("most_hashed", [10**6, 0])
def test_a_change_to_a_signal_file_is_seen_even_with_its_size_and_date_kept(record, monkeypatch, most_hashed):
    monkeypatch.setattr(cache, "_MOST_HASHED", most_hashed)
    samples = record.with_name("samples.dat")
    before, status = content_key(record, b""), samples.stat()
    assert content_key(record, b"") == before
    record.with_name("new").write_bytes(b"1235")
    record.with_name("new").replace(samples)
    os.utime(samples, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert content_key(record, b"").digest != before.digest
    remember({before: ENTRY})  # as if the file had changed while it was read
    assert not recall([before])


@pytest.mark.skipif(sys.platform == "win32", reason="It has no named pipes in folders")
def test_what_cannot_be_read_has_no_key(record):
    os.mkfifo(pipe := record.with_name("pipe.csv"))
    record.with_name("samples.dat").unlink()
    assert content_key(pipe, b"") is content_key(record, b"") is None


def test_a_damaged_cache_is_begun_again(record, tmp_path):
    remember({(key := content_key(record, b"")): ENTRY})
    next((tmp_path / "cache").rglob("*.sqlite")).write_bytes(b"not a database" * 100)
    assert not recall([key])
    remember({key: ENTRY})
    assert recall([key])


def test_a_full_cache_drops_its_older_half(record, monkeypatch):
    keys = [content_key(record, b"").part(number) for number in range(10)]
    monkeypatch.setattr(cache, "_MOST_BYTES", 0)
    remember(dict.fromkeys(keys, ENTRY))
    assert list(recall(keys)) == keys[5:]


def test_a_new_network_or_card_meets_no_stale_result(tmp_path, monkeypatch):
    (tmp_path / "weights").mkdir()
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "io" / "cache.py"))
    digests = set()
    for name, content in [("network.onnx", "old"), ("network.onnx", "new"), ("card.json", "{}")]:
        (tmp_path / "weights" / name).write_text(content)
        digests.add(cache.code_digest.__wrapped__("weights"))
    assert len(digests) == 3
