import pytest

from fewbeat.io import privacy
from fewbeat.io.privacy import patient_hash


@pytest.mark.parametrize(
    "text", [None, "", "X", "X X X X", "anonymous", "ANON", "000000", "Unknown", "N/A", "---"]
)
def test_a_placeholder_is_no_id(text):
    assert patient_hash(text) is None


def test_a_hash_is_the_same_after_the_cache_is_deleted_and_differs_between_users(tmp_path, monkeypatch):
    def hashed(folder, fresh_salt):
        monkeypatch.setenv("FEWBEAT_CACHE", str(tmp_path / f"cache-{fresh_salt[0]}"))
        monkeypatch.setattr(privacy, "user_data_path", lambda _: tmp_path / folder)
        monkeypatch.setattr(privacy, "_SALT_OF_THIS_PROCESS", fresh_salt)
        monkeypatch.setattr(privacy, "_salt", getattr(privacy._salt, "__wrapped__", privacy._salt))
        return patient_hash("00123")

    assert hashed("mine", b"1" * 32) == hashed("mine", b"2" * 32) != hashed("theirs", b"3" * 32)
    (tmp_path / "cache-52/privacy").mkdir(parents=True)
    (tmp_path / "cache-52/privacy/salt").write_bytes(b"1" * 32)  # of release 0.1
    assert hashed("upgraded", b"4" * 32) == hashed("mine", b"5" * 32)
    assert patient_hash("00123") != patient_hash("123")
