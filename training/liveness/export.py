"""Quantize the network on held-out scenes, and write it into the package."""

import numpy as np
import torch
from safetensors.torch import load_file

from service.engine.network import SHIPPED_DIRECTORY
from training.liveness.corpus import load_corpus
from training.liveness.network import Student
from training.liveness.recipe import WEIGHTS_PATH
from training.liveness.scenes import compose_scene
from training.onnx_export import export_network
from training.quantize import quantize

QUANTIZATION_SCENE_COUNT = 200


def export_student() -> None:
    """Write liveness.onnx from WEIGHTS_PATH."""
    student = Student()
    student.load_state_dict(load_file(WEIGHTS_PATH))
    corpus, rng = load_corpus("calibration"), np.random.default_rng(0)
    scenes = [compose_scene(corpus, rng) for _ in range(QUANTIZATION_SCENE_COUNT)]
    views = torch.from_numpy(np.array([scene.view for scene in scenes])).permute(0, 3, 1, 2)
    path, examples = SHIPPED_DIRECTORY / "liveness.onnx", views.contiguous()
    export_network(student.select_imitation_output(), examples[0], path)
    quantize(path, examples.numpy(), but_last=True)
