"""A report: tables and plots on one page, with each also saved as a file of its own."""

import base64
import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath, write_atomically
from scenequery.pipeline.outputs import REPORT, Kind, output_file, output_folder, starts
from scenequery.pipeline.spreadsheet import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE = "report.html"
PANEL_INCHES = (4.2, 3.6)
PLOT = Kind("plot", ".png", starts(rb"\x89PNG.{,100}Software\0Matplotlib"), misleading=())


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""
    digits: int = 2
    brief: "Table | None" = None
    """What the page shows instead, where the file's columns would not fit."""

    @property
    def kind(self) -> Kind:
        """An earlier version of this table begins with the same heading."""
        heading = _as_csv([self.header[:1]]).removesuffix(b"\n")
        return Kind("table of this report", ".csv", starts(re.escape(heading) + b"[,\n]"))

    def content(self) -> bytes:
        return _as_csv([self.header, *self.rows])


@dataclass(frozen=True)
class Plot:
    title: str
    figure: "Figure"
    note: str = ""
    dpi: int = 110

    @property
    def kind(self) -> Kind:
        return PLOT

    def content(self) -> bytes:
        _add_fonts(self.figure)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # No installed font has it.
            self.figure.savefig(png := io.BytesIO(), format="png", dpi=self.dpi)
        return png.getvalue()


Section = Table | Plot


@dataclass
class Report:
    title: str
    notes: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    def files(self, folder: StrPath) -> list[Path]:
        """Where the page and then each section go. Refuses if any of them would cost a file."""
        target = output_folder(folder)
        files = [output_file(target / PAGE, REPORT)]
        for section in self.sections:
            name = re.sub(r"[^a-z0-9]+", "-", section.title.lower()).strip("-")[:80]
            files.append(output_file(target / f"{name}{section.kind.suffix}", section.kind))
        return files

    def write(self, folder: StrPath) -> Path:
        """Write report.html, and a CSV or PNG for each section. Returns the page."""
        page, *files = self.files(folder)
        contents = [section.content() for section in self.sections]
        shown = [
            (section, data_url("png", content))
            if isinstance(section, Plot)
            else (section.brief or section, None)
            for section, content in zip(self.sections, contents, strict=True)
        ]
        # The page goes first, because it is what marks the folder as a report's.
        render("report.html", page, kind=REPORT.name, report=self, shown=shown)
        for file, content in zip(files, contents, strict=True):
            write_atomically(file, content)
        return page


def report_folder(folder: StrPath) -> Path:
    """Check a folder for a report whose sections, and so whose file names, are not yet known."""
    target = output_folder(folder)
    if target.exists() and not output_file(target / PAGE, REPORT).exists():
        for file in sorted(target.iterdir()):
            if file.suffix.lower() in (".csv", PLOT.suffix):
                raise SceneQueryError(
                    f"{target} holds tables or pictures, such as {file.name}, that are not from a "
                    "report and could be lost. Name a new folder."
                )
    return target


def render(template: str, path: Path, **values: object) -> None:
    import jinja2

    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    write_atomically(path, templates.get_template(template).render(values).encode(errors="replace"))


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def panels(count: int, x: str, y: str, across: int = 3) -> tuple["Figure", list[Any]]:
    """A figure of so many labelled panels."""
    from matplotlib.figure import Figure

    columns, rows = min(count, across), -(-count // across)
    width, height = PANEL_INCHES if count > 1 else (6.4, 4.6)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, n + 1, xlabel=x, ylabel=y) for n in range(count)]
    for panel in axes:
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def literal(text: str) -> str:
    """Text that Matplotlib can encode, and will not read as mathematics."""
    return text.encode(errors="replace").decode().replace("$", r"\$")


def _add_fonts(figure: "Figure") -> None:
    """Names may be in a script that Matplotlib's own font lacks, and an installed one has."""
    from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
    from matplotlib.text import Text

    texts, families = figure.findobj(Text), ["sans-serif"]
    missing = {ord(c) for text in texts for c in text.get_text() if c.isprintable()}
    missing -= get_font(findfont(FontProperties())).get_charmap().keys()
    for font in fontManager.ttflist if missing else ():
        usual = (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name
        if usual and (found := missing & get_font(font.fname).get_charmap().keys()):
            families.append(font.name)
            missing -= found
    for text in texts if families[1:] else ():
        text.set_fontfamily(families)


def _as_csv(rows: Sequence[Sequence[object]]) -> bytes:
    write_csv(text := io.StringIO(), rows)
    return text.getvalue().encode(errors="replace")
