"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scenequery.retrieval.goals import Aim

Folder = Annotated[Path, Argument(metavar="FOLDER", help="A folder of images, at any depth.")]
ModelFile = Annotated[
    Path | None,
    Option("--model", metavar="FILE", help="A trained model. Default: the built-in one."),
]
IndexFolder = Annotated[
    Path | None,
    Option("--index", metavar="DIR", help="Where the index is. Default: your data folder."),
]
NoUpdate = Annotated[bool, Option("--no-update", help="Use the index as it is; read no photo.")]
Megapixels = Annotated[float, Option(help="Refuse larger images from their header.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
GoalOption = Annotated[Aim, Option(case_sensitive=False, help="What to maximise.")]
MinPrecision = Annotated[
    float | None, Option(help="The least share of results that are right, 0-1.")
]
MinRecall = Annotated[float | None, Option(help="The least share of matches that are found, 0-1.")]
