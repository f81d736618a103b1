"""The layers of the embedding network, the first-stage network and the distortion classifier."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.embedding.distortions import LABELLED_DISTORTIONS
from training.layers import build_trunk

WINDOW_SIZE, FIRST_STAGE_MARGIN = 112, 16
TEACHER_DIMENSION = 512
TARGET_MEAN, TARGET_DEVIATION = 0.62, 0.08
"""Of the square roots of a well-exposed face's grey levels, from 0 to 1."""


def normalize_exposure(windows: Tensor) -> Tensor:
    """Return Nx3xHxW `windows`, 0 to 255, at the target brightness and halfway to the target contrast, 0 to about 1.

    The teacher is as accurate on these as on the originals, and far more so on dark ones.
    """
    roots, side = (windows.float() + 1).sqrt(), (int(windows.shape[3]) - 48) // 2
    centre = roots[..., -72:-12, side:-side].mean(1, keepdim=True)
    mean = centre.mean((2, 3), keepdim=True)
    deviation = (centre - mean).abs().mean((2, 3), keepdim=True) + 0.1
    gain = (TARGET_MEAN * TARGET_DEVIATION / (mean * deviation)).sqrt()
    normalized = (roots * gain + (TARGET_MEAN - mean * gain)).clamp(0, 1.1)
    return normalized * normalized


def remove_margin(planes: Tensor) -> Tensor:
    """Return the part of a window, or of a feature map, that the first-stage network sees."""
    margin = planes.shape[-1] * FIRST_STAGE_MARGIN // WINDOW_SIZE
    return planes[..., margin:, margin:-margin]


class Normalization(nn.Module):
    """From Nx3xHxW BGR, 0 to 255, to four planes that hardly depend on the exposure: colour, and local contrast."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self._vertical, self._horizontal = _Resampling(height), _Resampling(width)

    def forward(self, windows: Tensor) -> Tensor:
        grey = (windows.float().mean(1, keepdim=True) + 1).sqrt()
        detail = grey - self._compute_local_mean(grey)
        contrast = (detail / (2 * self._compute_local_mean(detail.abs()) + 0.16)).clamp(-2, 2)
        return torch.cat([4 * normalize_exposure(windows) - 1.6, contrast], 1)

    def _compute_local_mean(self, planes: Tensor) -> Tensor:
        pooled = self._vertical.downsampling.T @ planes @ self._horizontal.downsampling
        return self._vertical.upsampling.T @ pooled @ self._horizontal.upsampling


class _Resampling(nn.Module):
    """Matrices to a quarter of `length` and back. ONNX Runtime multiplies by them faster than it pools and resizes."""

    def __init__(self, length: int) -> None:
        super().__init__()
        upsampling = functional.interpolate(torch.eye(length // 4)[None], length, mode="linear")[0]
        self.downsampling = nn.Buffer(functional.avg_pool1d(torch.eye(length), 4), persistent=False)
        self.upsampling = nn.Buffer(upsampling, persistent=False)


def _build_convolution(
    inputs: int, outputs: int, size: int = 1, stride: int = 1, groups: int = 1, *, batch_norm: bool = False
) -> list[nn.Module]:
    """Return a convolution and its ReLU."""
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, groups=groups, bias=not batch_norm)
    return [nn.Sequential(layer, nn.BatchNorm2d(outputs)) if batch_norm else layer, nn.ReLU(inplace=True)]


class Block(nn.Module):
    """An inverted residual (Sandler and others 2018): expansion, depthwise filter, projection."""

    def __init__(self, inputs: int, hidden: int, outputs: int, stride: int = 1, *, batch_norm: bool = False) -> None:
        super().__init__()
        self._is_residual = inputs == outputs and stride == 1
        self.branch = nn.Sequential(
            *_build_convolution(inputs, hidden, batch_norm=batch_norm),
            *_build_convolution(hidden, hidden, 3, stride, hidden, batch_norm=batch_norm),
            _build_convolution(hidden, outputs, batch_norm=batch_norm)[0],
        )

    def forward(self, planes: Tensor) -> Tensor:
        return planes + self.branch(planes) if self._is_residual else self.branch(planes)


class StagedNetwork(nn.ModuleList):
    """From normalized planes to the outputs of the layers in `hint_indices`, then the standardized embedding."""

    def __init__(self, layers: Iterable[nn.Module], hint_indices: Sequence[int]) -> None:
        super().__init__(layers)
        self._hint_indices = hint_indices

    def forward(self, planes: Tensor) -> list[Tensor]:
        hints = []
        for index, layer in enumerate(self):
            planes = layer(planes)
            if index in self._hint_indices:
                hints.append(planes)
        return [*hints, planes]


def build_embedding_network(hidden_widths: Sequence[int]) -> StagedNetwork:
    """Return the embedding network, whose 15 blocks have `hidden_widths` and the shapes of the teacher's outputs."""
    shapes = [(96, 128, 1), *[(128, 128, 1)] * 4, (128, 256, 2), *[(256, 256, 1)] * 6, (256, 256, 2)]
    first, *blocks = (
        Block(inputs, hidden, outputs, stride)
        for (inputs, outputs, stride), hidden in zip([*shapes, *[(256, 256, 1)] * 2], hidden_widths, strict=True)
    )
    stem = nn.Sequential(*_build_convolution(4, 48, 4, 2), *_build_convolution(48, 96, 3, 2), first)
    head = *_build_convolution(256, 640), *_build_convolution(640, 96), nn.Flatten()
    return StagedNetwork([stem, *blocks, nn.Sequential(*head, nn.Linear(96 * 7 * 7, TEACHER_DIMENSION))], (4, 11, 14))


def build_first_stage_network() -> StagedNetwork:
    """Return the first-stage network, for windows without their margin."""
    shapes = [*[(64, 96, 64, 1)] * 2, (64, 192, 128, 2), *[(128, 224, 128, 1)] * 4, (128, 384, 192, 2)]
    blocks = [Block(*shape, batch_norm=True) for shape in [*shapes, *[(192, 384, 192, 1)] * 2]]
    stem = *_build_convolution(4, 32, 4, 2, batch_norm=True), *_build_convolution(32, 64, 3, 2, batch_norm=True)
    head = *_build_convolution(192, 384, batch_norm=True), *_build_convolution(384, 96, batch_norm=True), nn.Flatten()
    layers = [nn.Sequential(*stem), *blocks, nn.Sequential(*head, nn.Linear(96 * 6 * 5, TEACHER_DIMENSION))]
    return StagedNetwork(layers, (2, 7, 10))


def build_hint_adapters() -> nn.ModuleList:
    """Return the layers that map the first-stage network's feature maps to the teacher's, in training only."""
    return nn.ModuleList(nn.Conv2d(inputs, outputs, 1) for inputs, outputs in ((64, 128), (128, 256), (192, 256)))


def build_distortion_classifier() -> nn.Sequential:
    """Return a network from normalized planes to the log odds of each labelled distortion, then of a covered face."""
    head = nn.Flatten(), nn.Linear(64 * 7 * 7, 64), nn.ReLU(), nn.Linear(64, len(LABELLED_DISTORTIONS) + 1)
    return nn.Sequential(build_trunk(4, (16, 24, 48, 64), (0, 1, 1)), *head)
