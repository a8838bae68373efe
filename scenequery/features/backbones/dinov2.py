"""DINOv2-small (Oquab et al., 2023) as an ONNX graph, from the Transformers weights."""

import cv2
import numpy as np

from scenequery.features.backbones.graph import Graph

Weights = dict[str, np.ndarray]

WIDTH, HEADS, LAYERS, TOKEN_PIXELS = 384, 6, 12, 14
TRAINED_TOKENS_A_SIDE = 37
TAPPED_LAYERS = (8, 11)


def build(graph: Graph, weights: Weights) -> tuple[list[str], str]:
    """Add the network. Returns the token maps of the tapped layers, and the class token."""
    across = graph.side // TOKEN_PIXELS
    x = _embed(graph, weights, across)
    maps = []
    for layer in range(LAYERS):
        name = f"encoder.layer.{layer}"
        attended = _attention(graph, _norm(graph, x, weights, f"{name}.norm1"), weights, name)
        x = graph("Add", x, graph("Mul", attended, weights[f"{name}.layer_scale1.lambda1"]))
        y = _linear(graph, _norm(graph, x, weights, f"{name}.norm2"), weights, f"{name}.mlp.fc1")
        y = _linear(graph, graph("Gelu", y), weights, f"{name}.mlp.fc2")
        x = graph("Add", x, graph("Mul", y, weights[f"{name}.layer_scale2.lambda1"]))
        if layer in TAPPED_LAYERS:
            tokens = _norm(graph, x, weights, "layernorm")
            channels_first = graph("Transpose", graph("Gather", tokens, 1 + np.arange(across**2)))
            maps.append(graph.reshape(channels_first, 1, WIDTH, across, across))
    return maps, graph("Gather", tokens, np.array([0]))


def _embed(graph: Graph, weights: Weights, across: int) -> str:
    """The class token and one token per square of pixels, shape (1 + across ** 2, WIDTH)."""
    name = "embeddings.patch_embeddings.projection"
    kernel, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    squares = graph("Conv", graph.normalised_pixels(), kernel, bias, strides=[TOKEN_PIXELS] * 2)
    tokens = graph("Transpose", graph.reshape(squares, WIDTH, across**2))
    positions = weights["embeddings.position_embeddings"][0]
    trained = positions[1:].T.reshape(WIDTH, TRAINED_TOKENS_A_SIDE, TRAINED_TOKENS_A_SIDE)
    resized = [cv2.resize(m, (across, across), interpolation=cv2.INTER_CUBIC) for m in trained]
    placed = graph("Add", tokens, np.reshape(resized, (WIDTH, -1)).T)
    return graph("Concat", weights["embeddings.cls_token"][0] + positions[:1], placed, axis=0)


def _attention(graph: Graph, x: str, weights: Weights, layer: str) -> str:
    def heads(role: str, order: list[int]) -> str:
        projected = _linear(graph, x, weights, f"{layer}.attention.attention.{role}")
        return graph("Transpose", graph.reshape(projected, -1, HEADS, WIDTH // HEADS), perm=order)

    queries = graph("Mul", heads("query", [1, 0, 2]), np.array((WIDTH / HEADS) ** -0.5, np.float32))
    attention = graph("Softmax", graph("MatMul", queries, heads("key", [1, 2, 0])))
    mixed = graph("MatMul", attention, heads("value", [1, 0, 2]))
    merged = graph.reshape(graph("Transpose", mixed, perm=[1, 0, 2]), -1, WIDTH)
    return _linear(graph, merged, weights, f"{layer}.attention.output.dense")


def _linear(graph: Graph, x: str, weights: Weights, name: str) -> str:
    return graph("Gemm", x, weights[f"{name}.weight"], weights[f"{name}.bias"], transB=1)


def _norm(graph: Graph, x: str, weights: Weights, name: str) -> str:
    gain, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    return graph("LayerNormalization", x, gain, bias, epsilon=1e-6)
