"""MobileNetV3-Large (Howard et al., 2019) as an ONNX graph, from timm's weights."""

import numpy as np

from scenequery.features.backbones.graph import Graph

Weights = dict[str, np.ndarray]

# Per stage: its blocks, the stride of the first, and the activation.
STAGES = [
    (1, 1, "Relu"),
    (2, 2, "Relu"),
    (3, 2, "Relu"),
    (4, 2, "HardSwish"),
    (2, 1, "HardSwish"),
    (3, 2, "HardSwish"),
]


def build(graph: Graph, weights: Weights) -> tuple[list[str], str]:
    """Add the network. Returns its maps at strides 8, 16 and 32, and the mean of the last."""
    x = graph("HardSwish", _conv(graph, graph.normalised_pixels(), weights, "conv_stem", "bn1", 2))
    stage_outputs = []
    for stage, (blocks, stride, activation) in enumerate(STAGES):
        for block in range(blocks):
            name = f"blocks.{stage}.{block}"
            if stage == 0:
                y = graph(activation, _conv(graph, x, weights, f"{name}.conv_dw", f"{name}.bn1"))
                y = _conv(graph, y, weights, f"{name}.conv_pw", f"{name}.bn2")
            else:
                y = _bottleneck(graph, x, weights, name, 1 if block else stride, activation)
            x = graph("Add", y, x) if block or stage == 0 else y
        stage_outputs.append(x)
    last = graph("HardSwish", _conv(graph, x, weights, "blocks.6.0.conv", "blocks.6.0.bn1"))
    maps = [stage_outputs[2], stage_outputs[4], last]
    return maps, graph("Flatten", graph("GlobalAveragePool", last))


def _bottleneck(
    graph: Graph, x: str, weights: Weights, name: str, stride: int, activation: str
) -> str:
    x = graph(activation, _conv(graph, x, weights, f"{name}.conv_pw", f"{name}.bn1"))
    x = graph(activation, _conv(graph, x, weights, f"{name}.conv_dw", f"{name}.bn2", stride))
    if f"{name}.se.conv_reduce.weight" in weights:
        gate = _pointwise(graph, graph("GlobalAveragePool", x), weights, f"{name}.se.conv_reduce")
        gate = _pointwise(graph, graph("Relu", gate), weights, f"{name}.se.conv_expand")
        x = graph("Mul", x, graph("HardSigmoid", gate, alpha=1 / 6, beta=0.5))
    return _conv(graph, x, weights, f"{name}.conv_pwl", f"{name}.bn3")


def _conv(graph: Graph, x: str, weights: Weights, conv: str, norm: str, stride: int = 1) -> str:
    """A convolution with its batch normalisation folded in."""
    gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    kernel = weights[f"{conv}.weight"] * gain[:, None, None, None]
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
    groups = len(kernel) if kernel.shape[1] == 1 else 1
    margin = kernel.shape[-1] // 2
    return graph("Conv", x, kernel, bias, strides=[stride] * 2, pads=[margin] * 4, group=groups)


def _pointwise(graph: Graph, x: str, weights: Weights, name: str) -> str:
    return graph("Conv", x, weights[f"{name}.weight"], weights[f"{name}.bias"])
