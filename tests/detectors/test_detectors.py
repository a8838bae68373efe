import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_score, recall_score

from scenequery.detectors import network
from scenequery.detectors.clusters import ClusterDetector, ClusterSettings, fit_clusters
from scenequery.detectors.examples import Examples
from scenequery.detectors.families import Families, tally
from scenequery.detectors.folds import assign_folds, look_alike_groups
from scenequery.retrieval.estimates import directions


def test_gradients_match_finite_differences():
    random = np.random.default_rng(0)
    weights = {k: v.astype(float) for k, v in network._initial_weights(5, 8, 2, random).items()}
    features, known = random.normal(size=(3, 9, 5)), random.random((3, 9, 2))
    present, kept = known * random.random(known.shape), random.integers(0, 2, (3, 1, 8)) * 2.0

    def loss():
        logits = network._forward(weights, features, kept)[-1]
        return (known * np.logaddexp(0, logits) - present * logits).mean()

    for name, slope in network.gradients(weights, features, present, known, kept).items():
        step, before = 1e-7 * random.normal(size=slope.shape), loss()
        weights[name] += step
        assert loss() - before == pytest.approx((slope * step).sum(), rel=1e-3), name


def test_the_network_learns_overlapping_concepts_and_ignores_unknown_labels():
    features = np.random.default_rng(0).normal(size=(64, 16, 4)).astype(np.float32)
    truth = np.stack([features[..., 0] > 0, features[..., 0] > 0.7], axis=2)
    known = np.ones(truth.shape, np.float32)
    known[16:, :, 1] = 0
    examples = Examples(features, np.copy, truth * known, known)
    detector = network.fit_network(
        examples, network.NetworkSettings(hidden=16, feature_dropout=0), 0
    )
    assert ((detector.scores(features)[:, :, 0] > 0.5) == truth).mean(axis=(0, 1)).min() > 0.95


def test_clusters_find_their_number_and_the_purer_one_wins_a_pair():
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, (30, 100))
    colour = np.eye(64)[labels] + random.normal(0, 0.1, (30, 100, 64))
    features = np.concatenate([colour, random.normal(0, 0.02, colour.shape)], axis=2).astype(
        np.float32
    )
    present = np.eye(2, dtype=np.float32)[labels]
    examples = Examples(features, np.copy, present, np.ones_like(present))
    detector = fit_clusters(examples, ClusterSettings(most_clusters=12, iterations=200), 0)
    right = (detector.scores(features).argmax(axis=3) == labels[..., None]).mean(axis=(0, 1))
    accuracy = dict(zip(ClusterDetector.voices, right, strict=True))
    assert accuracy["col64"] == accuracy["col64+tex64"] == 1 and accuracy["tex64"] < 0.6
    assert len(detector.arrays["col64.offsets"]) < 12


@given(st.integers(0, 100))
def test_family_members_have_their_stated_rates_and_none_is_beaten(seed):
    random = np.random.default_rng(seed)
    present = (random.random((8, 100, 1)) < 0.3).astype(np.float32)
    levels = (random.normal(90 + 70 * present, 40)).clip(0, 255).astype(np.uint8)[:, :, None]
    families = Families.from_tally(tally(levels, present, np.ones_like(present)))
    member = seed % 14
    truth, said = present.ravel() > 0, levels.ravel() >= families.level[0, member]
    assert families.p[0, member] == pytest.approx(recall_score(truth, said))
    assert families.q[0, member] == pytest.approx(recall_score(~truth, ~said))
    assert families.precision[0, member] == pytest.approx(precision_score(truth, said))
    assert families.count(0, levels[..., 0].swapaxes(1, 2))[:, member].sum() == said.sum()
    assert (np.diff(families.p[0, 1:]) <= 0).all() and (
        np.diff(families.precision[0, 1:]) >= 0
    ).all()


def test_near_duplicates_share_a_fold():
    random = np.random.default_rng(0)
    frames = np.repeat(random.normal(size=(20, 64)), 5, axis=0) + random.normal(0, 0.1, (100, 64))
    folds = assign_folds(look_alike_groups(directions(frames), largest=20), 5, seed=0)
    assert (np.ptp(folds.reshape(20, 5), axis=1) == 0).all()
    assert np.bincount(folds).tolist() == [20] * 5


def test_one_long_video_is_still_split():
    frames = directions(1 + np.random.default_rng(0).normal(0, 0.01, (50, 64)))
    assert len(set(assign_folds(look_alike_groups(frames, largest=10), 5, seed=0))) == 5
