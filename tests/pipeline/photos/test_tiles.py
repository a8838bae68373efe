"""Large images, tile by tile."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import CLASSES, scene

import scenequery
from scenequery.pipeline.config import TrainConfig
from scenequery.pipeline.datasets.dataset import read_datasets
from scenequery.pipeline.photos.decoding import read_picture
from scenequery.pipeline.photos.formats import windows
from scenequery.pipeline.photos.geography import Placement
from scenequery.pipeline.photos.tiles import Box, split_tile, tiles_of
from scenequery.pipeline.search.measuring import _scenes

TILE = 140
"""It cuts a mosaic of 3 by 2 made-up scenes into those scenes."""


def mosaic(seed):
    random = np.random.default_rng(seed)
    scenes = [[scene(random) for _ in range(3)] for _ in range(2)]
    return [np.vstack([np.hstack([own[part] for own in row]) for row in scenes]) for part in (0, 1)]


@pytest.fixture(scope="module")
def mosaics(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mosaics")
    for part, name in enumerate(("images", "masks")):
        (folder / name).mkdir()
        for seed in range(5):
            Image.fromarray(mosaic(seed)[part]).save(folder / name / f"{seed}.png")
    (folder / "classes.txt").write_text("\n".join(CLASSES))
    return folder


def write_geotiff(path, pixels, **profile):
    rasterio = pytest.importorskip("rasterio")
    where = {"crs": "EPSG:32617", "transform": rasterio.Affine(0.5, 0, 404000, 0, -0.5, 3285000)}
    height, width, bands = pixels.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, bands, dtype=pixels.dtype, **where, **profile
    ) as file:
        file.write(np.moveaxis(pixels, 2, 0))
    return rasterio


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(100, 1000))
def test_tiles_cover_an_image_once_and_sort_row_by_row(width, height, tile):
    names = tiles_of("a#1.png", (width, height), tile)
    boxes = [split_tile(name)[1] or (0, 0, width, height) for name in names]
    assert names == sorted(names) and {split_tile(name)[0] for name in names} == {"a#1.png"}
    assert (
        sum(w * h for *_, w, h in boxes) == width * height and np.ptp(boxes, axis=0)[2:].max() <= 1
    )
    assert np.add(boxes[-1][:2], boxes[-1][2:]).tolist() == [width, height]


def test_each_tile_has_its_own_part_of_the_mask(mosaics):
    dataset, mask = read_datasets(mosaics, tile=TILE), mosaic(0)[1]
    assert len(dataset.images) == 30
    for image, present in zip(dataset.images[:6], dataset.present, strict=False):
        x, y, width, height = split_tile(image)[1]
        sky = (mask[y : y + height, x : x + width] == 0).reshape(10, 12, 10, 16).mean(axis=(1, 3))
        np.testing.assert_allclose(present[:, 0], sky.ravel(), atol=1e-5)


def test_a_model_remembers_its_tiles_and_results_have_boxes(mosaics, tmp_path, cli):
    config = TrainConfig(preset="classic", folds=2, epochs=1)
    scenequery.train(mosaics, model := tmp_path / "model", config=config, tile=TILE)
    (folder := tmp_path / "new").mkdir()
    Image.fromarray(mosaic(9)[0]).save(folder / "a.jpg", quality=95)
    search = "search", folder, "sky 0-100%", "--model", model
    results = json.loads(cli(*search, "--json", "--html", tmp_path / "a.html").stdout)["results"]
    assert len(results) == (tmp_path / "a.html").read_text().count("data:image") == 6
    for x, y, width, height in (box := [result["box"] for result in results]):
        sky = 100 * (mosaic(9)[1][y : y + height, x : x + width] == 0).mean()
        assert results[box.index([x, y, width, height])]["coverage"]["sky"] == pytest.approx(
            sky, abs=8
        )
    assert cli(*search).stdout == f"{folder / 'a.jpg'}\n"
    assert len(scenequery.search(folder, "sky 0-100%", model=model, tile=0)) == 1
    assert len(scenequery.search(folder, "sky 0-100%", model=model, update=False)) == 6
    [row] = scenequery.measure(folder, "sky", by="image", model=model).rows
    assert (row.group, row.images) == ("a.jpg", 6)


def test_windows_give_what_the_whole_file_gives(tmp_path, monkeypatch):
    pixels = mosaic(1)[0].astype(np.uint16) * 16 + 1
    pixels[:, :80] = 0
    write_geotiff(
        path := tmp_path / "a.tif", np.dstack([pixels, pixels[..., 0]]), nodata=0, tiled=True
    )
    tile = tiles_of(str(path), (480, 240), TILE)[0]
    whole = read_picture(tile, 160)
    monkeypatch.setattr(windows, "WINDOWS_FROM_MEGAPIXELS", 0)
    windows._scene.cache_clear()
    window = read_picture(tile, 160, max_megapixels=0.01)
    assert np.array_equal(window.pixels, whole.pixels) and window.blank.mean() == pytest.approx(
        0.5, abs=0.01
    )


def test_tiles_and_maps_land_where_rasterio_puts_them(tmp_path, model):
    (folder := tmp_path / "scenes").mkdir()
    rasterio = write_geotiff(folder / "a.tif", mosaic(2)[0])
    from rasterio.warp import transform_bounds

    collection = scenequery.Collection(folder, model, tile=TILE)
    scenequery.export(collection, tmp_path / "a.geojson", update=True)
    with rasterio.open(folder / "a.tif") as source:
        for feature in json.loads((tmp_path / "a.geojson").read_text())["features"]:
            window = rasterio.windows.Window(
                *map(feature["properties"].get, ("x", "y", "width", "height"))
            )
            ring = np.array(feature["geometry"]["coordinates"][0])
            expected = transform_bounds(source.crs, "EPSG:4326", *source.window_bounds(window))
            np.testing.assert_allclose(
                [*ring.min(axis=0), *ring.max(axis=0)], expected, atol=1e-8, rtol=0
            )
        [path] = scenequery.export_maps(collection, tmp_path / "maps", "sky, grass")
        with rasterio.open(path) as written:
            assert (written.bounds, written.crs, written.descriptions) == (
                source.bounds,
                source.crs,
                ("sky", "grass"),
            )
            sky = (mosaic(2)[1] == 0).reshape(20, 12, 30, 16).mean(axis=(1, 3))
            assert np.abs(written.read(1) / 100 - sky).mean() < 0.05
    east, north = ring[:4].mean(axis=0)
    [match] = scenequery.search(collection, f"near {north:.6f},{east:.6f} within 10 m")
    assert match.box == (320, 120, 160, 120)


def test_a_maps_gaps_are_nodata_and_its_tiles_are_one_scene(tmp_path, model):
    (folder := tmp_path / "scenes").mkdir()
    pixels = mosaic(2)[0].clip(min=1)
    pixels[:, :80] = 0
    rasterio = write_geotiff(folder / "a.tif", pixels, nodata=0)
    Image.fromarray(pixels[:120, 160:320]).save(folder / "b.png")
    Image.fromarray(pixels[:120]).save(folder / "c.png")
    (collection := scenequery.Collection(folder, model, tile=TILE)).update()
    assert _scenes(collection.catalogue).tolist() == [1] * 6 + [2] + [3] * 3
    path, *_ = scenequery.export_maps(collection, tmp_path / "maps", "sky, blank")
    with rasterio.open(path) as written:
        sky, blank = written.read(masked=True)
    assert sky.mask[:, :4].all() and not sky.mask[:, 5:].any() and (blank[:, :4] == 100).all()


def test_an_outline_crosses_the_date_line_the_short_way():
    rasterio = pytest.importorskip("rasterio")
    transform = rasterio.Affine(1, 0, 833_900, 0, -1, 1000)
    placement = Placement(rasterio.CRS.from_epsg(32660), transform, Box(0, 0, 400, 400))
    east = np.array(placement.outline(None))[:, 0]
    assert 179.99 < east.min() < 180 < east.max() < 180.01


def test_a_scene_gains_its_position_when_the_extra_is_installed(tmp_path, model, monkeypatch):
    write_geotiff(tmp_path / "scene.tif", mosaic(0)[0])
    collection = scenequery.Collection(tmp_path, model)
    with monkeypatch.context() as without:
        for module in ("index.facts", "photos.geography"):
            without.setattr(f"scenequery.pipeline.{module}.find_spec", lambda name: None)
        collection.update()
    assert np.isnan(collection.catalogue.facts.latitude).all()
    assert collection.update().indexed == 0
    assert np.isfinite(collection.catalogue.facts.latitude).all()
