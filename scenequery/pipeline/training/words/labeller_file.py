"""The labeller that ships: a vocabulary, the teacher's vector for each word, and a few weights."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from scenequery.files import write_atomically
from scenequery.pipeline.model import BUILT_IN
from scenequery.pipeline.training.words import teacher
from scenequery.pipeline.training.words.labeller import Arrays, Labeller
from scenequery.pipeline.training.words.vocabulary import Vocabulary, Word

PATH = BUILT_IN["fast"].with_name("labeller.safetensors")


def save_labeller(vocabulary: Vocabulary, text: np.ndarray, weights: Arrays, path: Path) -> None:
    words = {name: w.model_dump(exclude_defaults=True) for name, w in vocabulary.words.items()}

    content = save(weights | {"text": text.astype(np.float16)}, {"words": json.dumps(words)})
    write_atomically(path, content)


def load_labeller(names: Sequence[str] = ()) -> Labeller:
    """Any of `names` that its vocabulary lacks joins it, and needs the teacher's text half."""
    with safe_open(PATH, "numpy") as file:
        tables, keys = json.loads(file.metadata()["words"]), file.keys()
        arrays = {key: file.get_tensor(key) for key in keys}
    words = {name: Word(**table) for name, table in tables.items()}
    new = {name: Word(layer="part") for name in names if name not in words}
    text = arrays.pop("text").astype(np.float32)
    if new:
        text = np.vstack([text, teacher.read(Vocabulary(new).prompts)])
    return Labeller(Vocabulary(words | new), text, arrays)
