"""Damage to what is stored is noticed, and mended where it can be."""

import sqlite3
from contextlib import closing

import pytest

import scenequery
from scenequery import SceneQueryError


def results(folder, model, **options):
    return list(scenequery.search(folder, "sky 10-60%", model=model, **options))


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


@pytest.mark.parametrize("pattern", ["*.catalogue", "*.column"])
@pytest.mark.parametrize("update", [True, False])
def test_a_damaged_cache_file_is_made_again(photos, model, home, pattern, update):
    before = results(photos, model)
    [path] = home.glob(f"index/columns/*/{pattern}")
    whole = path.read_bytes()
    zeroed = [whole[:at] + bytes(120) + whole[at + 120 :] for at in range(0, len(whole), 360)]
    for content in (b"", whole[:200], *zeroed):
        path.unlink()
        path.write_bytes(content)
        assert results(photos, model, update=update) == before != []


def test_damaged_codes_are_made_again_from_the_features(photos, model, home, decoded):
    before = results(photos, model)
    execute(home / "index/index.sqlite3", "UPDATE codes SET code = zeroblob(length(code))")
    next(home.glob("index/columns/*/*.column")).unlink()
    decoded.clear()
    assert results(photos, model) == before and decoded == []


def test_damaged_features_are_named_and_indexed_again(photos, model, home):
    before, path = results(photos, model), home / "index/index.sqlite3"
    execute(path, "UPDATE features SET patches = zeroblob(length(patches)) WHERE rowid < 3")
    execute(path, "DELETE FROM codes")
    next(home.glob("index/columns/*/*.column")).unlink()
    with pytest.raises(SceneQueryError, match="2 images were damaged"):
        results(photos, model)
    assert scenequery.index(photos, model=model).indexed == 2
    assert results(photos, model) == before


def test_the_remedy_for_a_damaged_index_names_one_file_and_no_folder(photos, model):
    (photos / "index.sqlite3").write_bytes(b"junk" * 999)
    with pytest.raises(SceneQueryError, match=r"index\.sqlite3 is damaged.*Delete that one file"):
        results(photos, model, index=photos)
    (photos / "index.sqlite3").unlink()
    assert results(photos, model, index=photos)


def test_a_newer_index_is_left_alone(photos, model, home):
    results(photos, model)
    execute(home / "index/index.sqlite3", "PRAGMA user_version = 99")
    with pytest.raises(SceneQueryError, match="newer version"):
        results(photos, model)


def test_an_empty_label_file_gets_a_message(photos, model, home):
    (home / "labels.sqlite3").touch()
    with pytest.raises(SceneQueryError, match=r"empty.*backup"):
        results(photos, model)
