"""What the functions that write may replace, and what they leave behind."""

import errno
import os
import shutil
import stat
from pathlib import Path

import pytest

import scenequery
from scenequery import SceneQueryError
from scenequery.pipeline.outputs import CONTACT_SHEET, COVERAGES, MODEL, output_file
from scenequery.pipeline.reports.links import describe_links
from scenequery.pipeline.reports.page import Plot, Report, Table, panels, report_folder

FIRST_RELEASE = Path(__file__).parents[2] / "fixtures" / "outputs-1"


@pytest.fixture
def answer(photos, model):
    return scenequery.search(photos, "grass", top=3, model=model)


@pytest.fixture
def writers(answer):
    return {
        "sheet": lambda path: scenequery.contact_sheet(answer, path),
        "table": lambda path: scenequery.export(answer.collection, path, ranges=True),
        "model": answer.collection.model.save,
        "loop": scenequery.similar(answer.collection, "000.jpg").save,
    }


def test_each_output_replaces_its_own_kind_and_no_other(writers, tmp_path):
    others = [
        tmp_path / "photos/000.jpg",
        Report("A").write(tmp_path),
    ]
    for name, write in writers.items():
        write(tmp_path / name)
    for name, write in writers.items():
        for other in [*others, *(tmp_path / kind for kind in writers if kind != name)]:
            before = Path(other).read_bytes()
            with pytest.raises(SceneQueryError, match="not an earlier"):
                write(other)
            assert Path(other).read_bytes() == before
        write(tmp_path / name)


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_a_replaced_file_keeps_its_permissions_and_its_links(writers, tmp_path):
    for name, write in writers.items():
        (path := tmp_path / name).touch()
        path.chmod(0o640)
        os.utime(path, (0, 0))
        (link := tmp_path / f"to-{name}").symlink_to(path)
        write(link)
        status = path.stat()
        assert link.is_symlink() and status.st_size > 0 and status.st_mtime > 0
        assert stat.S_IMODE(status.st_mode) == 0o640


def test_a_tilde_is_the_home_folder(writers, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    for name, write in writers.items():
        write(f"~/{name}")
        assert (tmp_path / name).is_file()


def test_a_read_only_file_is_refused(tmp_path, monkeypatch):
    (path := tmp_path / "a.csv").touch()
    monkeypatch.setattr(os, "access", lambda *_: False)  # Modes do not bind root.
    with pytest.raises(SceneQueryError, match="read-only"):
        output_file(path, COVERAGES)


def test_a_device_is_written_to(answer):
    scenequery.export(answer.collection, os.devnull)
    assert not Path(os.devnull).is_file()


def test_outputs_of_the_first_release_are_recognised(tmp_path):
    folder = shutil.copytree(FIRST_RELEASE, tmp_path / "old")
    assert output_file(folder / "sheet.html", CONTACT_SHEET) and report_folder(folder)
    model = shutil.copy(FIRST_RELEASE.parent / "format-1/model.safetensors", folder)
    assert output_file(model, MODEL)


def test_a_report_replaces_only_its_own_files(tmp_path):
    def report(value):
        plot = Plot("Curve", panels(1, "x", "y")[0])
        return Report(f"Run {value}", [], [Table("Images", ["seen", "kept"], [(value, 0)]), plot])

    (tmp_path / "mine.csv").write_text("a,b\n")
    report(1).write(tmp_path)
    report(2).write(tmp_path)
    assert (tmp_path / "images.csv").read_text() == "seen,kept\n2,0\n"
    (tmp_path / "images.csv").write_text("name,place\n")
    with pytest.raises(SceneQueryError, match=r"images\.csv is not an earlier"):
        report(3).write(tmp_path)
    assert "Run 2" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("forbidden", "made"),
    [
        ([], "symbolic links"),
        (["symlink_to"], "hard links"),
        (["symlink_to", "hardlink_to"], "copies"),
    ],
)
def test_links_fall_back_and_overwrite_nothing(answer, tmp_path, monkeypatch, forbidden, made):
    def unprivileged(*_):
        raise OSError(errno.EINVAL, "A required privilege is not held by the client")

    for name in forbidden:
        monkeypatch.setattr(Path, name, unprivileged)
    (folder := tmp_path / "best").mkdir()
    (mine := folder / Path(answer.paths[0]).name).write_text("mine")
    photos = [Path(path).read_bytes() for path in answer.paths]
    links = scenequery.link_to(answer, folder)
    assert scenequery.link_to(answer, folder) == links and set(folder.iterdir()) == {mine, *links}
    assert [link.read_bytes() for link in links] == photos and mine.read_text() == "mine"
    assert describe_links(links).startswith(f"3 as {made}")
    assert answer.collection.update().indexed == 0
