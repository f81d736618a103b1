"""Train the two detection networks, and write them into the package."""

import os

import numpy as np
import torch

from service.engine.network import SHIPPED_DIRECTORY
from training.detection import proposals, refiner
from training.detection.scenes import SceneComposer
from training.onnx_export import export_network
from training.quantize import quantize

CALIBRATION_EXAMPLE_COUNT = 256


def build_detection_networks() -> None:
    """Write detector.onnx, then refiner.onnx, which also learns from the first one's false positives."""
    composer, worker_count, rng = SceneComposer(), os.cpu_count() or 1, np.random.default_rng(0)
    scenes = [proposals.draw_scene(composer, rng)[0] for _ in range(CALIBRATION_EXAMPLE_COUNT)]
    network = proposals.train_network(composer, worker_count)
    export_network(network, torch.tensor(scenes[0]), refiner.PROPOSALS_PATH, any_size=True)
    quantize(refiner.PROPOSALS_PATH, scenes, but_last=True)
    false_positives, path = refiner.load_false_positives(), SHIPPED_DIRECTORY / "refiner.onnx"
    views = [refiner.draw_example(composer, false_positives, rng)[0] for _ in range(CALIBRATION_EXAMPLE_COUNT)]
    export_network(refiner.train_network(composer, false_positives, worker_count), torch.tensor(views[0]), path)
    quantize(path, views, but_last=True)
