"""The paper's figures beside ours."""

from scenequery.experiments.paper_printed import beside
from scenequery.pipeline.reports.page import Report, Table


def test_the_page_has_both_figures_in_one_cell_and_the_file_keeps_numbers(tmp_path):
    ours = Table("A", ["query", "precision", "recall"], [("sky", 84.04, None)], digits=1)
    page = Report("", [], [beside(ours, [(85.4, 88.9)])]).write(tmp_path).read_text("utf-8")
    assert ">84.0 (85.4) ✓<" in page and ">- (88.9)<" in page
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == "sky,84.04,,85.4,88.9,precision"
