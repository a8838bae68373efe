"""TOML configuration: datasets, and the choices that make a model."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from scenequery.errors import SceneQueryError
from scenequery.features.extractor import FeatureKind
from scenequery.files import data_sets_folder, read_text
from scenequery.pipeline.photos.tiles import checked_tile
from scenequery.retrieval.lexicon import concept_name

DetectorKind = Literal["network", "clusters", "words"]
LabelFormat = Literal["masks", "labelme", "coco", "yolo", "patches"]
Schema = TypeVar("Schema", bound=BaseModel)

PRESETS: dict[str, tuple[FeatureKind, DetectorKind]] = {
    "fast": ("mobilenet", "network"),
    "accurate": ("dinov2", "network"),
    "classic": ("classic", "network"),
    "paper": ("histograms", "clusters"),
}
_ON_MASKS = ("datasets", "features", "detector", "concepts")
_CHOOSING = ("grid", "tile", "optional_concepts", "least_patch_f1")
KEYS_IN_USE = {
    "network": (*_ON_MASKS, *_CHOOSING, "epochs", "absence_weight", "start_from_words"),
    "clusters": (*_ON_MASKS, *_CHOOSING, "absence_weight"),
    "words": (*_ON_MASKS, "photos", "mentored_photos", "steps"),
    "names": ("photos", "words"),
}
DATA_PREFIX = "$SCENEQUERY_DATA"


def _located(path: Path, info: ValidationInfo) -> Path:
    """A config's paths start from its own folder, or from the public data sets."""
    if info.context is None:
        return path.expanduser()
    path = _portable(path)
    if path.parts[:1] == (DATA_PREFIX,):
        return data_sets_folder().joinpath(*path.parts[1:])
    return info.context["folder"] / path.expanduser()


def _portable(path: Path) -> Path:
    return Path(str(path).replace("\\", "/"))


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Name = Annotated[str, AfterValidator(concept_name), Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(_listed)]
Location = Annotated[Path, AfterValidator(_located)]
Inside = Annotated[Path, AfterValidator(_portable)]


class Strict(BaseModel):
    """A table whose keys may be in any letter case, and whose misspelt keys are named."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        table = {key.lower().replace("-", "_"): value for key, value in table.items()}
        for key in table.keys() - cls.model_fields.keys():
            near = difflib.get_close_matches(key, cls.model_fields, n=1)
            hint = f" Did you mean {near[0]!r}?" if near else ""
            raise ValueError(f"unknown key {key!r}.{hint} Keys: {', '.join(cls.model_fields)}")
        return table


class DatasetConfig(Strict):
    """Where a dataset is, and what its classes mean. Only `path` is needed."""

    path: Location
    format: LabelFormat | None = None
    images: Inside | None = None
    labels: Inside | None = None
    masks: Inside | None = None
    classes: Inside | None = None
    rename: dict[Name, Names] = {}
    background: Names = []
    unknown: Names = []
    left_out: bool = False
    """For the "words" detector: also train without its words' masks, to see how such words err."""

    @model_validator(mode="after")
    def _said_once(self) -> Self:
        if self.labels and self.masks:
            raise ValueError("`labels` and `masks` mean the same; give one")
        classes = [*self.rename, *set(self.background), *set(self.unknown)]
        if len(set(classes)) < len(classes):
            twice = max(classes, key=classes.count)
            raise ValueError(f"{twice!r} is in more than one of `rename`, `background`, `unknown`")
        return self


def _dataset_table(value: object) -> object:
    return {"path": value} if isinstance(value, str | Path) else value


DatasetEntry = Annotated[DatasetConfig, BeforeValidator(_dataset_table)]
DatasetEntries = Annotated[list[DatasetEntry], BeforeValidator(_listed)]


class PhotosConfig(Strict):
    """A folder without labels. Of more than `most` photos, a fixed random choice is used."""

    path: Location
    most: int = Field(2000, ge=1)


PhotosEntry = Annotated[PhotosConfig, BeforeValidator(_dataset_table)]


class TrainConfig(Strict):
    datasets: DatasetEntries = []
    photos: Annotated[list[PhotosEntry], BeforeValidator(_listed)] = []
    mentored_photos: Annotated[list[PhotosEntry], BeforeValidator(_listed)] = []
    """For the "words" detector: more photos, which only the `accurate` head labels for `fast`."""
    words: Names = []
    """Words to add to the preset's built-in model, as the teacher sees them in `photos`."""
    preset: Annotated[str, AfterValidator(str.lower)] = "fast"
    features: FeatureKind | None = None
    detector: DetectorKind | None = None
    grid: int = Field(10, ge=2, le=32)
    tile: Annotated[int | None, AfterValidator(checked_tile)] = None
    folds: int = Field(5, ge=2, le=20)
    seed: int = Field(0, ge=0, lt=2**32)
    epochs: int = Field(60, ge=1, le=1000)
    start_from_words: bool = True
    """Let the network also see what the built-in word head makes of each patch."""
    steps: int = Field(3200, ge=10, le=1_000_000)
    concepts: Names = []
    optional_concepts: Names = []
    least_patch_f1: float = Field(0.5, ge=0, le=1)
    absence_weight: dict[Name, PositiveFloat] = {}
    """How much more an image without a concept counts, for concepts that must not be imagined."""
    card: str = ""

    @property
    def feature_kind(self) -> FeatureKind:
        return self.features or PRESETS[self.preset][0]

    @property
    def detector_kind(self) -> DetectorKind:
        return self.detector or PRESETS[self.preset][1]

    def refuse_idle_keys(self) -> None:
        """Once all the parts are joined, refuse a setting that this kind of training ignores."""
        kind = "names" if self.words else self.detector_kind
        used = {"preset", "folds", "seed", "card", *KEYS_IN_USE[kind]}
        if not self.optional_concepts:
            used -= {"least_patch_f1"}
        given = {key for key in self.model_fields_set if getattr(self, key) not in (None, [], {})}
        if kind != "words" and any(dataset.left_out for dataset in self.datasets):
            given.add("left_out")
        for key in sorted(given - used):
            training = "words by name" if self.words else f'this "{kind}" detector'
            raise SceneQueryError(f"`{key}` has no effect when training {training}. Leave it out.")
        if self.words and (self.preset not in ("fast", "accurate") or not self.photos):
            raise SceneQueryError("Words need a folder of photos, and the preset fast or accurate.")

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.preset not in PRESETS:
            raise ValueError(f"unknown preset {self.preset!r}. Presets: {', '.join(PRESETS)}")
        if self.detector_kind == "clusters" and self.feature_kind != "histograms":
            raise ValueError('the "clusters" detector needs features = "histograms"')
        return self


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = " Write a Windows path in 'single quotes'." if "\\" in read_text(path) else ""
        raise SceneQueryError(f"{path} is not valid TOML: {error}.{hint}") from None


def read_config(schema: type[Schema], path: Path) -> Schema:
    return validated(schema, read_toml(path), path)


def validated(schema: type[Schema], content: object, source: Path | None = None) -> Schema:
    """Check a table, or JSON text, against a schema; an error names the file and the key."""
    context = None if source is None else {"folder": source.parent}
    try:
        if isinstance(content, str):
            return schema.model_validate_json(content, context=context)
        return schema.model_validate(content, context=context)
    except ValidationError as error:
        first = error.errors()[0]
        keys = [str(key) for key in first["loc"] if "[" not in str(key)]  # Not a union's branches.
        place = [str(source or ""), ".".join(keys)]
        message = first["msg"].removeprefix("Value error, ")
        raise SceneQueryError(": ".join(filter(None, [*place, message]))) from None
