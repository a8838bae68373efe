import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from scenes import write_dataset, write_photos

import scenequery
from scenequery.features.extractor import Extractor
from scenequery.pipeline.config import TrainConfig
from scenequery.pipeline.photos import decoding
from scenequery.pipeline.training import fit

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the user's own index or labels."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("SCENEQUERY_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def short_training(request, monkeypatch):
    """The made-up scenes are learned in a quarter of the steps that a few real photos need."""
    if "model_file" not in request.fixturenames:  # Some tests train that model again, to compare.
        monkeypatch.setattr(fit, "NetworkSettings", partial(fit.NetworkSettings, least_steps=100))


@pytest.fixture(scope="session")
def training_set(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("train"), count=60, seed=0)


@pytest.fixture(scope="session")
def held_out(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("test"), count=70, seed=1)


@pytest.fixture(scope="session")
def model_file(training_set, tmp_path_factory):
    """A model that needs no download."""
    path = tmp_path_factory.mktemp("model") / "classic.safetensors"
    scenequery.train(training_set, path, config=TrainConfig(preset="classic", folds=3, epochs=1))
    return path


@pytest.fixture(scope="session")
def model(model_file):
    return scenequery.Model.load(model_file)


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", count=12, seed=2)


@pytest.fixture
def collection(held_out, model, tmp_path):
    folder = shutil.copytree(held_out / "images", tmp_path / "collection")
    collection = scenequery.Collection(folder, model)
    collection.update()
    return collection


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that have been opened as images."""
    names, read = [], decoding.read_picture
    monkeypatch.setattr(
        decoding, "read_picture", lambda path, *a: names.append(Path(path).name) or read(path, *a)
    )
    return names


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("SCENEQUERY_DATA")) or not Path(folder).is_dir():
        pytest.skip("SCENEQUERY_DATA does not name the public data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def backbone():
    """Skips the test unless a backbone's weights can be had."""

    def require(kind):
        extractor = Extractor(kind)
        try:
            extractor.describe([np.zeros((extractor.side, extractor.side, 3), np.uint8)])
        except scenequery.SceneQueryError as error:
            pytest.skip(str(error))

    return require


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "scenequery", *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, errors="surrogateescape", **options
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
