"""Every example in the manual runs, in the order of its page."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from scenequery import Collection
from scenequery.cli import app
from scenequery.pipeline.config import TrainConfig, read_config
from scenequery.pipeline.reports.demo import write_demo_photos

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ONLY_PARSED = ("serve", "--scheduler", "--words", "configs/")
"""These wait for a person, a cluster or a long job. Other tests run their like."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language, text=""):
    pages = [page for page in PAGES if any(text in block for block in blocks(page, language))]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@pytest.fixture(scope="module")
def pictures(backbone, tmp_path_factory):
    backbone("mobilenet")
    backbone("dinov2")
    return write_demo_photos(tmp_path_factory.mktemp("user") / "Pictures")


@pytest.fixture
def desk(pictures, training_set, held_out, tmp_path, monkeypatch):
    """A working folder and a home with all that the examples name."""
    for variable in ("XDG_CACHE_HOME", "HF_HOME"):  # Downloads stay where they are.
        usual = Path.home() / ".cache" / ("huggingface" if variable == "HF_HOME" else "")
        monkeypatch.setenv(variable, os.environ.get(variable, str(usual)))
    monkeypatch.setenv("HOME", str(pictures.parent))
    monkeypatch.chdir(tmp_path)
    for name, photo in zip("abc", ("china-0", "china-1", "flower-0"), strict=True):
        shutil.copy(pictures / f"{photo}.jpg", f"{name}.jpg")
    for name, dataset in (("train", training_set), ("test", held_out)):
        shutil.copytree(dataset, f"my-data/{name}", ignore=shutil.ignore_patterns("0[2-9]?.*"))
    for number, photo in enumerate(sorted(held_out.glob("images/0[0-3]?.jpg"))):
        Path(district := f"streets/{'north' if number % 2 else 'south'}").mkdir(
            parents=True, exist_ok=True
        )
        exif = Image.Exif()
        exif[ExifTags.IFD.GPSInfo] = {
            1: "N",
            2: (52.0, number, 0.0),
            3: "E",
            4: (0.0, number % 7, 0.0),
        }
        Image.open(photo).save(Path(district, photo.name), exif=exif)
    labels = shutil.copytree("my-data/test", "sample-labelled")
    Path(labels, "classes.txt").write_text("sky\ngrass\ntree\nbackground")
    collection = Collection(pictures)
    collection.update()
    lesson = collection.teach("pagoda roof")
    lesson.paint(lesson.offer(random=True).row, [True] * 30 + [False] * 70)


@pages_with("sh", "scenequery ")
def test_commands(page, desk, cli):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        words = shlex.split(line.removeprefix("uv run "), comments=True)
        if words[:1] != ["scenequery"]:
            continue
        arguments, target = (words[1:-2], words[-1]) if ">" in words else (words[1:], None)
        if any(word.startswith(ONLY_PARSED) for word in arguments):
            app.commands[arguments[0]].make_context(arguments[0], arguments[1:])
            assert all((ROOT / word).exists() for word in arguments if word.startswith("configs/"))
        elif (done := cli(*arguments)) and target:
            Path(target).write_text(done.stdout)


@pages_with("python")
def test_python(page, desk):
    script = "".join(blocks(page, "python"))
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pages_with("toml", "[[datasets]]")
def test_configs(page, tmp_path):
    for block in blocks(page, "toml"):
        (path := tmp_path / "config.toml").write_text(block)
        assert read_config(TrainConfig, path).datasets
