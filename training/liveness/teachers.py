"""The two MiniFASNet teachers, loaded into PyTorch so that their blocks' outputs can be read for whole batches."""

import onnx
import torch
from torch import Tensor
from torch.nn import functional

from training.optimization import DEVICE
from training.paths import SHARED_DIRECTORY

BLOCK_OUTPUT_NAMES = (
    "/conv_23/project/conv/Conv_output_0",
    "/conv_3/model/model.3/Add_output_0",
    "/conv_34/project/conv/Conv_output_0",
    "/conv_4/model/model.0/Add_output_0",
    "/conv_4/model/model.2/Add_output_0",
    "/conv_4/model/model.5/Add_output_0",
    "/conv_45/project/conv/Conv_output_0",
    "/conv_5/model/model.1/Add_output_0",
    "/bn/BatchNormalization_output_0",
)
"""The feature maps that the student's blocks learn, then the vector that the classifier reads."""


class Teacher:
    def __init__(self, name: str) -> None:
        graph = onnx.load(SHARED_DIRECTORY / "models" / f"{name}.onnx").graph
        self._weights = {x.name: torch.tensor(onnx.numpy_helper.to_array(x), device=DEVICE) for x in graph.initializer}
        self._layers = [
            (
                node.op_type,
                node.input,
                node.output[0],
                {x.name: onnx.helper.get_attribute_value(x) for x in node.attribute},
            )
            for node in graph.node
            if node.op_type not in ("Shape", "Constant", "Gather", "Unsqueeze", "Concat")  # They only feed Reshape.
        ]

    def compute_features(self, views: Tensor) -> list[Tensor]:
        """Return the tensors in BLOCK_OUTPUT_NAMES, then N log odds of live, for Nx3x80x80 BGR `views`, 0 to 255."""
        values = self._weights | {"planes": views.float()}
        for operator, names, output, options in self._layers:
            first, *rest = (values[name] for name in names if name in values)
            match operator:
                case "Conv":
                    geometry = options["strides"], options["pads"][:2], 1, options["group"]
                    values[output] = functional.conv2d(first, *rest, *geometry)
                case "PRelu":
                    values[output] = functional.prelu(first, rest[0].flatten())
                case "BatchNormalization":
                    values[output] = functional.batch_norm(first, *rest[2:], *rest[:2], eps=options["epsilon"])
                case "GlobalAveragePool":
                    values[output] = first.mean((2, 3), keepdim=True)
                case "Reshape":
                    values[output] = first.flatten(1)
                case _:
                    values[output] = getattr(torch, operator.lower())(first, *rest)
        logits = values["logits"]
        return [*(values[name] for name in BLOCK_OUTPUT_NAMES), logits[:, 1] - logits[:, ::2].logsumexp(1)]
