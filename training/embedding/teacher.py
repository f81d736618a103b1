"""Espressif's MBF, the teacher, loaded into PyTorch so that it runs on whole batches."""

import onnx
import torch
from torch import Tensor
from torch.nn import functional

from training.optimization import DEVICE, PRECISION
from training.paths import SHARED_DIRECTORY

OUTPUT_NAMES = (
    "/layers.3/layers/layers.3/Add_output_0",
    "/layers.5/layers/layers.5/Add_output_0",
    "/layers.7/layers/layers.1/Add_output_0",
    "vector",
)
"""The feature maps that end its stages of 28x28, 14x14 and 7x7 cells, then the embedding."""


class Teacher:
    def __init__(self) -> None:
        graph = onnx.load(SHARED_DIRECTORY / "models" / "EspressifMBF.onnx").graph
        stored = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in graph.initializer}
        self._layers = []
        for node in graph.node:
            if node.op_type == "Cast":
                stored[node.output[0]] = stored[node.input[0]].float()
            elif node.op_type == "Mul":
                stored[node.output[0]] = stored[node.input[0]] * stored[node.input[1]]
            else:
                options = {option.name: onnx.helper.get_attribute_value(option) for option in node.attribute}
                self._layers.append((node.op_type, tuple(node.input), node.output[0], options))
        self._weights = {name: _convert_layout(weight.float()) for name, weight in stored.items()}

    def compute_features(self, windows: Tensor) -> list[Tensor]:
        """Return the tensors in OUTPUT_NAMES for Nx3x112x112 BGR `windows`, 0 to 255."""
        values = {"input.1": _convert_layout(windows.flip(1) / 127.5 - 1)}
        for operator, names, output, options in self._layers:
            first, *rest = (values[name] if name in values else self._weights[name] for name in names)
            match operator:
                case "Conv":
                    geometry = options["strides"], options["pads"][:2], 1, options["group"]
                    values[output] = functional.conv2d(first, *rest, *geometry)
                case "PRelu":
                    values[output] = functional.prelu(first, rest[0].flatten())
                case "Add":
                    values[output] = first + rest[0]
                case "Gemm":
                    values[output] = functional.linear(first, *rest)
                case "Flatten" | "Identity":
                    values[output] = first.flatten(1)
        return [values[name] for name in OUTPUT_NAMES]


def _convert_layout(values: Tensor) -> Tensor:
    layout = torch.channels_last if values.ndim == 4 else torch.preserve_format
    return values.to(DEVICE, PRECISION, memory_format=layout)
