"""Write the ONNX graph that runs MBF from its makers' file, and holds none of its weights."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn, zeros

from service.engine.download import MBF_WEIGHTS
from service.engine.results import Floats
from training.embedding.networks import WINDOW_SIZE, normalize_exposure
from training.onnx_export import export_network
from training.paths import SHARED_DIRECTORY

_MODEL_DIRECTORY = SHARED_DIRECTORY / "models"


class _Preprocessing(nn.Module):
    """From uint8 BGR windows to the input that MBF had as the teacher."""

    def forward(self, windows: Tensor) -> Tensor:
        return 2 * normalize_exposure(windows).clamp(max=1).flip(1) - 1


def write_mbf_graph(path: Path, projection: Floats, bias: Floats) -> None:
    """Write a graph to `path` whose output is MBF's embedding times the 512xD `projection`, plus `bias`."""
    export_network(_Preprocessing(), zeros(3, WINDOW_SIZE, WINDOW_SIZE).byte(), path)
    model, teacher = onnx.load(path), onnx.load(_MODEL_DIRECTORY / "EspressifMBF.onnx").graph
    graph = model.graph

    def add_constant(name: str, values: object, dtype: type[np.generic]) -> str:
        graph.initializer.append(numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def add_node(operator: str, inputs: list[str], output: str, **attributes: Any) -> str:
        graph.node.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    # ONNX Runtime folds these conversions when it loads the graph.
    for name, layout in json.loads((_MODEL_DIRECTORY / MBF_WEIGHTS.name).with_suffix(".json").read_text()).items():
        dtype, shape = np.dtype(layout["dtype"]), layout["stored_shape"]
        stored = graph.initializer.add(name=f"{name}.stored", dims=shape, data_location=TensorProto.EXTERNAL)
        stored.data_type, length = helper.np_dtype_to_tensor_dtype(dtype), math.prod(shape) * dtype.itemsize
        for key, value in (("location", MBF_WEIGHTS.name), ("offset", layout["offset"]), ("length", length)):
            stored.external_data.add(key=key, value=str(value))
        values = add_node("Cast", [stored.name], f"{name}.float", to=TensorProto.FLOAT)
        values = add_node("Transpose", [values], f"{name}.transposed", perm=layout["transpose"])
        values = add_node("Reshape", [values, add_constant(f"{name}.shape", layout["shape"], np.int64)], f"{name}.raw")
        add_node("Mul", [values, add_constant(f"{name}.scale", 2.0 ** layout["exponent"], np.float32)], name)
    add_node("Identity", [graph.output.pop().name], teacher.input[0].name)
    graph.node.extend(node for node in teacher.node if node.op_type not in ("Cast", "Mul"))
    matrix = add_node("Cast", [add_constant("projection", projection, np.float16)], "matrix", to=TensorProto.FLOAT)
    head = matrix, add_constant("bias", bias, np.float32)
    output = add_node("Gemm", [teacher.output[0].name, *head], "embedding")
    graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, len(bias)]))
    path.write_bytes(model.SerializeToString())
