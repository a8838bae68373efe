"""What released versions stored opens whole."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import scenequery
from scenequery import Collection, SceneQueryError
from scenequery.features.extractor import Extractor
from scenequery.pipeline.database import Database, Schema
from scenequery.pipeline.photos.listing import content_digest
from scenequery.pipeline.teaching.paintings import LabelStore

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FIXTURES / "format-1", tmp_path / "stored")


def opened(stored):
    parts = "photos", "model.safetensors", "index", "labels"
    return Collection(*(stored / part for part in parts))


def test_format_1_opens(stored, decoded):
    collection = opened(stored)
    report = collection.update()
    assert (report.indexed, report.reused, decoded) == (0, 4, [])
    expected = np.loadtxt(stored / "sky.txt")
    answer = scenequery.search(collection, "sky 0-100%")
    np.testing.assert_allclose([match.coverage["sky"] for match in answer], expected)
    assert collection.teach("flowers").status.painted == 2
    assert collection.taught_concepts == ["flowers"]
    fresh = scenequery.search(stored / "photos", "sky 0-100%", model=stored / "model.safetensors")
    np.testing.assert_allclose([match.coverage["sky"] for match in fresh], expected, atol=1)


def test_only_what_format_1_misread_is_indexed_again(stored, decoded):
    # As if the old decoder had read this half-transparent picture as one of the photos.
    pixels = np.array(Image.open(stored / "photos/000.jpg").convert("RGBA"))
    pixels[:, 80:, 3] = 0
    Image.fromarray(pixels).save(cut_out := stored / "photos/cut-out.png")
    copy = "INSERT INTO features SELECT layer, ?, embedding, patches FROM features LIMIT 1"
    with closing(sqlite3.connect(stored / "index/index.sqlite3")) as connection, connection:
        connection.execute(copy, (content_digest(cut_out),))
    (stale := stored / f"index/views/{'0' * 16}-{'a' * 16}/1.view").parent.mkdir(parents=True)
    stale.touch()
    collection = opened(stored)
    collection.update()
    assert decoded == ["cut-out.png"] and not stale.exists()
    [match] = scenequery.search(collection, "blank >10%")
    assert match.coverage["blank"] == pytest.approx(50, abs=1)


def test_paintings_that_format_1_left_in_its_log_are_taken_in(stored, tmp_path):
    (left := tmp_path / "left").mkdir()
    with closing(sqlite3.connect(stored / "labels/labels.sqlite3")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        with connection:
            connection.execute("UPDATE paintings SET concept = 'roses'")
        for name in ("labels.sqlite3", "labels.sqlite3-wal"):
            shutil.copy(stored / "labels" / name, left)
    assert LabelStore(left).concepts() == ["roses"]
    (backup := tmp_path / "backup").mkdir()
    shutil.copy(left / "labels.sqlite3", backup)
    assert len(LabelStore(backup).paintings("roses")) == 2


def test_the_layers_keep_their_released_names():
    assert [Extractor(kind).key for kind in ("mobilenet", "dinov2", "classic")] == [
        "cd685f7fb2577671",
        "836b292c5babd09c",
        "75d85d56e8cf893e",
    ]


def test_migrations_run_in_order_and_a_failed_one_changes_nothing(tmp_path):
    path, scripts = tmp_path / "file", ("CREATE TABLE t (n); INSERT INTO t VALUES (1)",)

    def value(*later):
        with Database(path, Schema(scripts + later, "Mend it.")).reading() as connection:
            return connection.execute("SELECT n FROM t").fetchone()[0]

    assert value() == 1
    with pytest.raises(SceneQueryError):
        value("UPDATE t SET n = 0; DROP TABLE missing")
    steps = "UPDATE t SET n = n + 1", "UPDATE t SET n = n * 10"
    assert (value(), value(*steps), value(*steps)) == (1, 20, 20)
    with pytest.raises(SceneQueryError, match="newer version"):
        value()
