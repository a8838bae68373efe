"""The calibrated method, judged by how often it holds on simulated collections."""

import numpy as np
import pytest

from scenequery import UnreachableMinimumError
from scenequery.pipeline.methods import select_calibrated
from scenequery.retrieval.calibrated.belief import Belief
from scenequery.retrieval.calibrated.calibration import Calibration
from scenequery.retrieval.calibrated.forecast import Outlook
from scenequery.retrieval.estimates import FULL, Estimates
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.query import Interval

WANTED = Interval(20, 40)


def world(random, count, lean=0.0, novelty=0.3, opposed=False):
    """True coverages of two concepts, and a noisy detector's estimates of them."""
    estimate = random.beta(1, 3, (2, count))
    error = random.normal(0, 0.06, (2, count))
    if opposed:
        error[1] = -error[0]
    looks = random.normal(size=(count, 128)) + lean
    estimates = Estimates(
        (estimate * FULL).astype(np.uint16),
        np.full((2, count), 0.03 * FULL, np.uint16),
        np.full(count, 200 * novelty, np.uint8),
        (10 * looks).astype(np.int8),
    )
    return (estimate + error).clip(0, 1).T, estimates


def trial(seed, goal, labelled=300, searched=400, **shift):
    random = np.random.default_rng(seed)
    calibration = Calibration.of(*world(random, labelled))
    truth, images = world(random, searched, **shift)
    selection = select_calibrated([(Belief(calibration, [0], images), WANTED)], goal)
    relevant = WANTED.holds(truth[:, 0])
    hits = relevant[selection.rows].sum()
    return selection.forecast, hits / len(selection.rows), hits / relevant.sum()


def width(forecast):
    return np.diff([forecast.precision_interval, forecast.recall_interval]).mean()


@pytest.mark.parametrize(("labelled", "searched"), [(300, 400), (60, 400), (300, 5000)])
def test_ranges_hold_about_nine_times_in_ten(labelled, searched):
    inside = []
    for forecast, *actual in (trial(seed, Goal(), labelled, searched) for seed in range(60)):
        ranges = forecast.precision_interval, forecast.recall_interval
        inside += [low <= value <= high for value, (low, high) in zip(actual, ranges, strict=True)]
        assert width(forecast) < 0.4
    assert np.mean(inside) >= 0.85


def test_minimums_hold_nine_times_in_ten():
    assert np.mean([trial(seed, Goal(min_recall=0.9))[2] >= 0.9 for seed in range(300)]) >= 0.89
    assert (
        np.mean([trial(seed, Goal(min_precision=0.75))[1] >= 0.75 for seed in range(300)]) >= 0.89
    )


def test_ranges_widen_with_fewer_labels_and_with_shift():
    usual = width(trial(0, Goal(), searched=3000)[0])
    assert width(trial(0, Goal(), labelled=30, searched=3000)[0]) > 1.2 * usual
    assert width(trial(0, Goal(), searched=3000, lean=0.5, novelty=0.5)[0]) > 2 * usual
    # Tiles of other scenes: the same mean look, but each far from every training image.
    assert width(trial(0, Goal(), searched=3000, novelty=0.42)[0]) > 1.5 * usual


def test_repeating_the_labelled_images_does_not_narrow_the_ranges():
    random = np.random.default_rng(0)
    (truth, labelled), (_, images) = world(random, 40), world(random, 500)
    rows = np.arange(40).repeat(10)
    once, repeated = (
        Calibration.of(truth, labelled),
        Calibration.of(truth[rows], labelled.subset(rows)),
    )
    widths = [
        width(Outlook([(Belief(c, [0], images), WANTED)]).forecast(100)) for c in (once, repeated)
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
    truth, images = world(random, 50_000, opposed=True)
    conditions = [(Belief(calibration, [column], images), Interval(30, 100)) for column in (0, 1)]
    borderline = (np.abs(images.coverage / FULL - 0.3) < 0.03).all(axis=0)
    actual = (truth[borderline] >= 0.3).all(axis=1).mean()
    assert actual < 0.15  # Independent errors would give a quarter.
    assert Outlook(conditions).probability[borderline].mean() == pytest.approx(actual, abs=0.07)


def test_coverage_ranges_hold():
    random = np.random.default_rng(0)
    calibration = Calibration.of(*world(random, 500))
    truth, images = world(random, 2000)
    low, high = Belief(calibration, [0], images).coverage_range() / 100
    assert 0.87 <= ((low <= truth[:, 0]) & (truth[:, 0] <= high)).mean() <= 0.98
