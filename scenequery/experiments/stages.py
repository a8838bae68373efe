"""Finished stages of an experiment, kept under a fingerprint of all that went into them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, Self, TypeVar

import xxhash
from pydantic import BaseModel, TypeAdapter, ValidationError, model_validator

from scenequery.errors import SceneQueryError
from scenequery.files import write_atomically
from scenequery.pipeline.config import DatasetConfig, Location, Strict, TrainConfig
from scenequery.pipeline.model import BUILT_IN, Model, as_model
from scenequery.pipeline.photos.listing import content_digest, list_files
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.training.described import Described
from scenequery.pipeline.training.held_out import read_for
from scenequery.pipeline.training.train import train
from scenequery.pipeline.workers import Progress

Result = TypeVar("Result")

ModelSource = TrainConfig | Path | str | None
"""How to train a model, a model file, a built-in model's name, or None for the default."""


class Experiment(Strict):
    kind: str
    title: str = ""
    about: str = ""


class WithModel(Strict):
    """Names a model file, or says how to train one. With neither, the built-in model is used."""

    model: Literal["fast", "accurate"] | Location | None = None
    train: TrainConfig | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.model and self.train:
            raise ValueError("give `model` or `train`, not both")
        return self

    @property
    def source(self) -> ModelSource:
        return self.train or self.model

    @property
    def provenance(self) -> str:
        """Names the model, and the data that the other fields give."""
        model = Path(self.model or "fast").name
        if self.train:
            model = f"{self.train.preset}, trained on {_named(self.train.datasets)}"
        data = _named([value for key, value in self if key not in ("model", "train")])
        return f"Model: {model}. Data: {data or 'a held-out part of those'}."


def _named(value: object) -> str:
    """The folders in a setting, without where the user keeps things."""
    if isinstance(value, list):
        return ", ".join(filter(None, map(_named, value)))
    path = value.path if isinstance(value, DatasetConfig) else value
    return "/".join(path.resolve().parts[-2:]) if isinstance(path, Path) else ""


def name_prefix(image: Path) -> str:
    """What comes before the first underscore: MSRC's category, or CamVid's drive."""
    return image.name.partition("_")[0]


class Stages:
    def __init__(self, folder: Path, progress: Progress) -> None:
        self.folder, self.progress = folder / "stages", progress
        self.reused: list[str] = []
        self._made: set[Path] = set()

    def result(
        self, name: str, inputs: object, kind: type[Result], compute: Callable[[], Result]
    ) -> Result:
        """Anything that can be written as JSON."""
        path, adapter = self._path(inputs, "json"), TypeAdapter(kind)
        with suppress(OSError, ValidationError):
            return self._reusing(name, path, adapter.validate_json(path.read_bytes()))
        result = compute()
        write_atomically(path, adapter.dump_json(result))
        self._made.add(path)
        return result

    def model(self, source: ModelSource) -> Model:
        if not isinstance(source, TrainConfig):
            return as_model(source)
        path = self._path(source, "safetensors")
        with suppress(SceneQueryError):
            return self._reusing(f"training ({source.preset})", path, Model.load(path))
        self._made.add(path)
        path.unlink(missing_ok=True)  # A damaged file would be refused as an output.
        return train(output=path, config=source, progress=self.progress)

    def indexed(self, folder: Path, source: ModelSource) -> Collection:
        """A collection with an index of the experiment's own, and none of the user's lessons."""
        collection = Collection(folder, self.model(source), self.folder / "index", self.folder)
        collection.update(progress=self.progress)
        return collection

    def described(self, datasets: Sequence[DatasetConfig], model: Model) -> Described:
        return read_for(model, datasets, self.progress, model.tile)

    def _path(self, inputs: object, suffix: str) -> Path:
        text = ascii((_code_digest(), _fingerprint(inputs)))
        return self.folder / f"{xxhash.xxh3_64_hexdigest(text.encode())}.{suffix}"

    def _reusing(self, name: str, path: Path, result: Result) -> Result:
        if path not in self._made and name not in self.reused:
            self.reused.append(name)
        return result


def _fingerprint(value: object) -> object:
    """The value, with each path replaced by the state of the files there."""
    if isinstance(value, DatasetConfig):
        root = value.path.parent if value.path.is_file() else value.path
        named = [
            root / part for part in (value.images, value.labels, value.masks, value.classes) if part
        ]
        return value.model_dump_json(exclude={"path"}), _fingerprint([root, *named])
    if isinstance(value, BaseModel):
        return _fingerprint(list(value))
    if isinstance(value, list | tuple):
        return [_fingerprint(item) for item in value]
    if isinstance(value, Path):
        return content_digest(value) if value.is_file() else list_files(value, ("",)).digest()
    return value


@cache
def _code_digest() -> list[bytes]:
    """Results of another version of the program are not reused."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return [content_digest(path) for path in [*BUILT_IN.values(), *sources]]
