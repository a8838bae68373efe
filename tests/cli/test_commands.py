"""The commands' contract."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from scenes import mask_of

from scenequery.cli.terminal import print_table


@pytest.fixture
def search(cli, held_out, model_file):
    def run(*arguments, query="sky 20-40%", **options):
        return cli(
            "search", held_out / "images", query, "--model", model_file, *arguments, **options
        )

    return run


def test_search_prints_paths_json_and_csv_alike(search, held_out):
    plain, answer = search(), json.loads(search("--json").stdout)
    paths = plain.stdout.splitlines()
    assert "of them right" in plain.stderr and paths == search("-0").stdout.split("\0")[:-1]
    assert paths == [row["path"] for row in csv.DictReader(io.StringIO(search("--csv").stdout))]
    assert paths == [result["path"] for result in answer["results"]]
    chances = [result["probability"] for result in answer["results"]]
    assert chances == sorted(chances, reverse=True)
    low, high = answer["forecast"]["precision_interval"]
    assert low <= answer["forecast"]["precision"] <= high
    for result in answer["results"]:
        assert result["coverage"]["sky"] == pytest.approx(
            100 * (mask_of(held_out, result["path"]) == 0).mean(), abs=6
        )


def test_the_papers_methods_give_null_for_what_they_lack(search):
    interleaved, mapping = (
        json.loads(search("--json", "--method", m).stdout) for m in ("interleaved", "Mapping")
    )
    assert (
        interleaved["forecast"]["precision"] > 0
        and interleaved["forecast"]["recall_interval"] is None
    )
    assert mapping["forecast"]["precision"] is None and mapping["results"][0]["probability"] is None


def test_nothing_matching_is_not_an_error(search):
    answer = json.loads(search("--json", query="brick wall >90%").stdout)
    assert answer["results"] == [] and answer["forecast"]["precision"] is None
    assert search("--forecast-only").stdout == ""


@pytest.mark.parametrize(
    ("arguments", "query", "message"),
    [
        ([], "skye >5%", "nearest is 'sky'"),
        (["--min-precision", "1", "--min-recall", "1"], "sky 20-22%", "best that can be met"),
        (["--min-recall", "90"], "sky", "0 to 1"),
        (["--method", "serial"], "sky, grass", "one concept"),
        (["--model", "missing"], "sky", "--model is given 2 times"),
        (["--index", os.devnull], "sky", os.devnull),
    ],
)
def test_a_mistake_exits_2_with_one_message(search, arguments, query, message):
    refused = search(*arguments, query=query, status=2)
    assert refused.stdout == "" and message in refused.stderr and refused.stderr.count("\n") == 1


def test_a_missing_model_is_named(cli, photos):
    assert "no model file" in cli("search", photos, "sky", "--model", "missing", status=2).stderr


def test_links_overwrite_nothing(search, tmp_path):
    paths = search().stdout.splitlines()
    (mine := tmp_path / os.path.basename(paths[0])).write_text("mine")
    for _ in range(2):
        assert f"{len(paths)} as symbolic links" in search("--link-to", tmp_path).stderr
    assert mine.read_text() == "mine"
    assert sorted(str(p.readlink()) for p in tmp_path.iterdir() if p != mine) == sorted(paths)


def test_names_stay_text(cli, photos, model, tmp_path, capsys):
    names = ["=1+1", "<b>", "[red]"]
    replace(model, concepts=names, featured=names, measured=names).save(odd := tmp_path / "odd")
    shutil.copy(photos / "000.jpg", photos / "<script>.jpg")
    options = ("--model", odd, "--html", tmp_path / "a.html", "--csv")
    found = cli("search", photos, "=1+1 0-100%, <b> 0-100%", *options)
    page = (tmp_path / "a.html").read_text()
    assert found.stdout.startswith("path,'=1+1,<b>") and page.count("data:image/jpeg") == 13
    assert "<script>" not in page and "<b>" not in page and "&lt;script&gt;.jpg" in page
    print_table(["name"], [["[red]\x1b[2J"]])
    assert "[red]\\x1b[2J" in capsys.readouterr().out


def test_index_export_and_similar(cli, photos, model_file, tmp_path):
    options = ("--model", model_file, "--index", tmp_path / "index")
    assert json.loads(cli("index", photos, *options, "--json").stdout) == {
        "indexed": 12,
        "reused": 0,
        "skipped": [],
        "passed_over": 0,
        "counted_all": True,
    }
    cli("export", photos, "-o", tmp_path / "a.csv", "--ranges", *options)
    rows = list(csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text())))
    assert len(rows) == 12 and all(float(r["grass_low"]) < float(r["grass_high"]) for r in rows)

    command = ("similar", photos, photos / "000.jpg", "--top", 5, "--ask", 3, "--json", *options)
    first, second = (
        json.loads(cli(*command, "--session", tmp_path / "s.json").stdout) for _ in range(2)
    )
    assert (len(first["results"]), len(first["pool"]), set(first["pool"][0])) == (
        5,
        3,
        {"path", "rank"},
    )
    assert not {p["path"] for p in first["pool"]} & {p["path"] for p in second["pool"]}


def test_train_calibrate_and_evaluate(cli, training_set, held_out, tmp_path):
    understood = cli("train", training_set, "--dry-run").stdout
    assert "brick wall" in understood and "unknown pixels" in understood
    trained = json.loads(
        cli("train", training_set, "-o", tmp_path / "m", "--preset", "classic", "--json").stdout
    )
    assert trained["images"] == 60 and 20 < trained["coverage"]["sky"] < 45
    cli("calibrate", held_out, "--model", tmp_path / "m", "-o", tmp_path / "c")
    assert "calibrated on" in cli("evaluate", held_out, "--model", tmp_path / "c", status=2).stderr
    assert "brick wall" in cli("card", "--model", tmp_path / "c").stdout
    scored = cli("evaluate", held_out, "--model", tmp_path / "m", "--concepts", "Sky", "--json")
    assert list(json.loads(scored.stdout)["concepts"]) == ["sky"]


def test_predict(cli):
    result = json.loads(
        cli("predict", "10-30", "--p", 0.9, "--q", 0.9, "--system", "18-34", "--json").stdout
    )
    assert result == {
        "system": [18, 34],
        "precision": pytest.approx(0.855, abs=0.002),
        "recall": pytest.approx(0.864, abs=0.002),
    }


def test_demo(cli, backbone, tmp_path):
    backbone("mobilenet")
    assert "chelsea-0.jpg" in cli("demo", cwd=tmp_path).stdout
    assert "data:image/jpeg" in (tmp_path / "scenequery-demo.html").read_text()


def test_without_network_or_weights_the_message_says_what_to_do(cli, photos, tmp_path):
    offline = {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path),
        "XDG_CACHE_HOME": str(tmp_path),
        "HOME": str(tmp_path),
    }
    assert "SCENEQUERY_WEIGHTS" in cli("index", photos, status=2, env=os.environ | offline).stderr


def test_searching_an_indexed_folder_imports_nothing_heavy(search, held_out, model_file):
    search()
    command = [
        "-X",
        "importtime",
        "-m",
        "scenequery",
        "search",
        held_out / "images",
        "sky",
        "--model",
        model_file,
    ]
    lines = subprocess.run(
        [sys.executable, *command], capture_output=True, text=True
    ).stderr.splitlines()
    imported = {line.split("|")[-1].strip() for line in lines}
    assert "numpy" in imported
    assert not imported & {"sklearn", "scipy", "cv2", "PIL", "onnxruntime", "pydantic", "rich"}
