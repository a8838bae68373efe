"""The server's guards. The other files test it through its pages."""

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
    assert client.post("/api/update", headers=headers).status_code == 403


def test_only_indexed_images_are_served(client):
    [first, *_] = client.get("/api/search").json()["results"]["images"]
    assert client.get(f"/api/images/{first['id']}").content.startswith(b"\xff\xd8")
    assert client.get(f"/api/images/{'0' * 32}").status_code == 404
    for path in ("/api/images/000.jpg", "/api/images/..%2F000.jpg", "/%2e%2e/server.py"):
        assert client.get(path).status_code in (404, 422)


def test_uploads_are_limited_and_must_be_images(client, monkeypatch):
    assert (
        "Cannot read"
        in client.post("/api/interviews/refine/uploads", content=b"text").json()["error"]
    )
    monkeypatch.setattr("scenequery.web.guard.MOST_UPLOAD_BYTES", 100)
    assert client.post("/api/interviews/refine/uploads", content=bytes(101)).status_code == 413
    assert (
        client.post("/api/interviews/refine/uploads", content=iter([b"a", b"b"])).status_code == 411
    )


def test_the_systems_file_types_do_not_decide_the_pages(client, monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css", ".html", ".svg"):  # As a Windows registry can have it.
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("app.js")[0] == "text/plain"
    paths = ("/app.js", "/styles/page.css", "/", "/icon.svg")
    served = [client.get(path).headers["content-type"].partition(";")[0] for path in paths]
    assert served == ["text/javascript", "text/css", "text/html", "image/svg+xml"]


def test_an_undo_that_another_tab_has_overtaken_does_nothing(client):
    steps, images = (
        "/api/interviews/check/steps",
        client.get("/api/search").json()["results"]["images"],
    )
    first, second = (
        client.post(steps, params={"q": "sky", "image": image["id"], "said": "yes"}).json()
        for image in images[:2]
    )
    assert client.delete(f"{steps}/{first['last']['id']}?q=sky").json()["said"] == second["said"]
    assert client.delete(f"{steps}/{second['last']['id']}?q=sky").json()["said"] == first["said"]


def test_a_bad_painting_is_refused_and_saves_nothing(client, collection):
    image = client.get("/api/search").json()["results"]["images"][0]["id"]
    path = f"/api/lessons/paintings?concept=x&image={image}"
    statuses = [client.put(path, json={"patches": bad}).status_code for bad in ("1", "2" * 100)]
    assert statuses == [400, 422] and collection.labels.begun_concepts() == []


def test_an_answer_is_kept_while_the_examples_file_is_away(client, collection):
    example, other, *_ = client.get("/api/search").json()["results"]["images"]
    (collection.folder / example["name"]).unlink()
    step = {"like": example["id"], "image": other["id"], "said": "yes"}
    reply = client.post("/api/interviews/refine/steps", params=step).json()
    assert reply["said"] == {other["id"]: True}


def test_an_answered_question_is_not_kept_by_a_page_that_is_behind(client):
    topic, steps = {"q": "sky"}, "/api/interviews/refine/steps"
    shown = client.get("/api/interviews/refine", params=topic).json()
    asked, other = shown["question"]["id"], shown["results"]["images"][-1]["id"]
    for image in (asked, other):
        step = topic | {"asking": asked, "image": image, "said": "no"}
        assert client.post(steps, params=step).json()["question"]["id"] != asked
