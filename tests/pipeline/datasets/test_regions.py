"""Runs of pixels, against the same work on bitmaps."""

from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask
from skimage.measure import points_in_poly

from scenequery.features.grid import pool
from scenequery.pipeline.datasets.regions import (
    by_value,
    from_code,
    from_mask,
    from_polygons,
    union,
)


@st.composite
def bitmaps(draw):
    """Two of one shape, with runs from a pixel to many columns long."""
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    height, width = draw(st.integers(1, 300)), draw(st.integers(1, 300))
    flips = random.random((2, width * height)) < draw(st.sampled_from([0, 1e-4, 0.01, 0.5]))
    flips[:, 0] = draw(st.booleans())
    return (flips.cumsum(axis=1) % 2 == 1).reshape(2, width, height).transpose(0, 2, 1)


def assert_same(region, bitmap, grid=10):
    assert region.share == bitmap.mean()
    np.testing.assert_allclose(region.pooled(grid), pool(bitmap.astype("f4"), grid), atol=1e-5)


@given(bitmaps(), st.integers(2, 32))
def test_pooling_union_and_difference(pair, grid):
    first, second = map(from_mask, pair)
    assert_same(first, pair[0], grid)
    assert_same(first.complement(), ~pair[0], grid)
    assert_same(union([first, second]), pair[0] | pair[1], grid)
    assert_same(first.without(second), pair[0] & ~pair[1], grid)


@given(bitmaps())
def test_cocos_compressed_code(pair):
    code = coco_mask.encode(np.asfortranarray(pair[0]))["counts"].decode()
    height, width = pair[0].shape
    region = from_code(code, (width, height), Path())
    assert_same(region, pair[0])
    assert_same(region.resized((2 * width, height)), pair[0])


@given(bitmaps())
def test_a_map_splits_into_its_values(pair):
    pixels = pair[0] + 2 * pair[1]
    regions = dict(by_value(pixels))
    assert list(regions) == np.unique(pixels).tolist()
    for value, region in regions.items():
        assert_same(region, pixels == value)


@given(st.integers(0, 1000), st.lists(st.integers(0, 9), max_size=4))
def test_a_polygon_holds_the_pixels_whose_centres_are_inside(seed, sizes):
    random, canvas = np.random.default_rng(seed), (40, 30)
    polygons = [random.uniform(-0.3, 1.3, (size, 2)) for size in sizes]
    centres = (np.argwhere(np.ones(canvas)) + 0.5) / canvas
    for polygon, region in zip(polygons, from_polygons(polygons, Path(), canvas), strict=True):
        inside = points_in_poly(centres, polygon) if len(polygon) > 2 else np.zeros(len(centres))
        assert_same(region, inside.reshape(canvas).T)
