"""What the server holds between requests: the collection, its indexing, and open feedback loops."""

import secrets
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass

from scenequery.errors import SceneQueryError
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.search.feedback_loop import FeedbackLoop

MOST_LOOPS = 16
# Refreshing a large catalogue is slow, so it may take at most this share of the time.
REFRESH_SHARE = 0.2


class GoneError(SceneQueryError):
    """An id that names no image or loop."""


class _Stopped(Exception):
    """Raised in the indexing thread to end it."""


@dataclass
class Indexing:
    running: bool = False
    done: int = 0
    total: int = 0
    error: str | None = None


class Workspace:
    """Hold `lock` to use the collection or a loop."""

    def __init__(self, collection: Collection, max_megapixels: float) -> None:
        self.collection, self.max_megapixels = collection, max_megapixels
        self.lock = threading.Lock()
        self.indexing = Indexing()
        self._loops: OrderedDict[str, FeedbackLoop] = OrderedDict()
        self._refresh_after = 0.0
        self._stopping = threading.Event()

    def start_indexing(self) -> None:
        self.indexing = Indexing(running=True)
        threading.Thread(target=self._index, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def refresh(self) -> None:
        started = time.monotonic()
        if started >= self._refresh_after or not self.indexing.running:
            self.collection.index.refresh()
            self._refresh_after = started + (time.monotonic() - started) / REFRESH_SHARE

    def row(self, image_id: str) -> int:
        """An image's id is its content's digest, so it stays the same as the index grows."""
        rows = self.collection.catalogue.rows_of(bytes.fromhex(image_id))
        if not len(rows):
            raise GoneError("That image is not in the index.")
        return int(rows[0])

    def keep(self, loop: FeedbackLoop) -> str:
        self._loops[key := secrets.token_hex(8)] = loop
        if len(self._loops) > MOST_LOOPS:
            self._loops.popitem(last=False)
        return key

    def loop(self, key: str) -> FeedbackLoop:
        if key not in self._loops:
            raise GoneError("This refinement has ended. Start again from an image.")
        self._loops.move_to_end(key)
        return self._loops[key]

    def _index(self) -> None:
        def progress(step: str, done: int, total: int) -> None:
            if self._stopping.is_set():
                raise _Stopped
            self.indexing.done, self.indexing.total = done, total

        shown = self.collection
        try:
            own = Collection(
                shown.folder,
                shown.model,
                shown.index.store.directory,
                shown.labels.path.parent,
                shown.index.exclude,
                shown.index.tile or 0,
            )
            own.update(max_megapixels=self.max_megapixels, progress=progress)
        except (SceneQueryError, OSError) as error:
            self.indexing.error = str(error)
        except _Stopped:
            pass
        finally:
            self.indexing.running = False
