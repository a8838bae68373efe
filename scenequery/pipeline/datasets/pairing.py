"""Which image a label file, or a name inside one, belongs to."""

import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

from scenequery.errors import SceneQueryError

IMAGE_FOLDERS = ("images", "JPEGImages", "image", "imgs", "img", "photos")
LABEL_NAME_ENDINGS = ("_gt", "_mask", "-mask", "_l", "_label", "_labels", "_seg", ".regions")

_UNTELLING = {"", ".", "..", *map(str.lower, IMAGE_FOLDERS)}


def pair_by_name(
    image_folder: Path, images: Sequence[Path], label_folder: Path, labels: Sequence[Path]
) -> dict[Path, Path]:
    """Give each image the label file of its own name. A name that fits two is an error."""
    whole, stems = defaultdict(list), defaultdict(list)
    for image in images:
        name = image.relative_to(image_folder).as_posix()
        whole[name].append(image)
        stems[os.path.splitext(name)[0]].append(image)
    exact = dict(stems) | dict(whole)
    loose: dict[str, list[Path]] = defaultdict(list)
    for name, owners in exact.items():
        loose[name.lower()] += owners
    bare: dict[str, list[Path]] = defaultdict(list)
    for name, owners in loose.items():
        bare[PurePosixPath(name).name] += owners

    pairs: dict[Path, Path] = {}
    for label in labels:
        stem = os.path.splitext(label.relative_to(label_folder).as_posix())[0]
        stems_meant = [stem] + [
            stem[: -len(ending)] for ending in LABEL_NAME_ENDINGS if stem.lower().endswith(ending)
        ]
        fits = [exact.get(name) or loose.get(name.lower()) for name in stems_meant]
        fits += [bare.get(name.lower()) for name in stems_meant]
        owners = next(filter(None, fits), [])
        if len(owners) > 1:
            wanted = f"{owners[0].relative_to(image_folder)}{label.suffix}"
            raise SceneQueryError(
                f"{label} could belong to {owners[0]} or to {owners[1]}. Name it after the whole "
                f"path of its image, as in {label_folder / wanted}."
            )
        if owners and pairs.setdefault(owners[0], label) != label:
            raise SceneQueryError(f"{owners[0]} has two label files: {pairs[owners[0]]}, {label}.")
    return dict(sorted(pairs.items()))


def unpaired(labels: Sequence[Path], pairs: dict[Path, Path]) -> list[str]:
    return sorted(map(str, set(labels) - set(pairs.values())))


def masks_among(pictures: Sequence[Path]) -> list[Path]:
    """The pictures named after another in their folder, as `a_mask.png` is after `a.jpg`."""
    names = {(p.parent, name.lower()) for p in pictures for name in (p.name, p.stem)}
    return [
        picture
        for picture in pictures
        if any(
            picture.stem.lower().endswith(ending)
            and (picture.parent, picture.stem.lower().removesuffix(ending)) in names
            for ending in LABEL_NAME_ENDINGS
        )
    ]


def telling_folders(written: str) -> list[str]:
    """The folders of a path that tell one image from a namesake, innermost first."""
    folders = written.lower().replace("\\", "/").split("/")[-2::-1]
    return [folder for folder in folders if folder not in _UNTELLING]


class ImageFinder:
    """Finds the image that a label file names, by as much of its path as still exists.

    A path may have lost or gained outer folders, but `night/1.jpg` is never `day/1.jpg`.
    """

    def __init__(self, folder: Path, images: Sequence[Path]) -> None:
        self._depth = len(folder.parts)
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for image in images:
            self._by_name[image.name.lower()].append(image)
            self._by_name[image.stem.lower()].append(image)

    def folders_of(self, image: Path) -> list[str]:
        return telling_folders("/".join(image.parts[self._depth :]))

    def find(self, written: str, labels: Path, home: Path | None = None) -> Path | None:
        """`home` is the folder that the label file describes; a bare name means an image in it."""
        relative, folders = PurePosixPath(written.replace("\\", "/")), telling_folders(written)
        candidates = [
            image
            for image in self._by_name.get(relative.name.lower(), [])
            if all(a == b for a, b in zip(self.folders_of(image), folders, strict=False))
        ]
        if home:
            at_home = [image for image in candidates if image.is_relative_to(home)]
            candidates = at_home if at_home or len(relative.parts) == 1 else candidates
        if len(candidates) < 2:
            return next(iter(candidates), None)
        beside = os.path.abspath(labels.parent / relative)

        def closeness(image: Path) -> tuple[bool, int, bool, int]:
            folders = zip(image.parts[-2::-1], relative.parts[-2::-1], strict=False)
            shared = list(takewhile(lambda pair: pair[0] == pair[1], folders))
            exact = os.path.abspath(image) == beside
            return exact, len(shared), image.name == relative.name, -len(image.parts)

        best, second = sorted(candidates, key=closeness, reverse=True)[:2]
        if closeness(best) == closeness(second):
            raise SceneQueryError(f"{labels} names {written!r}, which could be {best} or {second}.")
        return best
