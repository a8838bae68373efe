"""A first search, on the photos that scikit-learn and scikit-image ship."""

from importlib.util import find_spec
from itertools import product
from pathlib import Path

from scenequery.files import StrPath, data_folder, replacing
from scenequery.pipeline.model import ModelLike
from scenequery.pipeline.outputs import CONTACT_SHEET, output_file
from scenequery.pipeline.photos.decoding import opened
from scenequery.pipeline.reports.contact_sheet import contact_sheet
from scenequery.pipeline.search.answer import Answer
from scenequery.pipeline.search.coverage_search import search
from scenequery.pipeline.workers import Progress, silent

QUERY = "cat >30% or flowers >10% or motorbike >20%"
PHOTOS = {
    "sklearn": ("datasets/images/china.jpg", "datasets/images/flower.jpg"),
    "skimage": (
        *("data/rocket.jpg", "data/camera.png", "data/astronaut.png"),
        *("data/chelsea.png", "data/coffee.png", "data/motorcycle_left.png"),
    ),
}
CROP_SHARE = 0.6


def demo(
    output: StrPath = "scenequery-demo.html",
    *,
    model: ModelLike = None,
    progress: Progress = silent,
) -> Answer:
    """Search the sample photos and write the answer as a contact sheet."""
    output_file(output, CONTACT_SHEET)
    answer = search(
        write_demo_photos(data_folder() / "demo"), QUERY, model=model, progress=progress
    )
    contact_sheet(answer, output)
    return answer


def write_demo_photos(folder: Path) -> Path:
    """Each photo whole, and six overlapping crops of it."""
    for package, names in PHOTOS.items():
        spec = find_spec(package)
        for source in (Path(str(spec and spec.origin)).parent / name for name in names):
            with opened(source) as stored:
                photo = stored.convert("RGB")
            width, height = (round(CROP_SHARE * side) for side in photo.size)
            corners = product(
                (0, (photo.height - height) // 2, photo.height - height), (0, photo.width - width)
            )
            crops = [photo.crop((left, top, left + width, top + height)) for top, left in corners]
            for number, picture in enumerate([photo, *crops]):
                if not (path := folder / f"{source.stem}-{number}.jpg").exists():
                    with replacing(path) as draft:
                        picture.save(draft, quality=90)
    return folder
