"""Train the proposal network on composed scenes, with YuNet's landmarks as the targets."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from service.engine.detection.pose import build_landmarks, estimate_pose
from service.engine.detection.proposals import STRIDE, UNIT_SIZE, build_proposal_input
from service.engine.results import Floats
from training.conditions import simulate_camera
from training.detection.scenes import SceneComposer, draw_background
from training.layers import Residual, build_convolution, build_downsampling, build_trunk
from training.optimization import Schedule, generate_batches, optimize_network

SIDE = 96
SCHEDULE = Schedule(step_count=5200, batch_size=64)
_CELLS = STRIDE * (np.arange(SIDE // STRIDE) + 1j * np.arange(SIDE // STRIDE)[:, None])


class DetectorNetwork(nn.Module):
    """Features at strides 8 and 16, the second wide enough to see a face that fills the picture."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = build_trunk(1, (8, 16, 32), (0, 1))
        self.coarse = nn.Sequential(
            build_downsampling(32, 48), Residual(48), Residual(48), *build_convolution(48, 32, 1)
        )
        self.head = nn.Sequential(*build_convolution(32, 32), nn.ReLU(inplace=True), nn.Conv2d(32, 5, 1))
        nn.init.normal_(self.head[-1].weight, std=0.01)
        self.head[-1].bias.data = torch.tensor([-3.0, 0, 0, 0, 0])

    def forward(self, planes: Tensor) -> Tensor:
        fine = self.fine(planes)
        return self.head((fine + functional.interpolate(self.coarse(fine), scale_factor=2)).relu())


def draw_scene(composer: SceneComposer, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The detector's input for a scene, and its target."""
    scene = draw_background(rng, SIDE)
    faces: list[Floats] = []
    for index in range(rng.choice(4, p=(0.14, 0.46, 0.25, 0.15))):
        size = np.exp(rng.uniform(np.log(16), np.log(135)) if index == 0 else rng.uniform(np.log(11), np.log(50)))
        reach = max(SIDE / 2 - 0.35 * size, 9)
        centre = complex(*(SIDE / 2 + rng.uniform(-reach, reach, 2)))
        if all(abs(centre - other) > 0.55 * (size + abs(pose)) for other, pose in map(estimate_pose, faces)):
            tilt = rng.normal(0, 0.12) if rng.random() < 0.5 else rng.uniform(-0.68, 0.68)
            whole = index == 0 and rng.random() < 0.75
            faces += list(composer.add_face(scene, build_landmarks(centre, size, tilt), rng, whole=whole).faces)
    return build_proposal_input(simulate_camera(scene, rng, fault_probability=0.25, zoom=0.45)), _build_target(faces)


def _build_target(faces: list[Floats]) -> Floats:
    """5x12x12, as the detector's output, with a Gaussian around each face in place of the log odds."""
    target = np.zeros((5, *_CELLS.shape), np.float32)
    for centre, pose in map(estimate_pose, faces):
        offset, size = centre - _CELLS, abs(pose)
        gaussian = np.exp(-0.5 * (np.abs(offset) / max(0.13 * size, 4)) ** 2)
        if gaussian.max() > 0.3:
            near = gaussian / gaussian.max() > target[0]
            values = (
                gaussian / gaussian.max(),
                offset.real / size,
                offset.imag / size,
                np.log(size / UNIT_SIZE),
                np.angle(pose),
            )
            target[:, near] = np.array(np.broadcast_arrays(*values))[:, near]
    return target


def _compute_loss(output: Tensor, target: Tensor) -> Tensor:
    odds, gaussian = output[:, 0], target[:, 0]
    # Focal weighting keeps the many easy background cells from dominating the loss.
    focal_loss = (
        functional.binary_cross_entropy_with_logits(odds, gaussian, reduction="none")
        * (odds.sigmoid() - gaussian).abs()
    )
    position_loss = (output[:, 1:] - target[:, 1:]).abs().sum(dim=1) * gaussian * (gaussian > 0.2)
    return (focal_loss.sum() + position_loss.sum()) / len(output)


def train_network(composer: SceneComposer, worker_count: int) -> nn.Module:
    def generate_losses(steps: range) -> Iterator[Tensor]:
        for planes, target in generate_batches(partial(draw_scene, composer), SCHEDULE.batch_size, steps, worker_count):
            yield _compute_loss(network(planes), target)

    torch.manual_seed(0)
    network = DetectorNetwork()
    optimize_network("detector", network, generate_losses, SCHEDULE)
    return network
