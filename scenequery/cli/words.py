"""The commands that describe a model."""

from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING

from click import argument, command

import scenequery
from scenequery.cli import options
from scenequery.cli.terminal import print_json, print_table, tell

if TYPE_CHECKING:
    from scenequery import Model

QUALITY = (
    "Quality is out of fold: patch F1 against people's masks, or average precision against the "
    "teacher's model-made labels."
)


@command()
@argument("text", required=False)
@options.model
@options.as_json
def words(text: str | None, model: Path | None, as_json: bool) -> None:
    """List the words that can be searched, or those nearest to TEXT."""
    loaded = scenequery.Model.load(model or "fast")
    entries = scenequery.words(text, model=loaded)
    if as_json:
        print_json({"words": entries})
    elif entries:
        rows = [(*astuple(e)[:4], ", ".join(e.kind_of), ", ".join(e.synonyms)) for e in entries]
        print_table(["word", "quality", "against", "images", "a kind of", "also"], rows)
        tell(f"{len(entries):,} of {len(loaded.concepts):,} words. {QUALITY}")
    else:
        tell(str(loaded.lexicon.unknown(str(text))))


@command()
@options.model
@options.as_json
def card(model: Path | None, as_json: bool) -> None:
    """Show a model's sources and measured quality."""
    loaded = scenequery.Model.load(model or "fast")
    facts = loaded.card
    if as_json:
        print_json(facts)
        return
    tell(f"Trained on {facts['images']} images of {', '.join(facts['sources'])}. {facts['about']}")
    print_quality(loaded, stderr=False)
    if len(loaded.concepts) > len(loaded.featured):
        tell(f"`scenequery words` lists all {len(loaded.concepts):,} words.")


def print_quality(model: "Model", stderr: bool) -> None:
    """The featured concepts. A column that none of them has is left out."""
    quality = {name: model.card["quality"][name] for name in model.featured}
    titles = {
        "patch_f1": "patch F1, out of fold",
        "coverage_error": "coverage error",
        "agreement": "agreement with the teacher",
        "images": "images",
    }
    keys = [key for key in titles if any(key in figures for figures in quality.values())]
    rows = [(name, *map(figures.get, keys)) for name, figures in quality.items()]
    print_table(["concept", *(titles[key] for key in keys)], rows, stderr)
