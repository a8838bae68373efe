"""An argument works or is refused, no output costs a file, and both show before the long work."""

import shlex
import shutil
import sys
from pathlib import Path

import click
import pytest

from scenequery.cli import app, main


@pytest.fixture
def refused(tmp_path, photos, model_file, home, monkeypatch, capsys):
    """Runs a command that must exit 2 with one line, having indexed and changed nothing."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(model_file, "m")
    Path("c.toml").write_text("datasets = 'missing'")
    Path("empty.toml").touch()
    Path("run.toml").write_text("kind = 'chain'\ntest = 'missing'")
    Path("labels.csv").write_text("path,match\n/a.jpg,1\n")
    Path("coco.json").write_text('{"images": [], "annotations": []}')
    Path("site").mkdir()
    Path("site/report.html").write_text("<!doctype html><h1>Mine</h1>")
    Path("plots").mkdir()
    shutil.copy("photos/000.jpg", "plots/forecast-against-actual.png")
    Path("soft").symlink_to("photos/000.jpg")
    Path("hard").hardlink_to("photos/001.jpg")
    Path("dangling").symlink_to("photos/new.jpg")
    Path("to-m").symlink_to("m")

    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run(line):
        before = files()
        monkeypatch.setattr(sys, "argv", ["scenequery", *shlex.split(line)])
        with pytest.raises(SystemExit, match="2"):
            main()
        out, message = capsys.readouterr()
        assert out == "" and message.count("\n") == 1
        assert files() == before and not list(home.rglob("*.view"))
        return message

    return run


WRITERS = [
    "search photos sky --model m --html",
    "demo --model m -o",
    "export photos --model m -o",
    "train c.toml -o",
    "calibrate c.toml --model m -o",
    "similar photos photos/000.jpg --model m --session",
]


@pytest.mark.parametrize("command", WRITERS)
def test_no_output_replaces_a_file_of_another_kind(refused, command):
    for name in ("photos/000.jpg", "soft", "hard", "labels.csv", "coco.json", "site/report.html"):
        assert f"{Path(name)} is not an earlier" in refused(f"{command} {name}")
    for name in ("photos/new.JPG", "dangling"):
        assert "cannot be written as" in refused(f"{command} {name}")
    assert "is a folder" in refused(f"{command} photos")
    assert "is not a folder" in refused(f"{command} labels.csv/out")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --config c.toml -o c.toml", "is an input"),
        ("train empty.toml photos -o empty.toml", "is an input"),
        ("calibrate c.toml --model m -o to-m", "is an input"),
        ("export photos --model m -o m", "not an earlier CSV export"),
        ("export photos --model m --taught sky -o site", "not empty"),
        ("evaluate c.toml --report site", "not an earlier report"),
        ("evaluate c.toml --report plots", "not an earlier plot"),
        ("evaluate c.toml --report soft", "not a folder"),
        ("run run.toml -o site", "not an earlier report"),
        ("run run.toml -o plots", "not from a report"),
        ("run run.toml -o run.toml", "not a folder"),
        ("search photos sky --model m --link-to photos/best", "inside the searched folder"),
        ("export photos --model m -o s.xlsx", "cannot be written as .xlsx"),
        ("export photos --random-only", "--random-only has no effect without --taught"),
        ("export photos --taught sky --ranges -o out", "--ranges has no effect"),
        ("search photos sky --distribution uniform", "--distribution has no effect"),
        ("search photos sky --method mapping --goal recall", "--goal has no effect"),
        ("search photos sky --method serial --top 3", "--top has no effect"),
        ("search photos sky --top 3 --min-recall 0.5", "--min-recall has no effect"),
        ("search photos sky --forecast-only --csv", "--csv has no effect"),
        ("search photos sky --forecast-only -0", "-0 has no effect"),
        ("index photos --no-update --jobs 2", "--jobs has no effect"),
        ("index photos --no-update --max-megapixels 5", "--max-megapixels has no effect"),
        ("index photos --no-update --jobs 2 --scheduler unused", "--jobs has no effect"),
        ("train c.toml --dry-run -o new", "A dry run writes nothing"),
        ("calibrate c.toml --dry-run -o new", "A dry run writes nothing"),
        ("evaluate c.toml --concepts ,", "list of concepts is empty"),
        ("predict 10-30 --p .9 --q .9 --system 18-34 --goal recall", "--goal has no effect"),
        ("predict 10-30 --p .9 --q .9 --system 18-34 --method plain", "--method has no effect"),
        ("predict 10-30 --p .9 --q .9 --method mapping --min-recall .9", "--min-recall has no"),
        ("serve missing --browser --no-browser", "--browser/--no-browser is given 2 times"),
        ("export photos -o a.csv --output=b.csv", "-o/--output is given 2 times"),
    ],
)
def test_refused(refused, line, message):
    assert message in refused(line)


def test_no_command_takes_two_values_for_one(refused):
    for name, command in app.commands.items():
        for option in command.params:
            if isinstance(option, click.Option) and not (option.is_flag or option.multiple):
                flag = option.opts[0]
                assert "given 2 times" in refused(f"{name} {flag} 1 {flag} 2")


def test_repeatable_options_and_spelt_out_defaults_are_accepted(photos, model_file, capsys):
    def run(command, line):
        arguments = [command, str(photos), "--model", str(model_file), *line.split()]
        app.main(arguments, standalone_mode=False)
        return capsys.readouterr().out.splitlines()

    assert len(run("search", "sky --top 3 --goal joint --distribution complete")) == 3
    best = run("similar", "--relevant 003.jpg --relevant 004.jpg --top 2")
    assert {Path(path).name for path in best} == {"003.jpg", "004.jpg"}
