"""The server's guards. The pages are tested in test_browser.py."""

import mimetypes

import pytest
from starlette.testclient import TestClient

from scenequery.web.server import create_app


@pytest.fixture
def client(collection):
    return TestClient(create_app(collection), base_url="http://localhost:8765")


def test_the_page_may_load_nothing_from_elsewhere(client):
    assert "default-src 'self'" in client.get("/").headers["content-security-policy"]


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "photos.example"},
        {"host": "localhost.example:8765"},
        {"origin": "http://localhost:9999"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_other_sites_are_refused(client, headers):
    assert client.get("/api/status", headers=headers).status_code == 403
    assert client.post("/api/loops?where=sky", headers=headers).status_code == 403


def test_only_indexed_images_are_served(client):
    [first, *_] = client.get("/api/search").json()["results"]
    assert client.get(f"/api/images/{first['id']}").content.startswith(b"\xff\xd8")
    assert client.get(f"/api/images/{'0' * 32}").status_code == 404
    for path in ("/api/images/000.jpg", "/api/images/..%2F000.jpg", "/%2e%2e/server.py"):
        assert client.get(path).status_code in (404, 422)


def test_uploads_are_limited_and_must_be_images(client, monkeypatch):
    assert "Cannot read" in client.post("/api/loops", content=b"text").json()["error"]
    monkeypatch.setattr("scenequery.web.guard.MOST_UPLOAD_BYTES", 100)
    assert client.post("/api/loops", content=bytes(101)).status_code == 413
    assert client.post("/api/loops", content=iter([b"a", b"b"])).status_code == 411


def test_the_systems_file_types_do_not_decide_the_pages(client, monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css", ".html", ".svg"):  # As a Windows registry can have it.
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("app.js")[0] == "text/plain"
    paths = ("/app.js", "/style.css", "/", "/icon.svg")
    served = [client.get(path).headers["content-type"].partition(";")[0] for path in paths]
    assert served == ["text/javascript", "text/css", "text/html", "image/svg+xml"]


def test_undo_steps_back_through_the_labels(client):
    start = client.post("/api/loops?where=sky").json()
    loop, image = f"/api/loops/{start.pop('loop')}", start["results"][5]["id"]
    liked, disliked = (
        client.put(f"{loop}/labels/{image}", json={"relevant": verdict}).json()
        for verdict in (True, False)
    )
    assert (liked["labels"], disliked["labels"]) == ({image: True}, {image: False})
    assert [client.post(f"{loop}/undo").json() for _ in range(3)] == [liked, start, start]


def test_a_loop_ignores_no_argument(client):
    image = client.get("/api/search").json()["results"][0]["id"]
    assert "`top`" in client.post(f"/api/loops?image={image}&top=5").json()["error"]
    assert "both" in client.post(f"/api/loops?image={image}", content=b"x").json()["error"]


def test_a_bad_painting_is_refused_and_saves_nothing(client, collection):
    image = client.get("/api/search").json()["results"][0]["id"]
    assert client.put(f"/api/lesson/{image}?concept=x", json={"patches": [True]}).status_code == 400
    assert collection.labels.concepts() == []
