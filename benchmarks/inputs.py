"""Inputs made from the public data sets, kept in the work folder between runs."""

import os
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

import scenequery
from scenequery.files import data_sets_folder
from scenequery.pipeline.datasets.source import files_under
from scenequery.pipeline.index.file_table import File
from scenequery.pipeline.index.store import Records, code_rows
from scenequery.pipeline.workers import map_in_threads, silent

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


def geotiff(side: int) -> Path:
    """A folder with one square scene, laid from the aerial images."""
    import rasterio

    if not (path := WORK / f"scene-{side}/scene.tif").exists():
        path.parent.mkdir(exist_ok=True)
        scenes = [
            np.asarray(Image.open(p).crop((0, 0, 512, 512))).transpose(2, 0, 1)
            for p in files_under(DATA / "aerial/images")
        ]
        where = {
            "crs": "EPSG:32640",
            "transform": rasterio.Affine(0.5, 0, 320000, 0, -0.5, 2790000),
        }
        with rasterio.open(
            path, "w", "GTiff", side, side, 3, dtype="uint8", tiled=True, **where
        ) as file:
            for number, (y, x) in enumerate(np.ndindex(side // 512, side // 512)):
                file.write(
                    scenes[number % len(scenes)],
                    window=rasterio.windows.Window(512 * x, 512 * y, 512, 512),
                )
    return path.parent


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
    random, model, index = np.random.default_rng(0), real.model, collection.index
    codes = real.index.store.codes(model, real.catalogue.digests_of(range(len(real))))
    stored = np.frombuffer(b"".join(codes.codes), np.uint8).reshape(len(real), -1).copy()
    scales = stored[:, :4].copy().view("<f4")
    for start in range(index.files.size()[0], count, len(real)):
        stored[:, :4] = (scales * random.lognormal(0, 0.05, scales.shape)).astype("<f4").view("u1")
        looks = real.catalogue.embeddings + random.integers(-3, 4, (len(real), 128))
        digests = np.frombuffer(random.bytes(16 * len(real)), "V16").tolist()
        features = [
            (model.extractor.key, digest, bytes(look), b"", None, None)
            for digest, look in zip(digests, looks.clip(-127, 127).astype(np.int8), strict=True)
        ]
        rows = code_rows(model, digests, replace(codes, codes=list(map(bytes, stored))))
        files = [File(f"{start:07}/{n:04}.jpg", 1, digest) for n, digest in enumerate(digests)]
        with index.store.database.transaction() as connection:
            index.store.save(connection, Records(digests, features, rows))
            index.files.save(connection, files)
        taken = random.integers(946684800, 1767225600, len(files)).tolist()
        index.files.save_facts(
            (f.name, 1, None, t, None, None, 320, 240) for f, t in zip(files, taken, strict=True)
        )
    return collection
