"""Turn a network's layers to 8-bit integers."""

from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import onnx
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from service.engine.results import Floats, Pixels


def quantize(path: Path, examples: Iterable[Pixels | Floats], *, but_last: bool = False) -> None:
    """Rewrite an ONNX file. Each layer's range is the widest that the `examples` give it.

    `but_last` is for outputs of unlike sizes, which one range would not suit.
    """
    inputs = ({"planes": planes[None]} for planes in examples)
    nodes = list(onnx.load(path).graph.node)
    first = next(index for index, node in enumerate(nodes) if node.op_type == "Conv")
    quantize_static(
        path,
        path,
        SimpleNamespace(get_next=lambda: next(inputs, None)),
        QuantFormat.QOperator,
        op_types_to_quantize=["Conv", "Relu", "Add", "Resize", "Flatten", "Gemm"],
        nodes_to_exclude=[node.name for node in nodes[:first] + nodes[-1:] * but_last],
        per_channel=True,
        # Full-range weights overflow on x86 processors without VNNI, which would then decide differently.
        reduce_range=True,
        activation_type=QuantType.QUInt8,
    )
