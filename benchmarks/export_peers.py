# /// script
# dependencies = ["torch", "transformers", "onnx", "onnxscript"]
# ///
"""Export the peers' networks to ONNX: uv run benchmarks/export_peers.py FOLDER

The weights are random, which changes no arithmetic. PyTorch stays out of the product's own
environment.
"""

import sys
from pathlib import Path

import torch
import transformers


class FirstOutput(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.network(pixel_values=pixels)[0]


def main(folder: Path) -> None:
    clip = transformers.CLIPVisionConfig(image_size=256, patch_size=32, hidden_act="gelu")
    segformer = transformers.SegformerConfig(num_labels=150)
    peers = {
        "clip": (transformers.CLIPVisionModelWithProjection(clip), (8, 3, 256, 256)),
        "siglip": (
            transformers.SiglipVisionModel(transformers.SiglipVisionConfig()),
            (1, 3, 224, 224),
        ),
        "segformer": (transformers.SegformerForSemanticSegmentation(segformer), (1, 3, 512, 512)),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, (network, shape) in peers.items():
        example = (torch.zeros(shape),)
        torch.onnx.export(
            FirstOutput(network).eval(), example, folder / f"{name}.onnx", input_names=["pixels"]
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
