"""The one way out for the images that `search` and `similar` find."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import option

import scenequery
from scenequery.cli import options
from scenequery.cli.options import PATH, flag
from scenequery.cli.terminal import print_paths, print_table, tell
from scenequery.errors import SceneQueryError
from scenequery.pipeline.outputs import CONTACT_SHEET, output_file
from scenequery.pipeline.spreadsheet import write_csv

if TYPE_CHECKING:
    from scenequery import Collection
    from scenequery.pipeline.search.results import Results

output_options = options.together(
    options.as_json,
    flag("--csv", "as_csv", help="Print CSV."),
    flag("-0", "null", help="End each path with NUL, for xargs -0."),
    option("--html", type=PATH, metavar="FILE", help="Write a contact sheet."),
    option("--link-to", type=PATH, metavar="DIR", help="Link the results into a folder."),
)


@dataclass(frozen=True)
class Output:
    as_json: bool = False
    as_csv: bool = False
    null: bool = False
    html: Path | None = None
    link_to: Path | None = None

    @classmethod
    def taken_from(cls, given: dict[str, Any]) -> "Output":
        output = cls(**{name: given.pop(name) for name in cls.__annotations__})
        if output.as_json + output.as_csv + output.null > 1:
            raise SceneQueryError("Choose one of --json, --csv and -0.")
        return output

    def check(self, collection: "Collection") -> None:
        """A mistake should show before a long wait for the index, not after it."""
        if self.html:
            output_file(self.html, CONTACT_SHEET)
        if self.link_to:
            from scenequery.pipeline.reports.links import link_folder

            link_folder(self.link_to, collection)

    def write_files(self, results: "Results") -> None:
        if self.html:
            scenequery.contact_sheet(results, self.html)
        if self.link_to:
            from scenequery.pipeline.reports.links import describe_links

            links = scenequery.link_to(results, self.link_to)
            tell(f"Images in {self.link_to}: {describe_links(links)}.")

    def print(self, results: "Results") -> None:
        if self.as_csv:
            write_csv(sys.stdout, results.table())
        elif self.null or not sys.stdout.isatty():
            print_paths(results.paths, "\0" if self.null else "\n")
        elif len(results):
            header, *rows = ([*row[1:], row[0]] for row in results.table())
            print_table(list(map(str, header)), rows)
