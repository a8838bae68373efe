"""Inputs made from the public data sets, kept in the work folder between runs."""

import os
import shutil
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

import scenequery
from scenequery.files import data_sets_folder
from scenequery.pipeline.datasets.source import files_under
from scenequery.pipeline.index.store import File, Records
from scenequery.pipeline.model import Detections
from scenequery.pipeline.workers import map_in_threads, silent
from scenequery.retrieval.estimates import FULL, Estimates

WORK = Path(os.environ.get("SCENEQUERY_BENCHMARKS", "runs/benchmarks")).absolute()
DATA = data_sets_folder()


@cache
def sources() -> list[Path]:
    folders = ("corel", "everyday/images", "stanford/test/images", "msrc/test/images")
    return [path for folder in folders for path in files_under(DATA / folder)]


def _random_box(size: tuple[int, int], random: np.random.Generator) -> tuple[float, ...]:
    return tuple((np.abs([0, 0, 1, 1] - random.uniform(0, 0.15, 4)) * (size * 2)).tolist())


def photos(count: int, size: tuple[int, int] = (320, 240)) -> Path:
    """Distinct random crops of real photos, a thousand to a sub-folder."""
    folder = WORK / f"photos-{count}-{size[0]}"

    def write(number: int) -> None:
        if (path := folder / f"{number // 1000:03}/{number:06}.jpg").exists():
            return
        random = np.random.default_rng(number)
        with Image.open(sources()[number % len(sources())]) as photo:
            crop = photo.convert("RGB").resize(size, box=_random_box(photo.size, random))
        if size[0] > 2000:  # Grain, so that an enlargement costs as much to decode as a photo.
            grain = random.integers(-6, 7, (*size[::-1], 1), np.int16)
            crop = Image.fromarray((crop + grain).clip(0, 255).astype(np.uint8))
        path.parent.mkdir(parents=True, exist_ok=True)
        crop.save(path, quality=90)

    map_in_threads(write, range(count), "Writing", silent)
    return folder


def linked_photos(count: int) -> Path:
    """Many files that cost little disk: hard links to 5,000 distinct ones."""
    folder, originals = WORK / f"links-{count}", files_under(photos(5000))
    if not folder.exists():
        copies = shutil.copytree(originals[0].parents[1], folder / ".copies")
        originals = files_under(copies)
        for number in range(count):
            (path := folder / f"{number // 1000:03}/{number:06}.jpg").parent.mkdir(exist_ok=True)
            path.hardlink_to(originals[number % len(originals)])
    return folder


def repeated_stanford(times: int) -> Path:
    """Stanford's training set, each image under so many random crops."""
    source, folder = DATA / "stanford/train", WORK / f"stanford-{times}"
    if not folder.exists():
        random = np.random.default_rng(0)
        for part in ("images", "masks"):
            (folder / part).mkdir(parents=True)
        for image in files_under(source / "images"):
            photo, mask = Image.open(image), Image.open(source / f"masks/{image.stem}.png")
            for copy in range(times):
                box, name = _random_box(photo.size, random), f"{image.stem}-{copy}"
                photo.resize(photo.size, box=box).save(folder / f"images/{name}.jpg", quality=90)
                mask.resize(mask.size, Image.Resampling.NEAREST, box).save(
                    folder / f"masks/{name}.png"
                )
        shutil.copy(source / "classes.txt", folder)
    return folder


def indexed(folder: Path) -> scenequery.Collection:
    collection = scenequery.Collection(folder, index=WORK / "index")
    collection.update()
    return collection


def perturbed(count: int) -> scenequery.Collection:
    """An index of real records with noise added. It has no photos and no patch features."""
    real = indexed(photos(5000))
    collection = scenequery.Collection(WORK / f"absent-{count}", index=WORK / f"index-{count}")
    random, estimates = np.random.default_rng(0), real.view.estimates
    maps = real.store.maps(real.model, real.view.digests_of(range(len(real)))).transpose(0, 2, 1)
    for start in range(collection.store.size(collection.root)[0], count, len(real)):
        coverage = estimates.coverage * random.lognormal(0, 0.1, estimates.coverage.shape)
        embeddings = estimates.embeddings + random.integers(-3, 4, estimates.embeddings.shape)
        noisy = Estimates(
            coverage.clip(0, FULL).astype(np.uint16),
            estimates.doubt,
            estimates.novelty,
            embeddings.clip(-127, 127).astype(np.int8),
        )
        digests = [random.bytes(16) for _ in range(len(real))]
        found = Detections(maps, real.view.counts.transpose(1, 0, 2), noisy)
        records = Records.of(digests, found, np.zeros((len(real), 0), np.uint8))
        files = [File(f"{start:07}/{n:04}.jpg", 1, digest) for n, digest in enumerate(digests)]
        collection.store.add(collection.root, collection.model, files, [records])
    return collection
