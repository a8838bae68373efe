"""Distilling, from a stand-in teacher that knows the made-up scenes by their colours."""

from pathlib import Path

import numpy as np
import pytest
from scenes import FLOWERS, mask_of, write_dataset

import scenequery
from scenequery import SceneQueryError
from scenequery.pipeline.config import TrainConfig
from scenequery.pipeline.training.words.views import VIEWS
from scenequery.pipeline.training.words.vocabulary import read_vocabulary

CONFIGS = Path(__file__).parents[4] / "configs"
COLOURS = {
    "sky": (110, 160, 230),
    "grass": (60, 140, 50),
    "brick wall": (170, 80, 60),
    "magenta bed": (230, 60, 220),
}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("scenes"), 36, seed=4)


@pytest.fixture(scope="module")
def stand_in(backbone, tmp_path_factory):
    pytest.importorskip("transformers")
    backbone("mobilenet")
    backbone("dinov2")
    from scenequery.pipeline.training.words import study, teacher
    from scenequery.pipeline.training.words.labeller_file import load_labeller

    labeller, cache = load_labeller(), tmp_path_factory.mktemp("cache")
    known = labeller.text[labeller.vocabulary.columns_of(list(COLOURS)[:3])].numpy() / 100
    new = np.random.default_rng(0).normal(size=(2, 768)).astype(np.float32) / 768**0.5

    def see(pixels, grid):
        means = (
            pixels[:220, :220].reshape(grid, 22, grid, 22, 3).mean(axis=(1, 3)).reshape(-1, 1, 3)
        )
        patches = np.vstack([known, new[0]])[
            np.square(means - [*COLOURS.values()]).sum(2).argmin(1)
        ]
        return np.vstack([patches.mean(axis=0), patches]) / 2

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(teacher, "see", see)
        patch.setattr(
            teacher, "read", lambda prompts: new[[int("magenta" not in p) for p in prompts]]
        )
        patch.setattr(study, "cache_folder", lambda: cache)
        yield


def test_a_word_is_trained_by_name_and_needs_no_new_index(stand_in, scenes, held_out, decoded):
    plan = scenequery.train(scenes / "images", words="Magenta bed, solar sail, sky", dry_run=True)
    trained = plan.run()
    assert trained.model.card["quality"]["magenta bed"]["agreement"] > 0.8
    assert "'solar sail' was not learned" in trained.notes[1] and "sky" in trained.notes[0]
    assert "model-labelled photos: magenta bed" in trained.model.card["about"]

    before = scenequery.search(held_out / "images", "grass >30%")
    decoded.clear()
    answer = scenequery.search(held_out / "images", "magenta beds >5%", model=trained.model)
    paths = answer.collection.paths(range(70))
    wanted = {path for path in paths if (mask_of(held_out, path) == FLOWERS).mean() > 0.05}
    assert len(wanted ^ {*answer.paths}) <= len(wanted) // 4 and decoded == []
    assert scenequery.search(answer.collection, "grass >30%").paths == before.paths


def test_nothing_is_written_if_no_word_is_learned(stand_in, scenes, tmp_path):
    with pytest.raises(SceneQueryError, match="sees it in 0 of the photos"):
        scenequery.train(scenes / "images", tmp_path / "model", words="solar sail")
    assert not (tmp_path / "model").exists()


def test_a_whole_vocabulary_is_distilled_as_the_built_in_ones_are(
    stand_in, scenes, held_out, tmp_path
):
    few = write_dataset(tmp_path / "few", 8, seed=5)
    (few / "classes.txt").write_text("background\nbackground\nbrick wall\nbackground")
    datasets = [scenes, {"path": few, "left_out": True}]
    settings = {
        "detector": "words",
        "mentored_photos": few / "images",
        "folds": 2,
        "steps": 60,
        "concepts": "sky",
    }
    model = scenequery.train(
        config=TrainConfig(datasets=datasets, photos=scenes / "images", **settings)
    )
    assert model.featured == ["sky"] and model.card["quality"]["sky"]["patch_f1"] > 0.8
    assert {"grass", "vegetation"} <= {*model.measured} and "dog" not in model.concepts


def test_the_shipped_labeller_has_the_vocabulary_of_the_configs(stand_in):
    from scenequery.pipeline.training.words.labeller_file import load_labeller

    assert load_labeller().vocabulary == read_vocabulary(CONFIGS / "words")


@pytest.mark.parametrize("view", VIEWS)
def test_a_views_patches_go_back_where_they_came_from(view):
    from scenequery.features.grid import pool

    across, down = np.meshgrid(*[np.arange(700, dtype=np.float32)] * 2)
    picture, weights = across + 3 * down, view.to_photo()
    seen = weights.sum(axis=1) > 0.5
    assert seen.sum() == view.size**2
    back = weights @ pool(np.ascontiguousarray(view.of(picture)), 10).ravel()
    np.testing.assert_allclose(back[seen], pool(picture, 10).ravel()[seen], atol=25)
