import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from fewbeat import FewbeatError
from fewbeat.datasets import ucr
from fewbeat.datasets.download import download
from fewbeat.datasets.download import sources as download_sources

SIGNAL = np.random.default_rng(0).bytes(300_000)


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A local server in place of every host. It hangs up halfway through the next `cuts` large answers."""
    state = SimpleNamespace(files={}, requests=[], cuts=0, ranges=True, statuses=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            wanted = self.headers["Range"]
            state.requests.append((self.path, wanted))
            if self.path not in state.files:
                return self.send_error(404)
            if not self.headers["User-Agent"].startswith("fewbeat/"):
                return self.send_error(403)
            if wanted and state.statuses:
                self.send_response(state.statuses.pop())
                self.send_header("Content-Length", "0")
                return self.end_headers()
            start = int(wanted[len("bytes=") : -1]) if wanted and state.ranges else 0
            body = state.files[self.path][start:]
            self.send_response(416 if start and not body else 206 if start else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if state.cuts and len(body) > 100_000:
                state.cuts, body = state.cuts - 1, body[:70_000]
            return self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for host in ("PHYSIONET", "FIGSHARE", "ZENODO", "UCI"):
        monkeypatch.setattr(download_sources, host, f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("FEWBEAT_DATA", str(tmp_path))
    monkeypatch.setattr("fewbeat.datasets.download.file._BACKOFF_S", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield state
    server.shutdown()
    server.server_close()


def publish(publisher, project, files):
    sums = "".join(f"{hashlib.sha256(content).hexdigest()} {name}\n" for name, content in files.items())
    publisher.files |= {f"/{project}/{name}": content for name, content in files.items()}
    publisher.files[f"/{project}/SHA256SUMS.txt"] = sums.encode()


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, name)
    return buffer.getvalue()


def visible(folder):
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(name for name in names if not name.startswith("."))


def test_a_set_is_fetched_once_and_a_damaged_file_again(publisher, tmp_path, cli):
    publish(publisher, "mitdb/1.0.0", {"100.dat": SIGNAL, "100.hea": b"100", "mitdbdir/a.htm": b"x"})
    status, printed = cli("data", "get", "mitdb")
    assert (status, visible(tmp_path)) == (0, ["mitdb/100.dat", "mitdb/100.hea"])
    assert "Moody and Mark" in printed
    (tmp_path / "mitdb" / "100.hea").write_text("spoilt")
    publisher.requests.clear()
    assert (download("mitdb") / "100.hea").read_bytes() == b"100"
    assert [path.rpartition("/")[2] for path, _ in publisher.requests] == ["SHA256SUMS.txt", "100.hea"]


def test_a_download_goes_on_while_it_makes_progress(publisher):
    publish(publisher, "nstdb/1.0.0", {"bw.dat": 3 * SIGNAL})
    publisher.cuts = 10
    assert (download("nstdb") / "bw.dat").read_bytes() == 3 * SIGNAL
    assert publisher.requests[-1][1] == f"bytes={10 * 2**16}-"


def test_a_download_that_gets_no_further_stops(publisher, tmp_path):
    publish(publisher, "nstdb/1.0.0", {"bw.dat": SIGNAL})
    publisher.cuts, publisher.ranges = 4, False
    with pytest.raises(FewbeatError, match="run the command again"):
        download("nstdb")
    assert visible(tmp_path / "nstdb") == []
    assert (download("nstdb") / "bw.dat").read_bytes() == SIGNAL


@pytest.mark.parametrize(
    ("status", "cause"), [(202, "not ready"), (429, "too many requests"), (204, "HTTP 204")]
)
def test_an_answer_that_is_not_the_file_is_named_and_keeps_what_came(publisher, status, cause):
    publish(publisher, "nstdb/1.0.0", {"bw.dat": SIGNAL})
    publisher.cuts, publisher.statuses = 1, [status] * 5
    with pytest.raises(FewbeatError, match=cause):
        download("nstdb")
    publisher.statuses = [202, 429]
    assert (download("nstdb") / "bw.dat").read_bytes() == SIGNAL
    assert publisher.requests[-1][1] == f"bytes={2**16}-"


def test_a_file_that_fails_its_checksum_is_not_kept(publisher, tmp_path):
    publish(publisher, "nstdb/1.0.0", {"bw.dat": SIGNAL})
    publisher.files["/nstdb/1.0.0/bw.dat"] = b"other"
    with pytest.raises(FewbeatError, match="does not match its checksum"):
        download("nstdb")
    assert list((tmp_path / "nstdb").iterdir()) == []


def test_archives_are_laid_out_as_the_loaders_expect(publisher):
    files = {"training2017.zip": zipped("training2017/A1.hea"), "REFERENCE-v3.csv": b"A1,N"}
    publish(
        publisher, "challenge-2017/1.0.0", files | {"sample2017.zip": zipped("validation/A1.hea", "next.sh")}
    )
    assert visible(download("cinc2017")) == [
        "REFERENCE-v3.csv",
        "sample2017/validation/A1.hea",
        "training2017/A1.hea",
    ]


def test_no_name_leads_outside_the_folder(publisher, tmp_path):
    publish(publisher, "ludb/1.0.1", {"data/../../a.txt": b"x"})
    files = {
        name: zipped("training2017/../../a.txt", "validation/a")
        for name in ("training2017.zip", "sample2017.zip")
    }
    publish(publisher, "challenge-2017/1.0.0", files | {"REFERENCE-v3.csv": b""})
    for name in ("ludb", "cinc2017"):
        with pytest.raises(FewbeatError, match="outside the set's folder"):
            download(name)
    assert not (tmp_path / "a.txt").exists()


def test_ucr_is_converted_for_its_loader(publisher):
    content = b"#note\n@data\n0.5,1.5:-1\n\n2.5,3.5:1\n"
    for name, record in download_sources._UCR_RECORDS.items():
        names = [f"{name}_{split}.ts" for split in ("TRAIN", "TEST")]
        listed = [
            {"key": file_name, "checksum": f"md5:{hashlib.md5(content).hexdigest()}"} for file_name in names
        ]
        publisher.files[f"/api/records/{record}"] = json.dumps({"files": listed}).encode()
        publisher.files |= {f"/records/{record}/files/{file_name}": content for file_name in names}
    download("ucr")
    beats, classes = ucr.load("ECG200", "TEST")
    assert (beats.tolist(), classes.tolist()) == ([[0.5, 1.5], [2.5, 3.5]], [-1, 1])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("mit", "Choose from: ptbxl"), ("chapman-partial", "fewbeat data get chapman"), ("hapt", "HTTP 404")],
)
def test_a_set_that_cannot_be_had_gets_one_message(publisher, cli, name, cause):
    status, printed = cli("data", "get", name)
    assert (status, printed.count("\n")) == (1, 1)
    assert cause in printed
