"""Distortions that a camera or a workplace applies to everyone, on Nx3x160x160 BGR crops from 0 to 255.

Each function returns the distorted crops and their Nx1x1x1 severity: 0 if harmless, and 1 if it must be detected.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from training.embedding.sampling import (
    SITE_SIZE,
    compute_luma,
    resample_images,
    sample_choice,
    sample_field,
    sample_flags,
    sample_normal,
    sample_uniform,
)
from training.optimization import DEVICE

CROP_SIZE, EYE_DISTANCE, EYE_ROW = 160, 47, 75
_COLUMNS = torch.arange(CROP_SIZE, dtype=torch.float32, device=DEVICE).view(1, 1, 1, -1)
_ROWS = _COLUMNS.mT

Distorted = tuple[Tensor, Tensor]


def compress_images(images: Tensor, step: Tensor) -> Tensor:
    """Quantize the luma of square `images` in 8x8 DCT blocks, as JPEG does. `step` is the lowest frequency's."""
    indices, luma = torch.arange(images.shape[3], device=DEVICE), compute_luma(images)
    frequency, block = indices % 8, indices // 8
    basis = torch.cos(math.pi / 8 * (frequency + 0.5) * frequency[:, None]) * (block == block[:, None])
    basis, steps = functional.normalize(basis), step * (1 + 0.4 * (frequency + frequency[:, None]))
    return images - luma + basis.T @ ((basis @ luma @ basis.T / steps).round() * steps) @ basis


def _ramp(values: Tensor, harmless: float, severe: float) -> Tensor:
    return ((values - harmless) / (severe - harmless)).clamp(0, 1)


def _sample_face_coordinates(count: int) -> tuple[Tensor, Tensor]:
    """Return each pixel's x and y in eye distances from between the eyes, with each wearer's own offset and roll."""
    shift_x, shift_y, roll = sample_normal(count, 0.025, 3, repeats=1).split(1, 1)
    x, y = (_COLUMNS - 80) / EYE_DISTANCE + shift_x, (_ROWS - EYE_ROW) / EYE_DISTANCE + shift_y
    return x - roll * y, y + roll * x


def _sample_rotated_coordinates(count: int) -> tuple[Tensor, Tensor]:
    """Return pixel coordinates about the face's centre, on axes that are nearly upright for most sites."""
    angle = sample_uniform(count, -math.pi, math.pi) * sample_flags(count, 0.4)
    angle = angle + math.pi / 2 * sample_flags(count, 0.3) + sample_normal(count, 0.05, repeats=1)
    x, y = _COLUMNS - 80 + sample_normal(count, 3, repeats=1), _ROWS - 96 + sample_normal(count, 3, repeats=1)
    return x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()


def _sample_colour(count: int) -> Tensor:
    saturation = sample_choice(count, (0.05, 0.3, 1))
    colour = sample_uniform(count, 0, 255).lerp(sample_uniform(count, 0, 255, 3), saturation)
    return colour * (1 + sample_choice(count, (0, 0.05, 0.2)) * sample_field(count, 7, CROP_SIZE))


def _paint_region(crops: Tensor, distance: Tensor, colour: Tensor, opacity: Tensor | float = 1) -> Tensor:
    """Blend `colour` over the pixels whose signed `distance` from an edge, in units of its softness, is positive."""
    return crops + (distance.sigmoid() * opacity) * (colour - crops)


def _stretch_pixels(crops: Tensor) -> Distorted:
    """Non-square pixels, as they look after alignment by a similarity transform."""
    count = len(crops)
    log_ratio = sample_uniform(count, 0.05, 0.85) * torch.where(sample_flags(count, 0.65), -1, 1)
    ratio = log_ratio.exp()
    zoom = (ratio + 1.2) / (ratio**2 + 1.2) * sample_normal(count, 0.07, repeats=1).exp()
    centre = 96 + sample_normal(count, 5, repeats=1) * log_ratio
    x, y = 80 + (_COLUMNS - 80) / (ratio * zoom), centre + (_ROWS - 96) / zoom
    # Some other picture lies beyond the crop's edge.
    inside = ((80 - (x - 80).abs()) / 3).sigmoid() * ((80 - (y - 80).abs()) / 3).sigmoid()
    background = torch.where(sample_flags(count, 0.5), crops.roll(1, 0).mT, _sample_colour(count))
    stretched = resample_images(crops, x, y)
    filled = torch.where(sample_flags(count, 0.7), background.lerp(stretched, inside), stretched)
    return filled, _ramp(log_ratio.abs(), 0.2, 0.4)


def _filter_crops(crops: Tensor, distance: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Convolve with the uniform kernel that covers the offsets where `distance(x, y)`, in pixels, is positive."""
    padded = functional.pad(crops, (16,) * 4, "replicate")
    offsets = torch.fft.fftfreq(padded.shape[3], 1 / padded.shape[3], device=DEVICE)
    kernel = (distance(offsets, offsets[:, None]) + 0.5).clamp(0, 1)
    spectrum = torch.fft.rfft2(padded) * torch.fft.rfft2(kernel / kernel.sum((2, 3), keepdim=True))
    return torch.fft.irfft2(spectrum)[..., 16:-16, 16:-16]


def _add_motion_blur(crops: Tensor) -> Distorted:
    count = len(crops)
    length = sample_uniform(count, 3, 26)
    angle = torch.where(sample_flags(count, 0.4), 0, sample_uniform(count, 0, math.pi))
    angle, bend = angle + sample_normal(count, 0.06, repeats=1), sample_normal(count, 0.03) * sample_flags(count, 0.4)

    def measure_distance(x: Tensor, y: Tensor) -> Tensor:
        along, across = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
        return torch.minimum(length / 2 - along.abs(), 0.5 - (across - bend * along**2).abs())

    return _filter_crops(crops, measure_distance), _ramp(length, 7, 12)


def _add_defocus(crops: Tensor) -> Distorted:
    radius = sample_uniform(len(crops), 2, 9)
    return _filter_crops(crops, lambda x, y: radius - torch.hypot(x, y)), _ramp(radius, 3.5, 5.5)


def _interlace_fields(crops: Tensor) -> Distorted:
    """Combing; or, where the rows are finer than the crop's, the double image that is left of it."""
    count = len(crops)
    shift = sample_uniform(count, 1.5, 14) * torch.where(sample_flags(count, 0.5), -1, 1)
    period = sample_uniform(count, 0, 1.9).exp() * sample_normal(count, 0.08, repeats=1).exp()
    rows = _ROWS + _COLUMNS * sample_normal(count, 0.06, repeats=1) + sample_uniform(count, 0, 9, repeats=1)
    contrast = sample_choice(count, (0, 0.2, 0.6, 1, 1.5))
    weight = (0.5 + 0.5 * contrast * torch.sin(2 * math.pi * rows / period)).clamp(0, 1)
    x, y = _COLUMNS + shift * sample_uniform(count, 0.2, 0.8, repeats=1), _ROWS + sample_normal(count, 0.8)
    fields = resample_images(crops, x, y), resample_images(crops, x - shift, 2 * _ROWS - y)
    return torch.lerp(*fields, weight), _ramp(shift.abs(), 2.5, 5)


def _reduce_resolution(crops: Tensor) -> Distorted:
    """A small, compressed face that a recorder enlarged again, smoothly or in blocks."""
    count = len(crops)
    eye_distance = sample_uniform(count, math.log(5), math.log(22)).exp()
    cell, offset = EYE_DISTANCE / eye_distance, sample_uniform(count, 0, 8, 2, repeats=1)
    offset_x, offset_y = offset.split(1, 1)
    smooth = _filter_crops(crops, lambda x, y: 0.6 * cell - torch.maximum(x.abs(), y.abs()))
    small = resample_images(smooth, (_COLUMNS[..., :88] - offset_x) * cell, (_ROWS[..., :88, :] - offset_y) * cell)
    small = compress_images(small, sample_uniform(count, 0.5, 14))
    roll = sample_normal(count, 0.05, repeats=1)
    x, y = _COLUMNS / cell + offset_x, _ROWS / cell + offset_y
    shear_x, shear_y = roll * (y - 80 / cell), -roll * (x - 80 / cell)
    blocks = resample_images(small, (x + shear_x).round() - shear_x, (y + shear_y).round() - shear_y)
    enlarged = torch.where(sample_flags(count, 0.45), blocks, resample_images(small, x, y))
    return enlarged, _ramp(eye_distance, 16, 12)


def _add_headwear(crops: Tensor) -> Distorted:
    """Helmets, caps and hoods, with a brim's shadow and a strap."""
    count = len(crops)
    (x, y), colour = _sample_face_coordinates(count), _sample_colour(count)
    brim = sample_uniform(count, -0.8, -0.15) + sample_uniform(count, -0.12, 0.25) * x**2
    shadow = (brim + sample_uniform(count, 0.1, 0.9) - y) * sample_uniform(count, 5, 30)
    crops = crops * (1 - shadow.sigmoid() * sample_uniform(count, -0.2, 0.75).clamp(0))
    oval = torch.hypot(x / sample_uniform(count, 0.9, 1.25), (y - 0.2) / sample_uniform(count, 1.45, 1.85)) - 1
    strap = (sample_uniform(count, 0.02, 0.08) - oval.abs()) * 80
    crops = _paint_region(crops, strap, sample_uniform(count, 0, 90), sample_flags(count, 0.45))
    crops = _paint_region(crops, oval * 60, colour, sample_flags(count, 0.2))
    dome = 1 - torch.hypot(x / sample_uniform(count, 1.15, 1.8), (y - brim) / sample_uniform(count, 1.1, 2))
    crops = _paint_region(crops, torch.minimum(brim - y, dome) * sample_uniform(count, 30, 90), colour)
    return crops, _ramp(brim[..., EYE_ROW, None, 80, None], -0.6, -0.4)


def _add_glare(crops: Tensor) -> Distorted:
    """Spectacles that reflect a lamp or a screen."""
    count = len(crops)
    (x, y), power = _sample_face_coordinates(count), sample_uniform(count, 2, 5)
    width, height = sample_uniform(count, 0.36, 0.48), sample_uniform(count, 0.2, 0.38)
    lens = ((x.abs() - 0.54) / width).abs() ** power + ((y - 0.04) / height).abs() ** power
    lens = 1 - lens ** (1 / power)
    spot_x = torch.where(sample_flags(count, 0.5), x.abs() - 0.5, x - 0.5 * x.sign()) + sample_normal(count, 0.07)
    spot_y, radius = (y + sample_normal(count, 0.06)) * sample_uniform(count, 0.8, 2), sample_uniform(count, 0.08, 0.42)
    spot = radius - (spot_x.abs() ** power + spot_y.abs() ** power) ** (1 / power)
    spot = (spot + sample_choice(count, (0, 0.03, 0.08)) * sample_field(count, 24, CROP_SIZE)) * 50
    opacity, tint = sample_uniform(count, 0.4, 1.15).clamp(max=1), sample_uniform(count, 0, 1, 3) ** 3
    crops = _paint_region(crops, torch.minimum(spot, 30 * lens), 255 - 90 * tint, opacity)
    rim = (sample_uniform(count, 0.02, 0.1) - lens.abs()) * 45
    crops = _paint_region(crops, rim, sample_uniform(count, 0, 1) ** 2 * 200, sample_flags(count, 0.85))
    return crops, _ramp(radius * opacity, 0.1, 0.18)


def _add_obstruction(crops: Tensor) -> Distorted:
    """Bars, boxes, hands, stickers, dirt on the lens and burned-in text."""
    count = len(crops)
    (x, y), shape = _sample_rotated_coordinates(count), sample_uniform(count, 0, 1)
    centre_x, centre_y = sample_normal(count, 26, 2).split(1, 1)
    width, height = sample_uniform(count, 2.5, 4.8).exp(), sample_uniform(count, 5, 28)
    x, y = (x - centre_x).abs(), (y - centre_y).abs()
    box, ellipse = torch.minimum(width - x, height - y), height * (1 - torch.hypot(x / width, y / height))
    dirt = 10 * (sample_field(count, 12, CROP_SIZE) - sample_uniform(count, 0.5, 1.3))
    text = torch.minimum(box, 5 * (sample_field(count, 48, CROP_SIZE) - 0.2))
    distance = torch.where(shape < 0.55, torch.where(shape < 0.3, box, ellipse), torch.where(shape < 0.8, dirt, text))
    distance, opacity = distance * sample_choice(count, (0.3, 1.5, 3)), sample_uniform(count, 0.5, 1.6).clamp(max=1)
    skin = crops[..., 95:105, 70:90].mean((2, 3), keepdim=True) * (1 + 0.12 * sample_field(count, 14, CROP_SIZE))
    colour = torch.where(sample_flags(count, 0.2), skin, _sample_colour(count))
    coverage = (distance.sigmoid() * opacity)[..., 62:132, 44:116].mean((2, 3), keepdim=True)
    return _paint_region(crops, distance, colour, opacity), _ramp(coverage, 0.1, 0.25)


def _add_line_pattern(crops: Tensor) -> Distorted:
    """An ID card's security lines, a wire mesh, blinds, or a lamp's flicker bands."""
    count = len(crops)
    (x, y), period = _sample_rotated_coordinates(count), sample_uniform(count, 1.1, 3.5).exp()
    wave = sample_uniform(count, -5, 9).clamp(0) * torch.sin(x / sample_uniform(count, 4, 22))
    lines = torch.cos(2 * math.pi * (y + wave) / period)
    lines = torch.maximum(lines, torch.where(sample_flags(count, 0.3), torch.cos(2 * math.pi * x / period), -1))
    distance = (lines - sample_uniform(count, 0.4, 0.95)) * period * sample_choice(count, (0.2, 1, 1))
    base = torch.where(sample_flags(count, 0.5), compute_luma(crops), crops)
    opacity = sample_uniform(count, 0.15, 0.85)
    return _paint_region(base, distance, _sample_colour(count), opacity), torch.zeros_like(opacity)


def _warp_lens(crops: Tensor) -> Distorted:
    """A fisheye lens, a camera above or below the face, and a rolling shutter's shear."""
    count, x, y = len(crops), (_COLUMNS - 80) / 80, (_ROWS - 96) / 80
    barrel, keystone = sample_uniform(count, -0.15, 0.7), sample_normal(count, 0.22)
    scale = (1 + barrel * (x**2 + y**2 - 0.16)) * (keystone * y).exp()
    x, y = scale * (x + sample_normal(count, 0.12) * y), scale * y
    return resample_images(crops, 80 + 80 * x, 96 + 80 * y), torch.zeros_like(barrel)


def _degrade_tones(crops: Tensor) -> Distorted:
    """Reflections in a window, haze, a single colour channel, posterization, and low-bitrate blocks."""
    count = len(crops)
    reflection = torch.where(sample_flags(count, 0.5), crops[::SITE_SIZE].repeat_interleave(SITE_SIZE, 0).mT, 200)
    crops = crops.lerp(reflection, sample_flags(count, 0.4) * sample_uniform(count, 0.15, 0.5))
    channel = (crops * sample_normal(count, 3, 3).softmax(1)).sum(1, keepdim=True) * sample_normal(count, 0.3, 3).exp()
    crops = torch.where(sample_flags(count, 0.3), channel, crops)
    level = torch.where(sample_flags(count, 0.25), sample_uniform(count, 12, 60), 1)
    noise = sample_flags(count, 0.3) * sample_uniform(count, 8, 35) * torch.randn_like(crops)
    step = torch.where(sample_flags(count, 0.35), sample_uniform(count, 15, 70), 0.5)
    return compress_images(((crops + noise) / level).round() * level, step), torch.zeros_like(step)


LABELLED_DISTORTIONS = (
    _stretch_pixels,
    _add_motion_blur,
    _add_defocus,
    _interlace_fields,
    _reduce_resolution,
    _add_headwear,
    _add_glare,
    _add_obstruction,
)
"""In the order of the classifier's outputs."""
DISTORTIONS = (*LABELLED_DISTORTIONS, _add_line_pattern, _warp_lens, _degrade_tones)
DISTORTED_FRACTION = 0.28


def apply_distortions(crops: Tensor) -> Distorted:
    """Return `crops` with DISTORTED_FRACTION of their sites distorted, and NxK severities of the labelled kinds."""
    site_count = len(crops) // SITE_SIZE
    sites_per_kind = math.ceil(site_count * DISTORTED_FRACTION / len(DISTORTIONS))
    sites = torch.arange(len(crops), device=DEVICE).view(site_count, -1)[torch.randperm(site_count, device=DEVICE)]
    crops, severities = crops.clone(), torch.zeros(len(crops), len(DISTORTIONS), device=DEVICE)
    for index, (distort, chosen) in enumerate(zip(DISTORTIONS, sites.split(sites_per_kind), strict=False)):
        rows = chosen.flatten()
        distorted, severity = distort(crops[rows].clamp(0, 255))
        crops[rows], severities[rows, index] = distorted.clamp(0, 255), severity.flatten()
    return crops, severities[:, : len(LABELLED_DISTORTIONS)]
