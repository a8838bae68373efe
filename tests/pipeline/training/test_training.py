"""Training, model files, calibration and evaluation."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file
from scenes import write_dataset

import scenequery
from scenequery import Model, SceneQueryError
from scenequery.pipeline.config import DatasetConfig, TrainConfig
from scenequery.pipeline.methods import METHODS

QUICK = TrainConfig(preset="classic", folds=3, epochs=1)


def test_the_same_seed_gives_the_same_file(training_set, model_file, tmp_path):
    scenequery.train(training_set, tmp_path / "again", config=QUICK)
    assert (tmp_path / "again").read_bytes() == model_file.read_bytes()


def test_evaluation_covers_every_method_and_writes_a_report(held_out, model, tmp_path):
    evaluation = scenequery.evaluate(held_out, model=model, report=tmp_path)
    assert evaluation.patch_accuracy > 0.9 and set(METHODS) <= set(evaluation.methods)
    assert (
        evaluation.methods["calibrated"].f1 > 0.85 and evaluation.methods["calibrated"].inside > 0.8
    )
    assert (
        evaluation.concepts["sky"]["p"] > 0.9 and evaluation.concepts["sky"]["coverage_error"] < 3
    )
    assert (tmp_path / "forecast-against-actual.png").exists()
    assert json.loads((tmp_path / "evaluation.json").read_text())["images"] == 70


def test_the_paper_preset_on_another_grid(training_set, held_out):
    model = scenequery.train(training_set, config=TrainConfig(preset="paper", folds=2, grid=16))
    assert model.extractor.texture_edges != scenequery.Model.load().extractor.texture_edges
    answer = scenequery.search(held_out / "images", "sky 20-40%", model=model, method="interleaved")
    assert len(answer) > 5 and model.families.voice[:, 1:].min() > 0
    assert scenequery.evaluate(held_out, model=model).patch_accuracy > 0.9


def test_resaved_training_images_are_left_out_of_evaluation(
    training_set, held_out, model, tmp_path
):
    mixed = shutil.copytree(held_out, tmp_path / "mixed")
    for number in ("000", "001"):
        photo = Image.open(training_set / f"images/{number}.jpg")
        photo.resize((320, 240)).save(mixed / f"images/copy{number}.webp", quality=80)
        shutil.copy(training_set / f"masks/{number}.png", mixed / f"masks/copy{number}.png")
    evaluation = scenequery.evaluate(mixed, model=model)
    assert (evaluation.images, evaluation.left_out) == (70, 2) and "copy000" in evaluation.notes[0]
    with pytest.raises(SceneQueryError, match="also trained on"):
        scenequery.evaluate(training_set, model=model)


def test_an_absent_class_drags_down_no_mean(held_out, model, tmp_path):
    listed = shutil.copytree(held_out, tmp_path / "listed")
    (listed / "classes.txt").write_text((held_out / "classes.txt").read_text() + "\nsnow")
    plain, with_snow = (scenequery.evaluate(folder, model=model) for folder in (held_out, listed))
    assert (plain.patch_accuracy, plain.methods) == (with_snow.patch_accuracy, with_snow.methods)
    assert "snow" not in scenequery.train(listed, config=QUICK).concepts


def test_renamings_made_in_training_apply_to_test_labels(training_set, held_out):
    merged = DatasetConfig(path=training_set, rename={"grass": "land", "brick wall": "land"})
    evaluation = scenequery.evaluate(held_out, model=scenequery.train(merged, config=QUICK))
    assert list(evaluation.concepts) == ["sky", "land"] and evaluation.concepts["land"]["p"] > 0.9


def test_a_broken_training_image_shifts_no_labels(training_set, model, tmp_path):
    broken = shutil.copytree(training_set, tmp_path / "broken")
    (broken / "images/000a.jpg").write_bytes((broken / "images/000.jpg").read_bytes()[:2000])
    shutil.copy(broken / "masks/005.png", broken / "masks/000a.png")
    assert scenequery.train(broken, config=QUICK).maps_key == model.maps_key


@pytest.mark.parametrize(("preset", "count"), [("classic", 1), ("paper", 3)])
def test_with_very_few_images_search_works_without_a_forecast(tmp_path, photos, preset, count):
    model = scenequery.train(write_dataset(tmp_path / "few", count, seed=3), preset=preset)
    answer = scenequery.search(photos, "grass >30%", model=model)
    assert (
        len(answer) and answer.forecast.precision is None and "calibrate" in answer.forecast.reason
    )


def test_calibration_learns_the_users_labels_without_reindexing(
    collection, held_out, model, tmp_path
):
    # This user calls a fifth of the picture less sky than the detector does.
    stricter = shutil.copytree(held_out, tmp_path / "stricter")
    for path in (stricter / "masks").iterdir():
        mask = np.array(Image.open(path))
        Image.fromarray(np.vstack([mask[24:], np.ones_like(mask[:24])]).clip(max=1)).save(path)
    (stricter / "classes.txt").write_text("sky\nbackground\nother")
    calibrated = scenequery.calibrate(stricter, tmp_path / "calibrated", model=model)
    assert scenequery.index(collection.folder, model=tmp_path / "calibrated").indexed == 0

    def typical(query, model):
        answer = scenequery.search(collection.folder, query, model=model)
        return np.median([next(iter(match.coverage.values())) for match in answer])

    assert typical("sky 20-30%", calibrated) > typical("sky 20-30%", model) + 10
    assert typical("brick wall 10-30%", calibrated) == pytest.approx(
        typical("brick wall 10-30%", model), abs=2
    )


def test_damaged_and_newer_models_get_a_clear_message(model_file, tmp_path):
    whole, path = model_file.read_bytes(), tmp_path / "model"
    for content in (b"", whole[:-50], whole[:-50] + bytes(50), b"not a model"):
        path.write_bytes(content)
        with pytest.raises(SceneQueryError, match="damaged"):
            Model.load(path)
    save_file({}, path, {"scenequery": json.dumps({"format": 3})})
    with pytest.raises(SceneQueryError, match="newer version"):
        Model.load(path)


def test_a_failed_save_leaves_the_old_model(model, tmp_path, monkeypatch):
    replace(model, card={}).save(path := tmp_path / "model")
    old = path.read_bytes()

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert path.read_bytes() == old and list(tmp_path.iterdir()) == [path]
