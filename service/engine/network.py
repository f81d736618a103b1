"""Inference with ONNX Runtime, and the illumination-invariant input of the detection networks."""

import os
from pathlib import Path

import cv2
import numpy as np

from service.engine.results import Floats, Pixels

SHIPPED_DIRECTORY = Path(__file__).parent / "shipped"
"""The networks and profiles inside the wheel."""

_EXTERNAL_DATA_OPTION = "session.model_external_initializers_file_folder_path"
_LOG: Floats = np.log(np.arange(256, dtype=np.float32) + 3)
"""The offset limits the effect of noise in nearly black pixels."""


class Network:
    """An ONNX file, run by ONNX Runtime on the calling thread. Any external data is read from `weights_directory`."""

    def __init__(self, path: Path, *, any_size: bool = False, weights_directory: Path | None = None) -> None:
        # It reports usage to Microsoft unless this is set before it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = not any_size  # It would cache a plan for every input size.
        if weights_directory:  # ONNX Runtime heeds this only for a model that is passed as bytes.
            options.add_session_config_entry(_EXTERNAL_DATA_OPTION, str(weights_directory))
        model = path.read_bytes() if weights_directory else path
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, planes: Floats | Pixels) -> Floats:
        """Return the output for one CxHxW input, `planes`."""
        output: Floats = self._session.run(None, {"planes": planes[None]})[0][0]
        return output


def to_log_levels(image: Pixels) -> Floats:
    """Return the logarithm of a grey `image`, in which illumination is additive instead of multiplicative."""
    return np.asarray(cv2.LUT(image, _LOG), np.float32)


def compute_local_mean(values: Floats, width: int) -> Floats:
    """Return `values` under a triangular blur: two box filters of odd `width`."""
    return np.asarray(cv2.blur(cv2.blur(values, (width, width)), (width, width)), np.float32)


def compute_local_contrast(levels: Floats, width: int) -> Floats:
    """Return log `levels` standardized over neighbourhoods of `width`. Mostly within -3 to 3, and 0 where flat."""
    detail = levels - compute_local_mean(levels, width)
    return np.asarray(detail / (compute_local_mean(np.abs(detail), width + 2) + 0.025), np.float32)
