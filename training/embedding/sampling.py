"""Random parameters and resampling for batches of images.

A *site* is SITE_SIZE consecutive images of different people that share their light, camera and distortion.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from training.optimization import DEVICE

SITE_SIZE = 8


def sample_uniform(count: int, low: float, high: float, channels: int = 1, repeats: int = SITE_SIZE) -> Tensor:
    """Return `count` x `channels` x1x1 values in [`low`, `high`), equal within each run of `repeats` images."""
    values = torch.rand(count // repeats, channels, 1, 1, device=DEVICE)
    return (low + (high - low) * values).repeat_interleave(repeats, 0)


def sample_normal(count: int, deviation: float, channels: int = 1, repeats: int = SITE_SIZE) -> Tensor:
    """As `sample_uniform`, from a zero-mean normal distribution with that standard `deviation`."""
    return (deviation * torch.randn(count // repeats, channels, 1, 1, device=DEVICE)).repeat_interleave(repeats, 0)


def sample_flags(count: int, probability: float, repeats: int = SITE_SIZE) -> Tensor:
    """As `sample_uniform`, True with that `probability`."""
    return sample_uniform(count, 0, 1, repeats=repeats) < probability


def sample_indices(count: int, limit: int, repeats: int = SITE_SIZE) -> Tensor:
    """Return `count` integers below `limit`, equal within each run of `repeats`."""
    return torch.randint(limit, (count // repeats,), device=DEVICE).repeat_interleave(repeats)


def sample_choice(count: int, values: Sequence[float], repeats: int = SITE_SIZE) -> Tensor:
    """As `sample_uniform`, from `values`."""
    return torch.tensor(values, device=DEVICE)[sample_indices(count, len(values), repeats)][:, None, None, None]


def sample_field(count: int, cell_count: int, size: int, channels: int = 1) -> Tensor:
    """Return smooth noise of about unit deviation for each site, `size` pixels and `cell_count` cells a side."""
    cells = torch.randn(count // SITE_SIZE, channels, cell_count, cell_count, device=DEVICE)
    return functional.interpolate(cells, size=size, mode="bicubic").repeat_interleave(SITE_SIZE, 0)


def resample_images(images: Tensor, x: Tensor, y: Tensor, padding_mode: str = "border") -> Tensor:
    """Sample square NxCxSxS `images` bilinearly at the pixel coordinates `x` and `y`, which broadcast to Nx1xHxW."""
    grid = (torch.stack(torch.broadcast_tensors(x, y), 4)[:, 0] + 0.5) * (2 / images.shape[3]) - 1
    return functional.grid_sample(images, grid, padding_mode=padding_mode, align_corners=False)


def compute_luma(images: Tensor) -> Tensor:
    """Return the Nx1xHxW brightness of BGR `images`."""
    return 0.114 * images[:, :1] + 0.587 * images[:, 1:2] + 0.299 * images[:, 2:]
