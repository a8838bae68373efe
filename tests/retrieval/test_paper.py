"""The paper's equations, against its own figures and against independent calculation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from scenequery import SceneQueryError, UnreachableMinimumError, predict
from scenequery.experiments.paper import climb
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.paper.binomial import (
    Counts,
    Prediction,
    Rates,
    all_intervals,
    complete_distribution,
    flip_labels,
    report_table,
    two_class_distribution,
    uniform_distribution,
)
from scenequery.retrieval.paper.optimiser import make_plan, nearness

UNIFORM = uniform_distribution(100)
chances = st.integers(0, 100).map(lambda percent: percent / 100)
detectors = st.builds(Rates, st.floats(0.5, 1), st.floats(0.5, 1))
intervals = st.tuples(st.integers(0, 60), st.integers(5, 40)).map(lambda t: Counts(t[0], sum(t)))


@pytest.mark.parametrize(
    ("wanted", "accuracy", "system", "precision", "recall"),
    [
        ("10-30", 0.90, [18, 34], 85.5, 86.4),
        ("20-40", 0.85, [28, 43], 77.8, 84.6),
        ("30-50", 0.75, [39, 51], 62.8, 77.7),
        ("10-30", 0.75, [28, 41], 64.0, 81.0),
    ],
)
def test_table_1_uniform_rows(wanted, accuracy, system, precision, recall):
    result = predict(wanted, accuracy, accuracy)
    assert result.system == system
    assert 100 * result.precision == pytest.approx(precision, abs=0.2)
    assert 100 * result.recall == pytest.approx(recall, abs=0.2)


def test_mapping_gives_the_intervals_of_section_7():
    assert predict("10-30", 0.9, 0.9, method="mapping").system == [18, 34]
    assert predict("20-40", 0.85, 0.85, method="mapping").system == [29, 43]


@given(chances, chances, st.integers(0, 100))
def test_reports_are_the_convolution_of_two_binomials(p, q, positive):
    true = binom.pmf(np.arange(positive + 1), positive, p)
    false = binom.pmf(np.arange(101 - positive), 100 - positive, 1 - q)
    np.testing.assert_allclose(
        report_table(Rates(p, q), 100)[positive], np.convolve(true, false), atol=1e-12
    )


@pytest.mark.parametrize("system", [Counts(20, 40), Counts(33, 48)])
def test_prediction_matches_independently_flipped_labels(system):
    random, rates, wanted = np.random.default_rng(0), Rates(0.9, 0.8), Counts(20, 40)
    counts = (100 * random.beta(0.6, 2, 200_000)).astype(int)
    selected = system.holds(flip_labels(counts, rates, 100, random))
    relevant = wanted.holds(counts)
    predicted = Prediction(wanted, rates, complete_distribution(counts, 100))(*system)
    for expected, among in zip(predicted, (selected, relevant), strict=True):
        error = np.sqrt(expected * (1 - expected) / among.sum())
        assert (selected & relevant).sum() / among.sum() == pytest.approx(expected, abs=4 * error)


@given(st.lists(detectors, min_size=1, max_size=5), intervals, st.floats(0.05, 1))
def test_each_wider_search_is_predicted_no_worse(family, wanted, share):
    distribution = two_class_distribution(share, 100)
    methods = ("plain", "stage1", "serial", "interleaved")
    plans = [make_plan(method, wanted, family, distribution, Goal()) for method in methods]
    assert (np.diff([nearness(plan.precision, plan.recall) for plan in plans]) >= -1e-9).all()


@given(detectors, intervals)
def test_climbing_never_beats_the_exact_search(rates, wanted):
    prediction = Prediction(wanted, rates, UNIFORM)
    exact = make_plan("stage2", wanted, [rates], UNIFORM, Goal())
    climbed, _ = climb(prediction, wanted, 100)
    assert nearness(*prediction(*climbed)) <= nearness(exact.precision, exact.recall) + 1e-12


def test_there_are_5151_intervals():
    assert len(set(zip(*all_intervals(100), strict=True))) == 5151


def test_maximising_one_figure_keeps_the_other_at_half():
    joint, precise, thorough = (
        predict("20-40", 0.8, 0.8, goal=g) for g in ("joint", "precision", "recall")
    )
    assert precise.precision > joint.precision > thorough.precision >= 0.5
    assert thorough.recall > joint.recall > precise.recall >= 0.5


def test_an_unreachable_minimum_names_the_best_that_can_be_met():
    with pytest.raises(UnreachableMinimumError, match="best that can be met") as error:
        predict("20-40", 0.7, 0.7, min_precision=0.99)
    best = float(str(error.value).split()[-1].rstrip("."))
    assert predict("20-40", 0.7, 0.7, min_precision=best).precision >= best


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(["1"] * 101),
        ",".join(["0.5"] * 101),
        "Sky\r\ncount;share\r\n\r\n" + "\r\n".join(f"{count};0,25" for count in range(101)),
        "coverage\n" + "\n".join(map(str, range(101))),
    ],
)
def test_a_distribution_file_in_any_form(tmp_path, text):
    (path := tmp_path / "sky.csv").write_text(text)
    result = predict("10-30", 0.9, 0.9, distribution=path)
    assert result.precision == pytest.approx(predict("10-30", 0.9, 0.9).precision)


@pytest.mark.parametrize(
    "options",
    [
        {"system": "18-34", "method": "plain"},
        {"system": "18-34", "goal": "recall"},
        {"system": "18-34", "min_precision": 0.5},
        {"system": "18-34", "min_recall": 0},
        {"method": "mapping", "min_recall": 0.5},
        {"method": "mapping", "distribution": "two-class:0.4"},
        {"method": "plain", "goal": "precision"},
    ],
)
def test_an_argument_that_could_have_no_effect_is_refused(options):
    with pytest.raises(SceneQueryError, match="so it takes no"):
        predict("10-30", 0.9, 0.9, **options)


def test_a_given_system_interval_is_judged_under_the_distribution():
    best = predict("10-30", 0.9, 0.9, distribution="two-class:0.4")
    system = "{}-{}".format(*best.system)
    assert predict("10-30", 0.9, 0.9, distribution="two-class:0.4", system=system) == best


@pytest.mark.parametrize(
    "options",
    [
        {"distribution": "uniform:0.4"},
        {"p": 1.2},
        {"distribution": "two-class:x"},
        {"min_recall": 90},
    ],
)
def test_bad_arguments_are_explained(options):
    with pytest.raises(SceneQueryError):
        predict(**{"interval": "10-30", "p": 0.9, "q": 0.9} | options)
