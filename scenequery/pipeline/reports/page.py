"""A report: tables and plots on one page, with each also saved as a file of its own."""

import base64
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scenequery.files import StrPath, write_atomically
from scenequery.pipeline.spreadsheet import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANEL_INCHES = (4.2, 3.6)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""
    digits: int = 2


@dataclass(frozen=True)
class Plot:
    title: str
    figure: "Figure"
    note: str = ""


Section = Table | Plot


@dataclass
class Report:
    title: str
    notes: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    def write(self, folder: StrPath) -> Path:
        """Write report.html, and a CSV or PNG for each section. Returns the page."""
        target, shown = Path(folder), list[tuple[Section, str | None]]()
        for section in self.sections:
            name = re.sub(r"[^a-z0-9]+", "-", section.title.lower()).strip("-")[:80]
            if isinstance(section, Table):
                write_csv(text := io.StringIO(), [section.header, *section.rows])
                write_atomically(target / f"{name}.csv", text.getvalue().encode(errors="replace"))
                shown.append((section, None))
            else:
                section.figure.savefig(png := io.BytesIO(), format="png", dpi=110)
                write_atomically(target / f"{name}.png", png.getvalue())
                shown.append((section, data_url("png", png.getvalue())))
        render("report.html", target / "report.html", report=self, shown=shown)
        return target / "report.html"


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
    """Text that Matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")
