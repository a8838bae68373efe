"""Keeps the index in step with the folder, behind the page."""

import os
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass

import watchfiles

from scenequery.errors import SceneQueryError
from scenequery.pipeline.index.catalogue import Catalogue
from scenequery.pipeline.photos.listing import IMAGE_SUFFIXES, Skipped
from scenequery.pipeline.search.collection import Collection

# A network drive sends no notice of a change, so while a page is open the folder is also walked.
LEAST_REST_SECONDS = 3
REST_SECONDS_AN_IMAGE = 1 / 2000
REST_AFTER_FAILURE_SECONDS = 30
# Building a large catalogue is slow, so indexing shows its progress only so often.
LEAST_SHOW_SECONDS = 1.5
INDEXING_PER_SECOND_SHOWN = 8


class _Stopped(BaseException):
    """Raised in the indexing thread to end it."""


@dataclass(frozen=True)
class Work:
    """A step that is under way."""

    step: str
    done: int = 0
    total: int = 0


class Follower:
    """Without `update` it reads no photo, and only takes in what other commands have indexed.

    Any thread may read `catalogue`, `skipped`, `work` and `error`.
    """

    def __init__(self, shown: Collection, update: bool, max_megapixels: float) -> None:
        index, labels = shown.index, shown.labels.file.path.parent
        self._own = Collection(
            shown.folder, shown.model, index.store.directory, labels, index.exclude, index.tile or 0
        )
        self._update, self._max_megapixels = update, max_megapixels
        self.catalogue: Catalogue = shown.catalogue
        self.skipped: list[Skipped] = index.status().skipped
        self.work = Work("Looking for images") if update else None
        self.error: str | None = None
        self._wanted, self._stopping = threading.Event(), threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._rested_at = self._show_at = float("inf")

    def start(self) -> None:
        self._wanted.set()
        threading.Thread(target=self._follow, daemon=True).start()
        if self._update:
            self._watcher.start()

    def stop(self) -> None:
        self._stopping.set()
        self._wanted.set()
        if self._watcher.is_alive():
            self._watcher.join(1)

    def look(self, now: bool = False) -> None:
        """Have the folder looked at again, if it has been a while."""
        if now or time.monotonic() > self._rested_at:
            self._wanted.set()

    def _follow(self) -> None:
        with suppress(_Stopped):
            while self._wanted.wait() and not self._stopping.is_set():
                self._rested_at = self._show_at = float("inf")
                self._wanted.clear()
                self.error = self._take_in_changes()
                rest = max(LEAST_REST_SECONDS, REST_SECONDS_AN_IMAGE * len(self.catalogue))
                rest += REST_AFTER_FAILURE_SECONDS if self.error else 0
                self.work, self._rested_at = None, time.monotonic() + rest

    def _take_in_changes(self) -> str | None:
        """Returns what went wrong. What was indexed until then is shown all the same."""
        own, limit = self._own, self._max_megapixels
        try:
            if self._update:
                self.skipped = own.update(max_megapixels=limit, progress=self._progress).skipped
            else:
                own.index.refresh()
                self.skipped = own.index.status().skipped
        except (SceneQueryError, OSError) as error:
            return str(error)
        except Exception as error:  # The page must hear of it, or it would wait for ever.
            traceback.print_exc()
            return repr(error)
        finally:
            with suppress(SceneQueryError, OSError):
                self._show()
        return None

    def _progress(self, step: str, done: int, total: int) -> None:
        if self._stopping.is_set():
            raise _Stopped
        self.work, now = Work(step, done, total), time.monotonic()
        if self._show_at == float("inf"):
            self._show_at = now + LEAST_SHOW_SECONDS
        elif now >= self._show_at and done < total:
            self._show()
            took = time.monotonic() - now
            self._show_at = now + max(LEAST_SHOW_SECONDS, INDEXING_PER_SECOND_SHOWN * took)

    def _show(self) -> None:
        self.catalogue = self._own.index.refresh()

    def _watch(self) -> None:
        """Where notices cannot be had, `look` still finds every change."""
        while not self._stopping.is_set():
            with suppress(OSError, RuntimeError):
                notices = watchfiles.watch(
                    self._own.index.root,
                    watch_filter=self._matters,
                    debounce=500,
                    stop_event=self._stopping,
                    ignore_permission_denied=True,
                    force_polling=False,
                )
                for _ in notices:
                    self._wanted.set()
            self._stopping.wait(REST_AFTER_FAILURE_SECONDS)

    def _matters(self, change: watchfiles.Change, path: str) -> bool:
        """An image, or what may be a folder of them. The index itself may lie in the folder."""
        if path.lower().endswith(IMAGE_SUFFIXES):
            return True
        ours = self._own.index.store.directory.resolve(), self._own.labels.file.path.resolve()
        return not (path.startswith(tuple(map(str, ours))) or os.path.isfile(path))
