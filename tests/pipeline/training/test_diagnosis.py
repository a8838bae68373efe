"""Showing where a model fails, and where its labels do."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scenes import mask_of

import scenequery
from scenequery.pipeline.config import TrainConfig


@pytest.fixture(scope="module")
def spoilt(held_out, tmp_path_factory):
    """A dataset, and for each of its wrong masks a word of the reason."""
    folder = shutil.copytree(held_out, tmp_path_factory.mktemp("spoilt") / "set")
    masks = {f"{n:03}.jpg": mask_of(held_out, f"{n:03}.jpg") for n in range(70)}
    lopsided = max(masks, key=lambda name: (masks[name] != masks[name][:, ::-1]).mean())
    skies = sorted(masks.keys() - {lopsided}, key=lambda name: (masks[name] == 0).mean())
    changes = {
        lopsided: ("mirrored", masks[lopsided][:, ::-1]),
        skies[40]: ("swapped", np.uint8([1, 0, 2, 3])[masks[skies[40]]]),
        skies[0]: ("sky", masks[skies[-1]]),
        skies[20]: ("no pixel", np.full_like(masks[lopsided], 255)),
    }
    for name, (_, mask) in changes.items():
        Image.fromarray(mask).save(folder / "masks" / name.replace("jpg", "png"))
    return folder, {name: word for name, (word, _) in changes.items()}


def assert_found(suspects, wrong):
    reasons = {suspect.path[-7:]: suspect.reason for suspect in suspects[: len(wrong)]}
    assert reasons.keys() == wrong.keys() and all(wrong[name] in reasons[name] for name in wrong)


def test_evaluation_names_the_wrong_masks_and_draws_the_worst(
    spoilt, model_file, held_out, tmp_path
):
    assert scenequery.evaluate(held_out, model=model_file).suspects == []
    evaluation = scenequery.evaluate(spoilt[0], model=model_file, report=tmp_path)
    assert_found(evaluation.suspects, spoilt[1])
    assert evaluation.diagnosis.worst["sky"][0].path[-7:] in spoilt[1]
    sky, quality = evaluation.diagnosis.confusion["sky"], evaluation.concepts["sky"]
    assert sky["sky"] > 10 * sky["grass"] > 0 and 0.8 < quality["iou"] < quality["patch_f1"]
    assert f"{model_file} on {spoilt[0]}" in (tmp_path / "report.html").read_text()
    images = list(csv.DictReader((tmp_path / "every-image.csv").read_text().splitlines()))
    assert len(images) == 70 and images[0]["image"][-7:] in spoilt[1]
    header = next(csv.reader((tmp_path / "every-query.csv").read_text().splitlines()))
    assert len({*header}) == len(header) and "recall low" in header


def test_training_names_them_from_its_folds(spoilt):
    plan = scenequery.train(
        spoilt[0], config=TrainConfig(preset="classic", folds=3, epochs=1), dry_run=True
    )
    assert_found(plan.run().suspects, spoilt[1])


def test_models_are_compared_on_the_same_images_with_intervals(
    model, model_file, held_out, cli, tmp_path
):
    model.save(same := tmp_path / "same")
    arrays = model.detector.arrays | {"output_bias": model.detector.arrays["output_bias"] - 6}
    replace(model, detector=type(model.detector)(arrays)).save(timid := tmp_path / "timid")
    models = [part for path in (model_file, same, timid) for part in ("--model", path)]
    reply = json.loads(cli("evaluate", held_out, *models, "--json").stdout)
    gaps = {(d["model"], d["figure"]): d["interval"] for d in reply["differences"]}
    assert (
        gaps[str(same), "F1"] == [0, 0]
        and gaps[str(timid), "F1"][1] < 0 < gaps[str(timid), "coverage error"][0]
    )
