"""The calibrated method, judged by how often it holds on simulated collections."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

from scenequery import UnreachableMinimumError
from scenequery.pipeline.methods import select_calibrated
from scenequery.retrieval.calibrated.belief import belief_from, revised
from scenequery.retrieval.calibrated.calibration import Calibration, TrackRecord
from scenequery.retrieval.calibrated.drift import CAUSES, Cases, Drift, Risk
from scenequery.retrieval.calibrated.error_model import FITTED
from scenequery.retrieval.calibrated.inquiry import Inquiry
from scenequery.retrieval.calibrated.outlook import NO_REPLIES, look_ahead
from scenequery.retrieval.calibrated.ranking import Replies
from scenequery.retrieval.decisions import diagram_of
from scenequery.retrieval.estimates import FULL, Estimates
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.groups import MOST_GROUPS, look_alikes
from scenequery.retrieval.query import All, Either, Interval, Term

WANTED = Interval(20, 40)


class World(NamedTuple):
    """The arguments of `Calibration.of`."""

    truth: np.ndarray
    summary: np.ndarray
    novelty: np.ndarray
    looks: np.ndarray

    def estimates(self, concept=0):
        return Estimates(
            *self.summary[:, :, concept], self.novelty, self.looks, look_alikes(self.looks)
        )

    def rows(self, rows):
        return World(self.truth[rows], self.summary[:, rows], self.novelty[rows], self.looks[rows])


def world(random, count, lean=0.0, novelty=0.3, noise=(0.06, 0.06), bias=0.0, opposed=False):
    """True coverages of a concept for each `noise`, and a detector's estimates of them."""
    estimate = random.beta(1, 3, (count, len(noise)))
    error = random.normal(bias, noise, estimate.shape)
    if opposed:
        error[:, 1] = -error[:, 0]
    summary = (FULL * np.array([estimate, np.full_like(estimate, 0.03)])).astype(np.uint16)
    looks = (10 * (random.normal(size=(count, 128)) + lean)).astype(np.int8)
    return World(
        (estimate + error).clip(0, 1), summary, np.full(count, 200 * novelty, np.uint8), looks
    )


def record_of(calibration, concept=0):
    return TrackRecord(calibration.concepts([concept]), calibration.peers())


def belief_of(calibration, searched, concept=0):
    return belief_from([record_of(calibration, concept)], [searched.estimates(concept)])


def outcome(belief, truth, goal, replies=NO_REPLIES):
    selection = select_calibrated(Inquiry.within(belief, WANTED), goal, replies=replies)
    relevant = WANTED.holds(truth)
    hits = relevant[selection.rows].sum()
    return selection.forecast, hits / len(selection.rows), hits / relevant.sum()


def trial(seed, goal, labelled=300, searched=400, usual=(0.06, 0.06), **shift):
    random = np.random.default_rng(seed)
    calibration = Calibration.of(*world(random, labelled, noise=usual))
    images = world(random, searched, **{"noise": usual} | shift)
    return outcome(belief_of(calibration, images), images.truth[:, 0], goal)


def share_inside(trials):
    return np.mean(
        [
            [low <= actual <= high for actual, (low, high) in zip(figures, ranges, strict=True)]
            for forecast, *figures in trials
            for ranges in [(forecast.precision_interval, forecast.recall_interval)]
        ]
    )


def width(forecast):
    return np.diff([forecast.precision_interval, forecast.recall_interval]).mean()


@pytest.mark.parametrize(("labelled", "searched"), [(300, 400), (60, 400), (300, 5000)])
def test_ranges_hold_about_nine_times_in_ten(labelled, searched):
    trials = [trial(seed, Goal(), labelled, searched) for seed in range(60)]
    assert share_inside(trials) >= 0.85 and max(width(t[0]) for t in trials) < 0.4


def test_ranges_hold_when_strange_images_are_judged_worse():
    biases = np.random.default_rng(0).normal(0, 0.04, 60)
    worse = [{"searched": 2000, "noise": (0.09, 0.09), "bias": bias} for bias in biases]
    noticed = (trial(n, Goal(), lean=0.5, novelty=0.5, **w) for n, w in enumerate(worse))
    assert share_inside(noticed) >= 0.85
    # The same errors on images that look familiar, to show that the shift is what saves them.
    assert share_inside(trial(n, Goal(), **w) for n, w in enumerate(worse)) < 0.6


def test_ranges_hold_beside_a_hundred_concepts_that_err_otherwise():
    noise = (0.12, *[0.02] * 99)
    assert share_inside(trial(seed, Goal(), usual=noise) for seed in range(60)) >= 0.85


def test_minimums_hold_nine_times_in_ten():
    assert np.mean([trial(seed, Goal(min_recall=0.9))[2] >= 0.9 for seed in range(300)]) >= 0.89
    met = []
    for seed in range(300):
        with suppress(UnreachableMinimumError):
            met.append(trial(seed, Goal(min_precision=0.75))[1] >= 0.75)
    assert np.mean(met) >= 0.89 and len(met) >= 0.75 * 300  # It may refuse a quarter.


def test_ranges_widen_with_fewer_labels_and_with_shift():
    usual = width(trial(0, Goal(), searched=3000)[0])
    assert width(trial(0, Goal(), labelled=30, searched=3000)[0]) > 1.2 * usual
    assert width(trial(0, Goal(), searched=3000, lean=0.5, novelty=0.5)[0]) > 2 * usual
    # Tiles of other scenes: the same mean look, but each far from every training image.
    assert width(trial(0, Goal(), searched=3000, novelty=0.42)[0]) > 1.5 * usual


def test_repeating_the_labelled_images_does_not_narrow_the_ranges():
    random = np.random.default_rng(0)
    labelled, images = world(random, 40), world(random, 500)
    calibrations = (Calibration.of(*labelled.rows(np.arange(40).repeat(n))) for n in (1, 10))
    widths = [
        width(look_ahead(Inquiry.within(belief_of(calibration, images), WANTED)).forecast(100))
        for calibration in calibrations
    ]
    assert widths[1] > 0.95 * widths[0]


@pytest.mark.parametrize(
    ("options", "reason"), [({"labelled": 8}, "has 8"), ({"lean": 2, "novelty": 0.7}, "unlike any")]
)
def test_without_grounds_there_is_a_result_but_no_forecast(options, reason):
    forecast, precision, _ = trial(0, Goal(), **options)
    assert forecast.precision is forecast.recall_interval is None and precision > 0.3
    assert reason in forecast.reason and "calibrate" in forecast.reason
    with pytest.raises(UnreachableMinimumError, match="calibrate"):
        trial(0, Goal(min_recall=0.9), **options)


def test_two_concepts_respect_the_correlation_of_their_errors():
    random = np.random.default_rng(0)
    calibration = Calibration.of(*world(random, 1000, opposed=True))
    images = world(random, 50_000, opposed=True)
    terms = [Term((name,), Interval(30, 100)) for name in "ab"]
    beliefs = {term.quantity: belief_of(calibration, images, n) for n, term in enumerate(terms)}
    borderline = (np.abs(images.summary[0] / FULL - 0.3) < 0.03).all(axis=1)
    actual = (images.truth[borderline] >= 0.3).all(axis=1).mean()
    assert actual < 0.15  # Independent errors would give a quarter.
    both, either = (
        Inquiry(diagram_of(kind(tuple(terms))), 50_000, beliefs).chance for kind in (All, Either)
    )
    assert both[borderline].mean() == pytest.approx(actual, abs=0.07)
    assert either[borderline].mean() == pytest.approx(
        (images.truth[borderline] >= 0.3).any(axis=1).mean(), abs=0.07
    )


def test_coverage_ranges_hold():
    random = np.random.default_rng(0)
    calibration, images = Calibration.of(*world(random, 500)), world(random, 2000)
    low, high = belief_of(calibration, images).coverage_range() / 100
    assert 0.87 <= ((low <= images.truth[:, 0]) & (images.truth[:, 0] <= high)).mean() <= 0.98


def test_a_sum_has_a_forecast_though_no_image_measures_both_its_parts():
    random = np.random.default_rng(0)
    records = [record_of(Calibration.of(*world(random, 300)), concept) for concept in (0, 1)]
    images = world(random, 1000)
    belief = belief_from(records, [images.estimates(0), images.estimates(1)])
    forecast, precision, recall = outcome(belief, images.truth.sum(axis=1), Goal())
    assert (forecast.precision, forecast.recall) == pytest.approx((precision, recall), abs=0.1)


def test_a_better_look_at_the_undecided_images_shows_in_the_forecast():
    random = np.random.default_rng(0)
    images, exact = world(random, 1000), Calibration.of(*world(random, 500, noise=(0.005,)))
    first, truth = belief_of(Calibration.of(*world(random, 500)), images), images.truth[:, 0]
    outlook = look_ahead(Inquiry.within(first, WANTED))
    rows = outlook.ranking.undecided(outlook.choose(Goal()), 300)
    seen = replace(images.estimates().subset(rows), coverage=(truth[rows] * FULL).astype("u2"))
    before = outcome(first, truth, Goal())
    forecast, precision, recall = outcome(
        revised(first, rows, record_of(exact), seen), truth, Goal()
    )
    assert precision + recall > sum(before[1:]) + 0.2
    assert (forecast.precision, forecast.recall) == pytest.approx((precision, recall), abs=0.08)


def test_a_pool_keeps_what_was_detected_most_and_is_blind_to_the_truth():
    labelled = world(np.random.default_rng(0), 200, noise=(0.06,) * 50)
    pool = Calibration.of(*labelled).pooled()
    other = Calibration.of(*labelled._replace(truth=1 - labelled.truth)).pooled()
    assert pool.truth.shape == (8, 200) and np.array_equal(pool.coverage, other.coverage)
    assert np.array_equal(pool.coverage.max(axis=0), labelled.summary[0].max(axis=1))
    assert np.std(pool.truth - pool.coverage / FULL) == pytest.approx(0.06, abs=0.01)


def biased_trial(seed, slips):
    """A collection on which the detector is off by a bias of its own, before and after answers."""
    random = np.random.default_rng(seed)
    calibration = Calibration.of(*world(random, 300))
    images = world(random, 1000, lean=0.5, novelty=0.5, bias=random.normal(0, 0.05))
    belief, truth = belief_of(calibration, images), images.truth[:, 0]
    rows = look_ahead(Inquiry.within(belief, WANTED)).questions(40)
    said = WANTED.holds(truth[rows]) ^ (random.random(40) < slips)
    return outcome(belief, truth, Goal()), outcome(belief, truth, Goal(), Replies(rows, said))


@pytest.mark.parametrize("slips", [0, 0.1])
def test_forty_answers_narrow_the_ranges_which_still_hold(slips):
    before, after = zip(*(biased_trial(seed, slips) for seed in range(60)), strict=True)
    widths = [np.mean([width(forecast) for forecast, *_ in trials]) for trials in (before, after)]
    assert widths[1] < 0.7 * widths[0] and share_inside(after) >= 0.85


def test_strangers_in_a_familiar_collection_are_trusted_less():
    random = np.random.default_rng(0)
    calibration, familiar = Calibration.of(*world(random, 300)), world(random, 900)
    strangers = world(random, 100, lean=2, novelty=0.7)
    parts = zip(familiar, strangers, (0, 1, 0, 0), strict=True)
    mixed = World(*(np.concatenate([first, second], axis) for first, second, axis in parts))
    chance = look_ahead(
        Inquiry.within(belief_of(calibration, mixed), Interval(10, 100))
    ).ranking.probability
    clear = mixed.summary[0, :, 0] > 0.3 * FULL
    assert chance[:900][clear[:900]].min() > 0.9 > chance[900:][clear[900:]].max()


def test_a_rare_word_is_not_expected_in_every_image_that_does_not_show_it():
    random = np.random.default_rng(0)

    def rare(count, detected, missed):
        images = world(random, count)
        images.summary[:, detected:], images.truth[detected + missed :] = 0, 0
        return images

    calibration = Calibration.of(*rare(1000, 100, 20))
    matches = [
        look_ahead(
            Inquiry.within(belief_of(calibration, rare(count, 50, 0)), Interval(5, 100))
        ).ranking.matches
        for count in (500, 100_000)
    ]
    assert matches[1] < 2 * matches[0]


@settings(max_examples=20)
@given(st.integers(0, 999))
def test_drift_leaves_each_chance_as_it_was_on_average(seed):
    random = np.random.default_rng(seed)
    chance = random.random(50)
    cases = Cases.of(chance, random.uniform(-1, 1, 50), random.integers(MOST_GROUPS, size=50))
    drift = Drift.expected(FITTED.shared, Risk(10, 0.5, *random.uniform(0, 1, (2, MOST_GROUPS))))
    np.testing.assert_allclose(drift.chances(cases), chance, atol=0.001)
    drawn = ndtr(drift.scores(cases, random.standard_normal((CAUSES, 10_000))))
    np.testing.assert_allclose(drawn.mean(axis=1), chance, atol=0.02)
