"""Results as a folder of links."""

import filecmp
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath, replacing
from scenequery.pipeline.outputs import output_folder
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.results import Results


def link_to(answer: Results, folder: StrPath) -> list[Path]:
    """Link each selected image into a folder. A name that is taken gets a number.

    Where symbolic links are not allowed, as for most Windows users, it makes hard links, and
    failing those, copies. `describe_links` says which.
    """
    target = link_folder(folder, answer.collection)
    target.mkdir(parents=True, exist_ok=True)
    links, tried = dict[Path, None](), dict[str, Iterator[int]]()
    for source in map(Path, answer.paths):
        for number in tried.setdefault(source.name, count(1)):
            link = target / (
                source.name if number == 1 else f"{source.stem}-{number}{source.suffix}"
            )
            if not os.path.lexists(link):
                _link(link, source)
            elif link in links or not _stands_for(link, source):
                continue
            links[link] = None
            break
    return list(links)


def link_folder(folder: StrPath, collection: Collection) -> Path:
    """The path, once it is known to be fit for links to this collection's images."""
    target = output_folder(folder)
    if target.resolve().is_relative_to(collection.index.root):
        raise SceneQueryError(
            f"{target} is inside the searched folder, where the links would be found as photos. "
            "Choose a folder outside it."
        )
    return target


def describe_links(links: Sequence[Path]) -> str:
    """What `link_to` made, in plain words."""

    def kind(link: Path) -> str:
        if link.is_symlink():
            return "symbolic links"
        shared = link.stat().st_nlink > 1
        return (
            "hard links (editing one edits the photo; deleting one does not)"
            if shared
            else "copies"
        )

    counts = Counter(map(kind, links))
    return " and ".join(f"{number:,} as {name}" for name, number in counts.items()) or "none"


def _link(link: Path, source: Path) -> None:
    for make, original in ((link.symlink_to, source), (link.hardlink_to, source.resolve())):
        try:
            return make(original)
        except FileExistsError:
            raise
        except OSError:
            continue  # No privilege, a file system without such links, or another drive.
    with replacing(link) as draft:
        shutil.copyfile(source, draft)
    return shutil.copystat(source, link)


def _stands_for(link: Path, source: Path) -> bool:
    """Whether an earlier run could have left this for the image."""
    if link.is_symlink():
        return os.path.realpath(link) == os.path.realpath(source)
    return source.exists() and (link.samefile(source) or filecmp.cmp(link, source, shallow=False))
