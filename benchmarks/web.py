"""The web app's replies, from a real server."""

import itertools
import json
import re
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from PIL import Image

import scenequery
from benchmarks import inputs
from benchmarks.measuring import heading, row, timed

Call = Callable[..., dict]
NEW_WORDS = ("dog", "horse", "bus", "flower", "chair")


def web() -> None:
    heading("The web app")
    for collection in (
        inputs.indexed(inputs.photos(10_000)),
        inputs.indexed(inputs.photos(100_000)),
        inputs.perturbed(1_000_000),
    ):
        for column in collection.catalogue.path.parent.glob("*.column"):
            column.unlink()
        size = f"{len(collection):,} images"
        with _server(collection) as call:
            _searching(call, size)
            _answering(call, size, "check", q="sky 20-40%")
            _answering(call, size, "refine", like=collection.catalogue.digests_of([7])[0].hex())
            if collection.folder.exists():
                _following(call, size, collection)
                _painting(call, size)


def _searching(call: Call, size: str) -> None:
    words, lows = iter(NEW_WORDS), itertools.count(10)
    cost = timed(lambda: call("GET", "search", q=f"{next(words)} >10%"), len(NEW_WORDS))
    row(f"a new word, {size}", "web", cost)
    cost = timed(lambda: call("GET", "search", q=f"sky {next(lows)}-80%"), 21)
    row(f"move a slider, {size}", "web", cost)
    cost = timed(lambda: call("GET", "measure", concepts="sky", by="month"), 3)
    row(f"measure by month, {size}", "web", cost)


def _answering(call: Call, size: str, kind: str, **topic: str) -> None:
    path, said = f"interviews/{kind}", itertools.cycle(("yes", "no"))
    shown = call("GET", path, **topic)

    def answer() -> None:
        image = shown["question"]["id"]
        shown.update(call("POST", f"{path}/steps", image=image, said=next(said), **topic))

    row(f"an answer in {kind.title()}, {size}", "web", timed(answer, 21))
    call("DELETE", path, **topic)


def _following(call: Call, size: str, collection: scenequery.Collection) -> None:
    """From writing a photo until a query finds it, asking as often as the page does."""
    added = [collection.folder / f"new/{number}.jpg" for number in range(3)]
    added[0].parent.mkdir(exist_ok=True)
    paths, query = iter(added), "sky 0-100%"

    def add() -> None:
        before, status = call("GET", "search", q=query), call("GET", "status")
        Image.effect_noise((320, 240), 50).rotate(time.time() % 90).save(next(paths))
        while call("GET", "status")["images"] == status["images"]:
            time.sleep(0.6)
        if call("GET", "search", q=query)["results"]["count"] <= before["results"]["count"]:
            raise RuntimeError("The new photo was not found.")

    try:
        row(f"a new photo is searchable, {size}", "web", timed(add, len(added)))
    finally:
        for path in added:
            path.unlink(missing_ok=True)


def _painting(call: Call, size: str) -> None:
    images = iter(call("GET", "search", q="grass >50%")["results"]["images"])

    def paint() -> None:
        image = next(images)
        body = {"patches": image["patches"][0][1]}
        call("PUT", "lessons/paintings", body, concept="my lawn", image=image["id"])

    row(f"save a painting, get the next, {size}", "web", timed(paint, 9))
    call("DELETE", "lessons", concept="my lawn", everywhere=True)


@contextmanager
def _server(collection: scenequery.Collection) -> Iterator[Call]:
    arguments = [
        "serve",
        collection.folder,
        "--port",
        0,
        "--index",
        collection.index.store.directory,
    ]
    arguments += [] if collection.folder.exists() else ["--no-update"]
    started = [sys.executable, "-m", "scenequery", *map(str, arguments)]
    with subprocess.Popen(started, stderr=subprocess.PIPE, text=True) as process:
        address = re.search(r"http://127\.0\.0\.1:\d+/", process.stderr.readline())[0]

        def call(method: str, path: str, body: dict | None = None, **parameters: object) -> dict:
            url = f"{address}api/{path}?{urllib.parse.urlencode(parameters)}"
            content = body and json.dumps(body).encode()
            headers = {"Content-Type": "application/json"}
            with urllib.request.urlopen(
                urllib.request.Request(url, content, headers, method=method)
            ) as reply:
                return json.load(reply)

        try:
            while call("GET", "status")["indexing"]:
                time.sleep(0.2)
            yield call
        finally:
            process.terminate()
