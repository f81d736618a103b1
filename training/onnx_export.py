"""Write a PyTorch network as ONNX."""

from pathlib import Path

import torch
from torch import Tensor, nn

OPSET = 17


def export_network(network: nn.Module, example: Tensor, path: Path, *, any_size: bool = False) -> None:
    """Write `network` to `path`, for a batch of one input like `example`, or of any height and width if `any_size`."""
    torch.onnx.export(
        network.to("cpu", memory_format=torch.contiguous_format),
        (example[None],),
        path,
        input_names=["planes"],
        dynamic_axes={"planes": {2: "height", 3: "width"}} if any_size else None,
        opset_version=OPSET,
        dynamo=False,
    )
