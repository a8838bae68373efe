"""SigLIP 2 (Tschannen et al., 2025), which puts pictures and text into one space."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.functional import normalize

from scenequery.features.backbones.weights import download
from scenequery.features.grid import resample

REPOSITORY = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
SIDE, TOKENS_A_SIDE, TEXT_TOKENS = 224, 14, 64

_loading = threading.Lock()


@torch.no_grad()
def see(pixels: np.ndarray, grid: int) -> np.ndarray:
    """A vector for the whole picture, then one for each patch: shape (1 + grid * grid, 768).

    A patch's vector is what the pooling head would give if it attended to that token alone.
    """
    with _loading:
        network = _network("SiglipVisionModel")
    seen = network(torch.tensor(pixels).permute(2, 0, 1)[None] / 127.5 - 1)
    head, tokens = network.head, seen.last_hidden_state[0]
    weight, bias = (
        p.chunk(3)[2] for p in (head.attention.in_proj_weight, head.attention.in_proj_bias)
    )
    pooled = head.attention.out_proj(tokens @ weight.T + bias)
    pooled = normalize(pooled + head.mlp(head.layernorm(pooled)))
    patches = resample(pooled.T.reshape(-1, TOKENS_A_SIDE, TOKENS_A_SIDE).numpy(), grid)
    return np.vstack([normalize(seen.pooler_output).numpy(), patches])


@torch.no_grad()
def read(prompts: Sequence[str]) -> np.ndarray:
    """A unit vector for each prompt."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(_folder())
    padding = {"padding": "max_length", "max_length": TEXT_TOKENS, "truncation": True}
    batches = (list(prompts[start : start + 16]) for start in range(0, len(prompts), 16))
    network = _network("SiglipTextModel")
    vectors = [
        network(**tokenizer(b, return_tensors="pt", **padding)).pooler_output for b in batches
    ]
    return normalize(torch.cat(vectors)).numpy()


@cache
def _network(name: str) -> Any:
    return getattr(transformers, name).from_pretrained(_folder()).eval()


@cache
def _folder() -> str:
    # Each half would otherwise list the other half's weights as unexpected.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        download(REPOSITORY, REVISION, name)
    return str(download(REPOSITORY, REVISION, "model.safetensors").parent)
