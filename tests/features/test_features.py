import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import scene

from scenequery.features import texture
from scenequery.features.colour import colour_histograms
from scenequery.features.extractor import Extractor
from scenequery.features.grid import pool
from scenequery.features.packing import pack_patches, unpack_patches
from scenequery.features.signature import has_copy, signature
from scenequery.pipeline.photos.decoding import read_square

seeds = st.integers(0, 1000)


def autoregressive_texture(weights, deviation, side=320):
    """A field whose mean at each pixel, given the rest, is the weighted sum of its neighbours."""
    rows, columns = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(side)] * 2, indexing="ij")
    terms = zip(weights, texture.NEIGHBOURS, strict=True)
    response = 1 - sum(
        2 * w * np.cos(rows * down + columns * across) for w, (down, across) in terms
    )
    noise = np.fft.fft2(np.random.default_rng(0).normal(0, deviation, (side, side)))
    return (128 + np.fft.ifft2(noise / np.sqrt(response)).real).astype(np.float32)


def as_photo(grey):
    return np.dstack([grey.round().clip(0, 255).astype(np.uint8)] * 3)


def test_the_fit_recovers_each_synthetic_texture_of_a_batch():
    weights, deviations = [(0.3, 0.1, 0.05, -0.05), (-0.1, 0.25, 0, 0.1)], [12, 20]
    photos = list(map(as_photo, map(autoregressive_texture, weights, deviations)))
    finest = texture.mrsar_features(photos)[:, :, 0].mean(axis=(2, 3))
    np.testing.assert_allclose(finest[:, :4], weights, atol=0.01)
    np.testing.assert_allclose(np.exp(finest[:, 4]), deviations, rtol=0.03)


@pytest.mark.parametrize("level", range(3))
def test_each_window_is_a_least_squares_fit(level):
    photo = as_photo(autoregressive_texture((0.2, 0.2, 0, 0), 30, side=160))
    side, site, reach = 160 >> level, np.array([13, 25]), texture.WINDOWS[level] // 2
    grey = photo[..., 0].reshape(side, 2**level, side, 2**level).mean(axis=(1, 3))
    (top, left), (bottom, right) = np.array([site - reach, site + reach + 1]) * side // 40
    rows, columns = np.mgrid[top:bottom, left:right].reshape(2, -1)
    pairs = [
        grey[rows + a, columns + b] + grey[rows - a, columns - b] for a, b in texture.NEIGHBOURS
    ]
    terms = np.transpose([*pairs, np.ones(len(rows))])
    expected = np.linalg.lstsq(terms, grey[rows, columns])[0]
    fit = texture.mrsar_features([photo])[0, :4, level, *site]
    np.testing.assert_allclose(fit, expected[:4], atol=1e-3)


def test_learned_edges_split_each_axis_into_quarters():
    axes = np.random.default_rng(0).normal(size=(1, 3, 40, 40)) * [[[[1]], [[5]], [[0.1]]]]
    histogram = texture.texture_histograms(axes[0], texture.learn_bin_edges(axes), 1).reshape(
        4, 4, 4
    )
    for others in ((1, 2), (0, 2), (0, 1)):
        np.testing.assert_allclose(histogram.sum(axis=others), 0.25, atol=0.002)


def test_colour_histograms_match_numpy():
    pixels = np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8)
    expected = np.histogramdd(pixels[32:48, 112:128].reshape(-1, 3), 4, [(0, 256)] * 3)[0]
    np.testing.assert_allclose(colour_histograms(pixels, 10)[27], expected.ravel() / 256)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(2, 12), seeds)
def test_pooling_keeps_the_mean(height, width, grid, seed):
    values = np.random.default_rng(seed).random((height, width), np.float32)
    assert pool(values, grid).mean() == pytest.approx(values.mean(), abs=1e-5)


@given(st.integers(2, 12), st.integers(1, 20), seeds)
def test_packing_errs_by_at_most_half_a_step(grid, pairs, seed):
    patches = (
        np.random.default_rng(seed).normal(size=(3, grid * grid, 2 * pairs)).astype(np.float32)
    )
    error = np.abs(unpack_patches(pack_patches(patches), grid) - patches)
    assert (error <= np.ptp(patches, axis=1, keepdims=True) / 30 + 0.01).all()


@pytest.mark.parametrize("kind", ["classic", "histograms"])
@pytest.mark.parametrize("grid", [4, 10, 32])
def test_a_flat_image_has_finite_features(kind, grid):
    packed, _ = Extractor(kind, grid).describe([np.full((160, 160, 3), 255, np.uint8)])
    features = unpack_patches(packed, grid)
    assert features.shape[1] == grid * grid and np.isfinite(features).all()


def test_a_rescaled_and_resaved_copy_is_recognised():
    def signed(picture, size, quality):
        Image.fromarray(picture).resize(size).save(file := io.BytesIO(), "JPEG", quality=quality)
        return signature(read_square(file, 160))

    random = np.random.default_rng(0)
    pictures = [scene(random)[0] for _ in range(20)]
    originals = np.array([signed(picture, (160, 120), 95) for picture in pictures[:10]])
    copies = np.array([signed(picture, (400, 300), 60) for picture in pictures])
    assert has_copy(copies, originals).tolist() == [True] * 10 + [False] * 10
