import pytest
from starlette.testclient import TestClient

from fewbeat.datasets.simulator import simulate
from fewbeat.review.drawing import View, draw
from fewbeat.review.server import make_app

PAPER = {"record": "af0", "speed": 25, "gain": 10}


@pytest.fixture
def client(session):
    return TestClient(make_app(session, "secret"), base_url="http://127.0.0.1:8123")


def call(client, name, **asked):
    return client.post(f"/api/{name}?token=secret", json=asked)


@pytest.mark.parametrize(
    ("token", "headers"),
    [
        ("", {}),
        ("sécret", {}),
        ("secret", {"host": "clinic.invalid"}),
        ("secret", {"host": "localhost.clinic.invalid:8123"}),
        ("secret", {"origin": "http://127.0.0.1:9"}),
        ("secret", {"origin": "null"}),
    ],
)
def test_only_the_pages_own_requests_are_answered(client, session, token, headers):
    asked = {"answers": [{"record": "af5", "kind": "label", "labels": ["af"]}]}
    assert client.post("/api/answer", params={"token": token}, headers=headers, json=asked).status_code == 403
    assert client.get("/", params={"token": token}, headers=headers).status_code == 403
    assert not session.progress.answers


def test_only_the_runs_records_are_served(client, tmp_path, write_ecg):
    outside = write_ecg(tmp_path / "outside.edf")
    assert "<svg" in call(client, "paper", **PAPER).json()["strips"][0]["svg"]
    for name in ("paper", "show"):
        assert "has no record" in call(client, name, **PAPER | {"record": str(outside)}).json()["error"]
    assert client.get("/run.json?token=secret").status_code == 404


def test_bad_requests_get_a_message(client, session):
    answer = {"record": "holter", "kind": "label", "labels": ["af"]}
    wrong = [
        {"kind": "maybe"},
        {"labels": []},
        {"labels": [3]},
        {"labels": ["  "]},
        {"labels": ["af", "none"]},
        {"labels": ["x" * 100_000]},
        {"start_s": 5},
        {"start_s": 9, "end_s": 5},
        {"start_s": 5, "end_s": 500},
        {"start_s": "a", "end_s": 5},
    ]
    requests = [{"answers": [answer, answer | change]} for change in wrong]
    for change in (*requests, {"answers": [answer], "audit": "af"}, {"answers": []}, {"answers": ["af"]}):
        reply = call(client, "answer", **change)
        assert reply.status_code == 400 and reply.json()["error"], change
    assert client.post("/api/state?token=secret", content="[").status_code == 400
    assert not session.progress.answers


def test_a_watch_strip_runs_on_and_a_long_recording_is_paged(client):
    watch = draw(simulate(duration_s=30, leads=["I"]).recording, View(), is_long=False)
    assert [strip["start_s"] for strip in watch["strips"]] == [0, 10, 20]
    end = call(client, "paper", **PAPER | {"record": "holter", "from_s": 1e6, "speed": 50}).json()
    assert (end["start_s"], end["end_s"]) == (115, 120)


def test_a_file_that_has_changed_is_not_shown_under_its_old_score(client, session):
    records = session.progress.dataset.records
    row_of = session.progress.dataset.row_of
    records[row_of["af0"]] = records[row_of["af0"]]._replace(path=records[row_of["af1"]].path)
    assert "moved or changed" in call(client, "paper", **PAPER).json()["error"]


def test_a_stretch_that_ends_before_it_starts_gets_a_message(client):
    backwards = PAPER | {"record": "holter", "start_s": 50, "end_s": 20, "opinion": True, "queue": "like"}
    for name in ("paper", "show", "next", "why"):
        reply = call(client, name, **backwards)
        assert reply.status_code == 400 and "end after its start" in reply.json()["error"]
