import csv
import shutil
from pathlib import Path

import pytest
from scenes import FLOWERS, mask_of

import scenequery
from scenequery.experiments.runner import KINDS
from scenequery.pipeline.config import TrainConfig, read_config, read_toml
from scenequery.pipeline.search.feedback import loop as feedback_loop
from scenequery.retrieval.feedback.rounds import Evidence
from scenequery.retrieval.feedback.strategies import STRATEGIES, make_strategy

CONFIGS = sorted((Path(__file__).parents[2] / "configs").glob("*.toml"))


def run(folder, text):
    (folder / "experiment.toml").write_text(text)
    return scenequery.run(folder / "experiment.toml", folder / "out")


def table(finished, name):
    return list(csv.DictReader((finished.report.parent / f"{name}.csv").read_text().splitlines()))


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_shipped_configs_are_valid(path):
    kind = read_toml(path).get("kind")
    assert read_config(KINDS[kind][0] if kind else TrainConfig, path)


def test_stages_are_reused_until_their_data_changes(tmp_path, training_set, held_out):
    test = shutil.copytree(held_out, tmp_path / "test")
    text = f"""kind = "trials"
    [[trials]]
    name = "a"
    test = "test"
    calibrate_on = 20
    train = {{ datasets = '{training_set}', preset = "classic", folds = 2, epochs = 1 }}"""
    first = run(tmp_path, text)
    scores = table(first, "the-calibrated-method")
    assert first.reused == [] and float(scores[0]["F1"]) > 0.8
    again = run(tmp_path, text)
    assert again.reused == ["a"] and table(again, "the-calibrated-method") == scores
    (test / "masks/000.png").unlink()
    assert run(tmp_path, text).reused == ["training (classic)"]


@pytest.fixture
def gains(tmp_path, held_out, model_file):
    """Runs feedback on scenes with and without flowers, and gives each strategy's gain in mAP.

    Only unlabelled images count: labelled ones are pinned, which raises mAP with no learning.
    """
    for image in (held_out / "images").iterdir():
        name = "flowers" if (mask_of(held_out, image) == FLOWERS).any() else "none"
        (folder := tmp_path / "classes" / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(image, folder)

    def measure():
        text = f"kind = 'feedback'\nfolder = 'classes'\nmodel = '{model_file}'\n"
        finished = run(tmp_path, text + "queries = 8\nrounds = 2")
        assert "NDCG" in table(finished, "by-class-uncertain")[0]
        assert len(table(finished, "asking-again")) == 4
        rows = table(finished, "map-unlabelled-images")
        return {row["strategy"]: float(row["round 2"]) - float(row["round 0"]) for row in rows}

    return measure


def test_feedback_on_class_folders_ranks_unlabelled_images_better(gains):
    gained = gains()
    assert list(gained) == list(STRATEGIES) and min(gained.values()) > 0.1


def test_a_learner_that_ignores_its_answers_gains_nothing(gains, monkeypatch):
    def make_deaf_strategy(*arguments):
        strategy = make_strategy(*arguments)
        return lambda seen: strategy(
            Evidence(seen.examples[:1], seen.relevant[:1], seen.unlabelled)
        )

    monkeypatch.setattr(feedback_loop, "make_strategy", make_deaf_strategy)
    assert max(gains().values()) < 0.01


def test_the_chain_and_teaching(tmp_path, training_set, held_out, model_file):
    shared = f"model = '{model_file}'\ntest = '{held_out}'\n"
    mean = table(run(tmp_path, f"kind = 'chain'\n{shared}"), "every-query")[0]
    assert float(mean["AP, round 3"]) > float(mean["AP, round 0"])
    text = f"kind = 'teaching'\npaint = '{training_set}'\n{shared}"
    text += "concepts = 'brick wall'\npainted = 5\nstarts = 1"
    assert float(table(run(tmp_path, text), "patch-f1-after-5-images")[0]["offered"]) > 0.7
