"""Fit the labeller: python tools/fit_labeller.py

It reads the vocabulary in configs/words, and learns from the first dataset of builtin.toml.
Run it after any change to the vocabulary, and then train the built-in models again.
"""

from pathlib import Path

import numpy as np
import xxhash

from scenequery.cli.terminal import progress_bars
from scenequery.pipeline.datasets.dataset import dataset_configs, read_datasets
from scenequery.pipeline.training.words import teacher
from scenequery.pipeline.training.words.labeller import fit_labeller, usual_sight
from scenequery.pipeline.training.words.labeller_file import PATH, save_labeller
from scenequery.pipeline.training.words.study import cached, sight_of
from scenequery.pipeline.training.words.vocabulary import Vocabulary, read_vocabulary
from scenequery.pipeline.workers import map_in_threads

CONFIGS = Path(__file__).parents[1] / "configs"


def text_vectors(vocabulary: Vocabulary) -> np.ndarray:
    """A general word, which the teacher is never asked about, lies amid its kinds."""
    prompts = np.array(vocabulary.prompts)[vocabulary.asked].tolist()
    name = xxhash.xxh3_64_hexdigest("\n".join(prompts).encode())
    asked = cached(f"{name}-text", lambda: {"vectors": teacher.read(prompts)})["vectors"]
    text = vocabulary.within[vocabulary.asked].T.astype(np.float32) @ asked
    text[vocabulary.asked] = asked
    return text / np.linalg.norm(text, axis=1, keepdims=True)


def main() -> None:
    vocabulary = read_vocabulary(CONFIGS / "words")
    text = text_vectors(vocabulary)
    dataset = read_datasets(dataset_configs(CONFIGS / "builtin.toml")[0])
    with progress_bars() as progress:
        sights = map_in_threads(sight_of, dataset.images, "Asking the teacher", progress)
    classes = np.array(vocabulary.columns_of(dataset.concepts))
    weights = fit_labeller(vocabulary, text, usual_sight(sights), sights, dataset.present, classes)
    save_labeller(vocabulary, text, weights, PATH)


if __name__ == "__main__":
    main()
