"""The fixed projections that make features small."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

BASES = Path(__file__).parent / "bases"


def load_basis(name: str) -> dict[str, np.ndarray]:
    """Arrays that ship with the package, fitted once to everyday photos."""
    stored = load_file(BASES / f"{name}.safetensors")
    return {part: array.astype(np.float32) for part, array in stored.items()}
