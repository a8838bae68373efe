"""A small builder for ONNX graphs, so that a network reads like its forward pass."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32) * 255

Value = str | np.ndarray
"""The name of a tensor in the graph, or a constant."""


class Graph:
    """A graph from one square RGB image, of shape (1, 3, side, side) and type uint8."""

    def __init__(self, side: int) -> None:
        self.side = side
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        """Add an operator and return the name of its output."""
        names = [self._name(value) for value in inputs]
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def normalised_pixels(self) -> str:
        """The input, standardised as both backbones saw it in training."""
        pixels = self("Cast", "pixels", to=TensorProto.FLOAT)
        centred = self("Sub", pixels, IMAGENET_MEAN[:, None, None])
        return self("Mul", centred, 1 / IMAGENET_STD[:, None, None])

    def reshape(self, value: str, *shape: int) -> str:
        return self("Reshape", value, np.array(shape, np.int64))

    def serialise(self, *outputs: str) -> bytes:
        shape = [1, 3, self.side, self.side]
        graph = helper.make_graph(
            self._nodes,
            "backbone",
            [helper.make_tensor_value_info("pixels", TensorProto.UINT8, shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
        return model.SerializeToString()

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, order="C"), name))
        return name
