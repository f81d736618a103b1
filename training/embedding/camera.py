"""Simulate how a site photographs crops: coverings, light, a distortion, misalignment, and a poor camera."""

from typing import NamedTuple

import torch
from torch import Tensor

from training.embedding.corpus import Corpus
from training.embedding.distortions import apply_distortions, compress_images
from training.embedding.sampling import (
    compute_luma,
    resample_images,
    sample_choice,
    sample_flags,
    sample_indices,
    sample_normal,
    sample_uniform,
)
from training.optimization import DEVICE

HARD_FRACTION, LABORATORY_FRACTION = 0.32, 0.09
"""Of sites with difficult light or a poor camera; and of those, among them, with one bare lamp, as in Yale B."""
ROTATION_DEVIATION = 0.08
"""Radians of simulated yaw and pitch."""
YALE_MARGINS = (52, 15, 40, 39)
"""The top, bottom, left and right margins of a crop that a Yale B photo does not reach."""


class Photos(NamedTuple):
    windows: Tensor
    """Nx3x112x112 BGR, 0 to 255."""
    clean_windows: Tensor
    """The same windows with nothing but the misalignment."""
    labels: Tensor
    """NxK targets of the distortion classifier, 0 to 1: those of `apply_distortions`, then mask or sunglasses."""


class Camera:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._x, self._y = corpus.window_grid.unbind(2)
        self._steps = torch.arange(len(self._x), dtype=torch.float32, device=DEVICE)

    def photograph_crops(self, crops: Tensor) -> Photos:
        """Return Nx3x160x160 `crops` as their sites photograph them."""
        count, corpus = len(crops), self._corpus
        site_kind = sample_uniform(count, 0, 1)
        is_hard, is_laboratory = site_kind < HARD_FRACTION, site_kind < LABORATORY_FRACTION
        indices, is_covered = sample_indices(count, len(corpus.coverings)), sample_flags(count, 0.1)
        covering = corpus.coverings[indices] * is_covered
        scene = crops * (1 - covering[:, 3:]) + covering[:, :3]
        light_count = len(corpus.lights) // 2
        light = corpus.lights[sample_indices(count, light_count) + light_count * is_laboratory.flatten()]
        scene, labels = apply_distortions(scene * torch.where(is_hard, light, 1))
        is_tight = torch.where(is_laboratory, sample_flags(count, 0.75), is_hard & sample_flags(count, 0.04))
        x, y = self._sample_coordinates(is_hard | (labels.amax(1) > 0)[:, None, None, None])
        photo = self._apply_focus(self._cut_window(scene, x, y, is_tight, is_hard), is_hard)
        photo = self._apply_exposure(photo, is_hard & ~is_laboratory)
        is_grey = sample_flags(count, 0.12) | is_laboratory & sample_flags(count, 0.7)
        photo = torch.where(is_grey, compute_luma(photo), photo)
        is_compressed = is_hard & sample_flags(count, 0.3)
        photo = torch.where(is_compressed, compress_images(photo, sample_uniform(count, 2, 12)), photo)
        labels = torch.column_stack([labels, is_covered.flatten() & corpus.is_concealing[indices]])
        return Photos(photo.round().clamp(0, 255), resample_images(crops, x, y), labels)

    def _sample_coordinates(self, is_hard: Tensor) -> tuple[Tensor, Tensor]:
        """Return the crop coordinates of each window's pixels, with landmark error and a small head rotation."""
        count, rotation = len(is_hard), ROTATION_DEVIATION * is_hard
        error = sample_choice(count, (0.3, 0.6, 0.6, 1.0, 1.0, 1.6), repeats=1) * torch.where(is_hard, 1, 0.6)
        roll, zoom, stretch, shift_x, shift_y, yaw, pitch = sample_normal(count, 1, 7, repeats=1).split(1, 1)
        x, y = self._x - 79.5, self._y - 96
        # The nose is the nearest part of a rounded face, so it moves furthest under rotation.
        depth = 26 * torch.exp(-((x / 42) ** 2) - (y / 60) ** 2) + 12 * torch.exp(-((x / 10) ** 2) - (y / 16) ** 2) - 19
        roll, zoom, stretch = 0.025 * error * roll, 1 + 0.025 * error * zoom, 1 + 0.015 * error * stretch
        return (
            79.5 + zoom * stretch * (x - roll * y) + 1.2 * error * shift_x + depth * rotation * yaw,
            96 + zoom * (y + roll * x) + 1.2 * error * shift_y + 0.7 * depth * rotation * pitch,
        )

    def _cut_window(self, scene: Tensor, x: Tensor, y: Tensor, is_tight: Tensor, is_hard: Tensor) -> Tensor:
        """Sample the window from a photo whose edges may lie inside it."""
        count, last = len(scene), scene.shape[3] - 1
        partial = (is_hard & sample_flags(count, 0.15)) * sample_uniform(count, 0.3, 0.85)
        tightness = torch.where(is_tight, sample_uniform(count, 0.85, 1.05), partial)
        top, bottom, left, right = (margin * tightness for margin in YALE_MARGINS)
        return resample_images(scene, x.clamp(left, last - right), y.clamp(top, last - bottom))

    def _apply_focus(self, scene: Tensor, is_hard: Tensor) -> Tensor:
        """Apply a slight blur, or a webcam's sharpening."""
        count, offsets = len(scene), self._steps - self._steps[:, None]
        is_blurred = is_hard & sample_flags(count, 0.3) | sample_flags(count, 0.04)
        sigma = 0.5 + 1.3 * sample_uniform(count, 0, 1) ** 2
        vertical, horizontal = (
            (-0.5 * (offsets / (sigma * sample_normal(count, 0.2).exp())) ** 2).softmax(3) for _ in range(2)
        )
        amount = torch.where(is_blurred, 1, sample_flags(count, 0.4) * sample_uniform(count, -1.2, 0))
        return (scene + amount * (vertical @ scene @ horizontal.mT - scene)).clamp(0)

    def _apply_exposure(self, scene: Tensor, is_hard: Tensor) -> Tensor:
        count = len(scene)
        fault = torch.where(is_hard, sample_uniform(count, 0, 1), 1)
        is_backlit, is_overexposed = fault < 0.17, (fault >= 0.17) & (fault < 0.4)
        gain = torch.where(is_overexposed, sample_uniform(count, 1.2, 2.2), sample_normal(count, 0.15).exp())
        gain = torch.where(is_backlit, sample_uniform(count, -2.5, -0.4).exp(), gain)
        tint = (sample_choice(count, (0.02, 0.06, 0.14)) * sample_normal(count, 1, 3)).exp()
        scene = (compute_luma(scene).lerp(scene, sample_uniform(count, 0.5, 1.3)) * tint * gain).clamp(0, 255)
        flare = is_backlit * sample_flags(count, 0.6) * sample_uniform(count, 0, 60)
        scene = 255 * (scene / 255) ** sample_normal(count, 0.17).exp() + flare
        is_noisy = is_hard & sample_flags(count, 0.3)
        deviation = torch.where(is_noisy, sample_uniform(count, 1.5, 9), sample_uniform(count, 0, 2))
        noise = torch.randn_like(scene[:, :1]) + sample_uniform(count, 0, 0.8) * torch.randn_like(scene)
        return (scene + deviation * gain.clamp(max=1).sqrt() * noise).clamp(0, 255)
