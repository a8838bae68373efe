import shutil

import numpy as np
import pytest
from scenes import FLOWERS, mask_of
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import average_precision_score
from sklearn.svm import SVC

import scenequery
from scenequery import FeedbackLoop, SceneQueryError
from scenequery.features.packing import pack_embeddings
from scenequery.retrieval.feedback import published
from scenequery.retrieval.feedback.doubt import left_out
from scenequery.retrieval.feedback.rejections import without_positives
from scenequery.retrieval.feedback.rounds import Evidence, as_points
from scenequery.retrieval.feedback.strategies import STRATEGIES, make_strategy


def clusters(count, classes=20, seed=0, noise=1.3):
    random = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    return pack_embeddings(
        random.normal(size=(classes, 32))[labels] + random.normal(0, noise, (count, 32))
    ), labels


def learning_curve(name, count, collections):
    return np.mean([session(name, count, seed) for seed in range(collections)], axis=0)


def session(name, count, seed):
    """Average precision in each round, on a half of the images that is never asked about."""
    embeddings, labels = clusters(count, seed=seed)
    relevant, judged = labels == labels[0], np.arange(count) >= count // 2
    strategy, rows, curve = make_strategy(name, embeddings), [0], []
    for _ in range(6):
        unlabelled = ~np.isin(np.arange(count), rows)
        current = strategy(Evidence(embeddings[rows], relevant[rows], unlabelled))
        assert np.abs(current.ranks).max() <= 1
        curve.append(average_precision_score(relevant[judged], current.ranks[judged]))
        asked = current.ask(8, allowed := unlabelled & ~judged)
        assert len(set(asked)) == 8 and allowed[asked].all()
        rows += asked.tolist()
    return curve


@pytest.mark.parametrize("name", STRATEGIES)
def test_every_strategy_learns(name):
    curve = learning_curve(name, 600, collections=6)
    assert curve[-1] > curve[0] + 0.1


@pytest.mark.parametrize("count", [600, 6000])
def test_the_default_leads_within_and_beyond_its_shortlist(count):
    default, plain = (learning_curve(name, count, 30) for name in ("default", "uncertain"))
    assert (default > plain).all() and (default[:2] > plain[:2] + 0.05).all()


def test_the_fast_decision_function_is_scikit_learns():
    embeddings, relevant = clusters(200, classes=2)
    points = as_points(embeddings[:30])
    machine = SVC(C=10, gamma=0.5 / points.var(axis=0).sum(), class_weight="balanced")
    expected = machine.fit(points, relevant[:30]).decision_function(as_points(embeddings))
    np.testing.assert_allclose(
        published._svm(embeddings, points, relevant[:30]), expected, atol=1e-3
    )


def test_leaving_one_out_agrees_with_fitting_again():
    embeddings, labels = clusters(12, classes=2)
    points, targets = as_points(embeddings).astype(float), labels * 2.0 - 1
    expected = [
        KernelRidge(alpha=0.6).fit(points[rest], targets[rest]).predict(points[~rest])[0]
        for rest in ~np.eye(12, dtype=bool)
    ]
    np.testing.assert_allclose(left_out(points @ points.T, targets, 0.6), expected)


@pytest.mark.parametrize("leading", [60, 1500])
def test_nos_alone_push_their_kind_down_and_the_questions_try_others(leading):
    random, kinds = np.random.default_rng(0), np.r_[np.zeros(leading, int), 1 + np.arange(300) % 9]
    noise = random.normal(0, 0.6, (len(kinds), 128))
    embeddings = pack_embeddings(random.normal(size=(10, 128))[kinds] + noise)
    unlabelled = np.arange(len(kinds)) >= 24
    evidence = Evidence(embeddings[:24], np.zeros(24, bool), unlabelled, queries=0)
    current = without_positives(embeddings, evidence)
    order = np.argsort(-current.ranks)
    assert kinds[order[:48]].all() and np.abs(current.ranks).max() <= 1
    assert len(set(kinds[current.ask(8, unlabelled)]) - {0}) >= 7
    if leading < 300:
        assert np.corrcoef(order[kinds[order] > 0], np.arange(300))[0, 1] > 0.8


def test_the_query_is_left_out_and_labelled_images_are_kept(collection):
    query, liked, disliked = collection.paths([0, 1, 2])
    ranked = scenequery.similar(collection, query, relevant=[liked], irrelevant=[disliked]).results(
        999
    )
    assert len(ranked) == 69 and query not in [image.path for image in ranked]
    assert (ranked[0].path, ranked[0].rank, ranked[-1].path, ranked[-1].rank) == (
        liked,
        1,
        disliked,
        -1,
    )


@pytest.mark.parametrize("strategy", ["default", "uncertain", "batch"])
def test_no_image_or_copy_is_asked_about_twice(collection, strategy):
    for number in range(10):
        shutil.copy(collection.folder / f"00{number}.jpg", collection.folder / f"copy{number}.jpg")
    collection.update()
    loop, asked = scenequery.similar(collection, "000.jpg", strategy=strategy), []
    while pool := loop.ask(8):
        asked += [image.row for image in pool]
        loop.label(pool[0].path, len(asked) % 3 == 0)
    assert len(asked) == len(set(collection.catalogue.digests_of(asked))) == 69


def test_a_label_can_be_changed_or_taken_back(collection):
    loop = scenequery.similar(collection, ["000.jpg", "001.jpg"])
    start = loop.results()
    loop.label("005.jpg", True)
    liked = loop.results()
    loop.label("005.jpg", False)
    assert start != loop.results() != liked
    loop.undo()
    assert loop.results() == liked
    loop.label("005.jpg", None)
    assert loop.results() == start


def test_a_saved_loop_resumes_in_a_moved_and_grown_folder(collection, photos, model, tmp_path):
    loop = scenequery.similar(collection, photos / "000.jpg")
    pool = loop.ask(4)
    loop.label(pool[0].row, False)
    loop.save(tmp_path / "loop.json")
    resumed = FeedbackLoop.load(tmp_path / "loop.json", collection)
    assert (resumed.results(), resumed.ask()) == (loop.results(), loop.ask())

    moved = collection.folder.rename(tmp_path / "moved")
    shutil.copy(photos / "001.jpg", moved / "new.jpg")
    resumed = scenequery.similar(moved, resume=tmp_path / "loop.json", model=model)
    assert resumed.results(99)[-1].path[-7:] == pool[0].path[-7:] and len(resumed.ask(99)) == 71 - 4


def test_feedback_refines_a_coverage_search(collection, held_out):
    answer = scenequery.search(collection, "sky >10%")
    loop = scenequery.similar(collection, where="sky >10%")
    assert [image.path for image in loop.results(999)] == answer.paths
    wanted = [(mask_of(held_out, path) == FLOWERS).any() for path in answer.paths]
    for _ in range(2):
        for image in loop.ask():
            loop.label(image.row, wanted[answer.paths.index(image.path)])
    assert average_precision_score(wanted, loop.ranks()) > 0.85


def test_mistakes_are_explained(collection):
    for options in (
        {},
        {"images": "none.jpg"},
        {"relevant": ["001.jpg"], "irrelevant": ["001.jpg"]},
    ):
        with pytest.raises(SceneQueryError):
            scenequery.similar(collection, **options).results()


def test_gists_tell_apart_what_embeddings_confuse_and_a_stranger_needs_none():
    embeddings, labels = clusters(400, noise=1.8)
    gists = np.eye(20, dtype=np.float32)[labels]
    for query, known in ((0, np.s_[:]), (399, np.s_[:399])):
        evidence = Evidence(embeddings[[query]], np.ones(1, bool), np.ones(400, bool)[known])
        plain, informed = (
            average_precision_score(
                labels[known] == labels[query],
                make_strategy("default", embeddings[known], 0, given)(evidence).ranks,
            )
            for given in (None, gists.__getitem__)
        )
        assert informed > plain
