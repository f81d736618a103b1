"""Train the refiner on roughly aligned faces, and on the proposal network's false positives."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from service.engine.alignment import CROP_POINTS, warp_to_points
from service.engine.detection.pose import build_landmarks, estimate_pose
from service.engine.detection.proposals import ProposalNetwork
from service.engine.detection.refiner import SIZE, UNIT_SHIFT, UNIT_YAW, VIEW_POINTS, build_refiner_input
from service.engine.network import SHIPPED_DIRECTORY
from service.engine.results import Floats, Pixels
from training import conditions
from training.cache import load_or_compute
from training.conditions import simulate_camera
from training.detection import scenes
from training.detection.prints import draw_cartoon
from training.detection.scenes import SceneComposer, draw_background
from training.layers import build_trunk
from training.optimization import Schedule, generate_batches, optimize_network

SCHEDULE = Schedule(step_count=7500, batch_size=96)
BACKGROUND_COUNT = 14_000
PROPOSALS_PATH = SHIPPED_DIRECTORY / "detector.onnx"
_CENTRE, _POSE = estimate_pose(VIEW_POINTS)


def load_false_positives() -> Pixels:
    """The refiner's views of the proposal network's false positives on backgrounds."""
    key = PROPOSALS_PATH, SIZE, Path(scenes.__file__), Path(conditions.__file__)
    return load_or_compute("false-alarms", BACKGROUND_COUNT, _search_backgrounds, key)


def _search_backgrounds(span: range) -> Pixels:
    rng, detector, views = np.random.default_rng(span.start), ProposalNetwork(PROPOSALS_PATH), []
    for _ in span:
        scene = draw_background(rng, 192).astype(np.uint8)
        for points in detector.detect(scene[::2, ::2] // 2 + scene[1::2, 1::2] // 2, min_log_odds=-2.2):
            views.append(warp_to_points(scene, 2 * points + 0.5, VIEW_POINTS, (SIZE, SIZE)))
    return np.array(views, np.uint8)


def _sample_rough_pose(rng: np.random.Generator) -> Floats:
    """Off by as much as the refiner's guess, the detector's, or the last frame's."""
    error = rng.choice((0.35, 1.0, 2.0), p=(0.42, 0.4, 0.18))
    centre = _CENTRE + abs(_POSE) * complex(*rng.normal(0, 0.047 * error, 2))
    return build_landmarks(centre, abs(_POSE) * np.exp(rng.normal(0, 0.08 * error)), rng.normal(0, 0.1 * error))


def _draw_negative(composer: SceneComposer, false_positives: Pixels, rng: np.random.Generator) -> Floats:
    """A false positive, a background, a cartoon, a face lying down or upside down, or a part of a face."""
    kind = rng.random()
    if kind < 0.5:
        return np.array(false_positives[rng.integers(len(false_positives))][:, :: rng.choice((1, -1))], np.float32)
    if kind < 0.6:
        return warp_to_points(draw_cartoon(rng), CROP_POINTS, _sample_rough_pose(rng), (SIZE, SIZE)).astype(np.float32)
    scene = draw_background(rng, SIZE)
    if kind > 0.84:
        centre, pose = estimate_pose(_sample_rough_pose(rng))
        composer.add_face(
            scene, build_landmarks(centre, abs(pose), rng.uniform(1.25, 2 * np.pi - 1.25)), rng, whole=True
        )
    elif kind > 0.72:
        zoom = rng.uniform(1, 3)
        centre = _CENTRE + zoom * abs(_POSE) * rng.uniform(0.45, 0.7) * np.exp(1j * rng.uniform(0, 2 * np.pi))
        composer.add_face(scene, build_landmarks(centre, zoom * abs(_POSE), rng.normal(0, 0.3)), rng, whole=False)
    return scene


def draw_example(composer: SceneComposer, false_positives: Pixels, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The refiner's input, and its target, with NaN for what is unknown."""
    if rng.random() < 0.72:
        scene = draw_background(rng, SIZE)
        faces, covered, yaw = composer.add_face(scene, _sample_rough_pose(rng), rng, whole=rng.random() < 0.85)
        target = [1, *((faces[0] - VIEW_POINTS) / UNIT_SHIFT).ravel(), covered, np.clip(yaw, -60, 60) / UNIT_YAW]
    else:
        scene, target = _draw_negative(composer, false_positives, rng), [0, *[np.nan] * 12]
    return build_refiner_input(simulate_camera(scene, rng, fault_probability=0.25, zoom=0.7)), np.array(
        target, np.float32
    )


def _compute_loss(output: Tensor, target: Tensor) -> Tensor:
    known, target = ~target.isnan(), target.nan_to_num()
    position_loss = (output - target)[:, 1:11].view(-1, 5, 2).norm(dim=2).mean(dim=1)
    odds = functional.binary_cross_entropy_with_logits(output, target, reduction="none")
    yaw_loss = functional.smooth_l1_loss(output[:, 12], target[:, 12], reduction="none", beta=0.1)
    return (odds[:, 0] + known[:, 1] * (position_loss + 0.5 * yaw_loss) + 0.4 * known[:, 11] * odds[:, 11]).mean()


def train_network(composer: SceneComposer, false_positives: Pixels, worker_count: int) -> nn.Module:
    def generate_losses(steps: range) -> Iterator[Tensor]:
        for planes, target in generate_batches(
            partial(draw_example, composer, false_positives), SCHEDULE.batch_size, steps, worker_count
        ):
            yield _compute_loss(network(planes), target)

    torch.manual_seed(0)
    head = nn.Linear(64 * (SIZE // 16) ** 2, 13)
    nn.init.normal_(head.weight, std=0.005)
    network = nn.Sequential(build_trunk(2, (16, 32, 48, 64), (1, 1, 1)), nn.Flatten(), head)
    optimize_network("refiner", network, generate_losses, SCHEDULE)
    return network
