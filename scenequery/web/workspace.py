"""What the server holds between requests. None of it is the user's work, which is on disk."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager

from scenequery.errors import SceneQueryError
from scenequery.pipeline.index.catalogue import Catalogue
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.results import Results
from scenequery.web.follower import Follower, Work

NO_IMAGE = "That image is no longer in the folder."
MOST_KEPT = 200
MOST_KEPT_IMAGES = 8_000_000
"""Results take memory by the size of their catalogue."""


class GoneError(SceneQueryError):
    """An id that names no image, or results that are no longer kept."""


class Workspace:
    """Outside `using`, only the collection's folder, model and label file may be touched."""

    def __init__(self, collection: Collection, update: bool, max_megapixels: float) -> None:
        self.collection, self.max_megapixels = collection, max_megapixels
        self.follower = Follower(collection, update, max_megapixels)
        self.work: Work | None = None
        self._lock = threading.Lock()
        self._kept: OrderedDict[str, Results] = OrderedDict()
        self._run = secrets.token_hex(4)

    @contextmanager
    def using(self) -> Iterator[Collection]:
        """The collection, for one request at a time. It does not change meanwhile."""
        with self._lock:
            self.collection.index.adopt(self.follower.catalogue)
            try:
                yield self.collection
            finally:
                self.work = None

    def progress(self, step: str, done: int, total: int) -> None:
        self.work = Work(step, done, total)

    def state(self, catalogue: Catalogue) -> str:
        """Changes with the folder, the user's labels and the server. A page that has an older one
        asks again."""
        return f"{self._run} {catalogue.revision} {self.collection.labels.file.version()}"

    def keep(self, results: Results) -> str:
        """So that every page and the download are of the same images, whatever happens since."""
        self._kept[key := secrets.token_hex(8)] = results
        most = min(MOST_KEPT, MOST_KEPT_IMAGES // (len(results.catalogue) + 1) + 2)
        while len(self._kept) > most:
            self._kept.popitem(last=False)
        return key

    def kept(self, key: str) -> Results:
        if key not in self._kept:
            raise GoneError("These results were out of date, and have been renewed. Try again.")
        self._kept.move_to_end(key)
        return self._kept[key]


def row_of(catalogue: Catalogue, image: str) -> int:
    """An image's id is its content's digest, so it stays the same as the folder changes."""
    if not len(rows := catalogue.rows_of(bytes.fromhex(image))):
        raise GoneError(NO_IMAGE)
    return int(rows[0])
