"""A dataset that comes as a zip file, as labelling tools and the web app export them."""

import atexit
import shutil
import tempfile
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from scenequery.errors import SceneQueryError
from scenequery.pipeline.config import DatasetConfig
from scenequery.pipeline.datasets.pairing import IMAGE_FOLDERS

MOST_BYTES = 20 * 10**9
MOST_FILES = 1_000_000


def unzipped(config: DatasetConfig) -> DatasetConfig:
    """A config that names a zip file, pointed at its contents. They last as long as the process."""
    if config.path.suffix.lower() != ".zip" or not config.path.is_file():
        return config
    scratch = Path(tempfile.mkdtemp(prefix="scenequery-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    try:
        with ZipFile(config.path) as archive:
            entries = archive.infolist()
            if len(entries) > MOST_FILES or sum(e.file_size for e in entries) > MOST_BYTES:
                raise SceneQueryError(
                    f"{config.path} holds over {MOST_BYTES // 10**9} GB or {MOST_FILES:,} files. "
                    "Unpack it, and name the folder."
                )
            archive.extractall(folder := scratch / config.path.name)
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise SceneQueryError(f"Cannot unpack {config.path}: {error}.") from None
    folder.mkdir(exist_ok=True)
    return config.model_copy(update={"path": _unwrapped(folder)})


def _unwrapped(folder: Path) -> Path:
    """Zipping a folder puts all of it one level down."""
    held = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
    wraps = len(held) == 1 and held[0].is_dir()
    return (
        held[0] if wraps and held[0].name.lower() not in map(str.lower, IMAGE_FOLDERS) else folder
    )
