"""What `train` and `calibrate` are told, and what they tell."""

import shutil
from pathlib import Path

import pytest

import scenequery
from scenequery import Model, SceneQueryError
from scenequery.pipeline.training.train import training_config


def test_a_config_among_the_datasets_trains_with_its_settings(training_set, model_file, tmp_path):
    config = tmp_path / "c.toml"
    config.write_text(f"datasets = '{training_set}'\npreset = 'classic'\nfolds = 3\nepochs = 1")
    (output := tmp_path / "m").write_bytes(model_file.read_bytes()[:-9])
    scenequery.train(config, output)
    assert output.read_bytes() == model_file.read_bytes()


def test_configs_are_joined_unless_they_disagree(tmp_path):
    (first := tmp_path / "a.toml").write_text("datasets = 'a'\ngrid = 8\nseed = 1")
    (second := tmp_path / "b.toml").write_text("datasets = 'b'\ngrid = 8\nseed = 2\nfolds = 3")
    joined = training_config(["c", second], "paper", first, 7)
    assert (joined.preset, joined.grid, joined.seed, joined.folds) == ("paper", 8, 7, 3)
    assert [dataset.path.name for dataset in joined.datasets] == ["a", "c", "b"]
    with pytest.raises(
        SceneQueryError, match=r"a\.toml sets seed to 1, but .*b\.toml sets it to 2"
    ):
        training_config([first, second], None, None, None)


def test_a_plan_gives_the_readings_then_the_notes_and_skipped_images(held_out, model, tmp_path):
    folder = shutil.copytree(held_out, tmp_path / "labelled")
    (folder / "classes.txt").write_text("sky\ngrass\nwall\nbackground")
    (folder / "masks/001.png").unlink()
    (broken := folder / "images/000.jpg").write_bytes(broken.read_bytes()[:2000])
    plan = scenequery.calibrate(folder, model=model, dry_run=True)
    assert [Path(path).name for path in plan.readings[0].unlabelled] == ["001.jpg"]
    assert list(plan.coverage) == ["sky", "grass", "wall"]
    trained = plan.run(tmp_path / "m")
    assert trained.images == 68 and [problem.path for problem in trained.skipped] == [str(broken)]
    assert trained.notes == ["Too few labels, so the forecast is unchanged for: brick wall."]
    assert Model.load(tmp_path / "m").card["calibration_images"] == 68


def test_an_output_is_checked_before_any_label_is_read(model_file, photos, tmp_path):
    base = shutil.copy(model_file, tmp_path)
    with pytest.raises(SceneQueryError, match="is an input"):
        scenequery.calibrate("missing", base, model=base)
    for make in (scenequery.train, scenequery.calibrate):
        with pytest.raises(SceneQueryError, match="not an earlier model"):
            make("missing", photos / "000.jpg")
        with pytest.raises(SceneQueryError, match="dry run writes nothing"):
            make("missing", tmp_path / "new", dry_run=True)
