"""The FOLDER that several commands take, with its options."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from click import get_current_context

import scenequery
from scenequery.cli.options import refuse
from scenequery.cli.terminal import progress_bars, tell, tell_skipped

if TYPE_CHECKING:
    from scenequery import Collection
    from scenequery.pipeline.index.folder import IndexReport


@dataclass
class Folder:
    """The values of `options.folder`."""

    folder: Path
    model: Path | None
    index: Path | None
    exclude: tuple[str, ...]
    tile: int | None
    no_update: bool
    max_megapixels: float

    @cached_property
    def collection(self) -> "Collection":
        collection = scenequery.Collection(
            self.folder, self.model, self.index, exclude=self.exclude, tile=self.tile
        )
        if self.no_update:
            collection.index.check_indexed()
        else:
            collection.index.check()
        return collection

    def update(self, jobs: int | None = None, scheduler: str | None = None) -> "IndexReport":
        if self.no_update:
            refuse("--jobs", "--scheduler", "--max-megapixels", when="with --no-update")
            return self.collection.index.status()
        with progress_bars() as progress:
            report = self.collection.update(
                jobs=jobs,
                scheduler=scheduler,
                max_megapixels=self.max_megapixels,
                progress=progress,
            )
        tell_skipped(report.skipped)
        if report.passed_over and report.indexed and get_current_context().command.name != "index":
            tell(report.summary())
        return report
