import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from scenequery import Model
from scenequery.detectors.correction import corrected, correction_inputs, fit_correction
from scenequery.detectors.word_head import SEGMENTS, averaging, lineage_of, segment


@pytest.fixture(scope="module")
def head():
    return Model.load("fast").detector


@pytest.fixture(scope="module")
def codes(head):
    random = np.random.default_rng(0)
    features = random.normal(size=(4, 100, 208)).astype(np.float32)
    return head.encode(features, random.integers(-20, 20, (4, 128), np.int8))


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(1, SEGMENTS))
def test_segments_lose_nothing_of_an_image_with_few_kinds_of_patch(seed, kinds):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(kinds, 8)).astype(np.float32)[
        random.integers(kinds, size=(1, 100))
    ]
    segments = segment(vectors)
    centres = averaging(segments) @ vectors
    np.testing.assert_allclose(centres[0, segments[0]], vectors[0], atol=1e-4)


def test_a_map_is_the_least_of_a_words_own_and_its_general_words(head, codes):
    centres, scale, rows = head.unpack(codes, 100)
    own = expit(centres * scale[:, None] @ head.arrays["directions"].T + head.arrays["offsets"])
    words = list(range(0, len(head.arrays["offsets"]), 37))
    expected = [own[:, head.arrays["lineage"][word]].min(axis=1)[rows] for word in words]
    np.testing.assert_allclose(
        head.decode(codes, words, 100) / 255, np.swapaxes(expected, 0, 1), atol=0.003
    )


def test_dropping_words_keeps_the_kinship_of_the_rest(head):
    within = np.tril(np.ones((3, 3), bool))  # Animal, dog, poodle.
    three = type(head)(head.with_words([0, 1, 2]).arrays | {"lineage": lineage_of(within)})
    assert three.with_words([2, 0]).arrays["lineage"].tolist() == [[0, 1], [1, 1]]
    assert three.outermost([1, 2]) == [1]


@pytest.mark.parametrize("systematic", [True, False])
def test_a_correction_is_learned_only_if_it_carries_over(systematic):
    random = np.random.default_rng(0)
    features = random.normal(size=(16, 100, 20))
    chance = expit(3 * features[..., 0])
    truth = (random.random(chance.shape) < chance) & ~(systematic & (features[..., 1] > 0.5))
    inputs = correction_inputs(features, np.rint(255 * chance))
    weights, _ = fit_correction(inputs[:8], truth[:8].astype(np.float32), inputs[8:])
    errors = [
        np.square(guess - truth[8:]).mean()
        for guess in (corrected(inputs[8:], weights), chance[8:])
    ]
    assert errors[0] < 0.75 * errors[1] if systematic else not weights.any()
