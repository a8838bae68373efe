"""The public data sets of data/README.md. These skip without SCENEQUERY_DATA."""

import csv
import zlib
from pathlib import Path

import numpy as np
import pytest

import scenequery
from scenequery.pipeline.datasets.dataset import read_datasets
from scenequery.pipeline.model import BUILT_IN
from scenequery.pipeline.photos.listing import list_files

CONFIGS = Path(__file__).parents[1] / "configs"


def test_every_export_is_read_and_three_of_the_same_photos_agree(data):
    read = {path.name: read_datasets(path).mean_coverage() for path in (data / "exports").iterdir()}
    assert len(read) == 7 and all(sum(coverage.values()) > 1 for coverage in read.values())
    for concept, share in read["labelme"].items():
        assert np.ptp([share, read["voc"][concept], read["coco-polygons"][concept]]) < 0.5


def test_every_format_is_indexed_and_orientations_agree(data, backbone):
    backbone("mobilenet")
    collection = scenequery.Collection(data / "formats")
    assert (
        collection.update().skipped == []
        and len(collection) == len(list_files(data / "formats").names) > 45
    )
    turned = scenequery.Collection(data / "formats/orientation")
    assert turned.update().reused == 8
    assert all(spread(turned, name) < 2 for name in turned.featured if name != "water")


@pytest.mark.xfail(strict=True, reason="It spans 5.4 points: the detector is unsure of wet rock.")
def test_a_printed_digit_hardly_sways_water(data, backbone):
    backbone("mobilenet")
    (turned := scenequery.Collection(data / "formats/orientation")).update()
    assert spread(turned, "water") < 4


def spread(collection, name):
    return np.ptp(collection.coverage([[name]])[0]) / 655.35


def test_the_built_in_model(data, backbone, home):
    backbone("mobilenet")
    model = scenequery.Model.load()
    shipped = BUILT_IN["fast"].parents[1].rglob("*.safetensors")
    assert sum(len(zlib.compress(path.read_bytes())) for path in shipped) < 14e6  # As in a wheel.
    assert all(model.card["quality"][name]["patch_f1"] >= 0.5 for name in model.featured)
    scores = scenequery.evaluate(data / "stanford/test").methods["calibrated"]
    assert scores.inside >= 0.8

    # Out of fold, a white wall is not sky. The everyday photos are the ones that label people.
    calibration, sky = model.calibration, model.concepts.index("sky")
    skyless = np.isfinite(calibration.truth[model.concepts.index("person")]) & (
        calibration.truth[sky] < 0.01
    )
    assert (calibration.coverage[sky, skyless] / 655.35 > 10).mean() <= 0.02

    assert scenequery.index(data / "corel").indexed == 1000
    assert (
        sum(path.stat().st_size for path in home.rglob("*") if "-wal" not in path.name)
        < 16_000 * 1000
    )


@pytest.mark.xfail(strict=True, reason="It reaches 0.769; the eight-concept model reached 0.809.")
def test_the_built_in_model_retrieves_stanford_scenes(data, backbone):
    backbone("mobilenet")
    assert scenequery.evaluate(data / "stanford/test").methods["calibrated"].f1 >= 0.79


def test_copies_of_training_photos_in_another_data_set_are_found(data, backbone):
    backbone("mobilenet")
    assert scenequery.evaluate(data / "msrc/test").left_out == 13


def test_the_paper_preset(data):
    model = scenequery.train(data / "stanford/train", preset="paper")
    evaluation = scenequery.evaluate(data / "stanford/test", model=model)
    scores = evaluation.methods["calibrated"]
    assert evaluation.patch_accuracy >= 0.6 and scores.queries == 33
    assert scores.f1 >= 0.45 and scores.forecast_error <= 10


def test_the_papers_prediction_holds_on_flipped_labels(data, tmp_path):
    scenequery.run(CONFIGS / "paper-flipped.toml", tmp_path)
    assert len(list(tmp_path.glob("figure-*.png"))) == 9
    rows = csv.DictReader((tmp_path / "table-4-the-methods-compared.csv").read_text().splitlines())
    complete = next(rows)
    assert float(complete["precision error"]) < 1 and float(complete["recall error"]) < 1
