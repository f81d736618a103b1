"""The one file that holds all training images, as WebP."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from training.optimization import DEVICE
from training.paths import BUILD_DIRECTORY

CORPUS_PATH = BUILD_DIRECTORY / "corpus.npz"
LIGHT_LEVELS_PER_LOG, UNIT_LIGHT_LEVEL = 36, 200
"""A light's gain is stored as the 8-bit level `UNIT_LIGHT_LEVEL + LIGHT_LEVELS_PER_LOG * log(gain)`."""


class Corpus(NamedTuple):
    faces: Tensor
    """Nx3x160x160 uint8 BGR crops."""
    landmarks: Tensor
    """Nx5x2, in pixels of the crop."""
    groups: Tensor
    """N indices of race and gender labels; 0 for LFW."""
    lights: Tensor
    """Mx1x160x160 gains: ordinary lights, then as many bare lamps."""
    coverings: Tensor
    """Kx4x160x160: premultiplied BGR from 0 to 255, then opacity from 0 to 1."""
    is_concealing: Tensor
    """K flags: True for a mask or sunglasses."""
    window_grid: Tensor
    """112x112x2: the crop coordinates of each pixel of the networks' input window."""


def encode_images(name: str, images: Sequence[NDArray[np.uint8]], quality: int) -> dict[str, NDArray[Any]]:
    """Return the corpus entries that store `images` under `name`, at that WebP `quality`."""
    files = [cv2.imencode(".webp", image, [cv2.IMWRITE_WEBP_QUALITY, quality])[1] for image in images]
    return {name: np.concatenate(files), f"{name}_offsets": np.cumsum([len(file) for file in files])[:-1]}


def load_corpus() -> Corpus:
    """Decode CORPUS_PATH onto the training device."""
    with np.load(CORPUS_PATH) as entries:

        def decode_images(name: str) -> Tensor:
            files = np.split(entries[name], entries[f"{name}_offsets"])
            images = np.array([cv2.imdecode(file, cv2.IMREAD_UNCHANGED) for file in files])
            return torch.from_numpy(images).to(DEVICE).permute(0, 3, 1, 2).contiguous()

        def load_tensor(name: str) -> Tensor:
            return torch.from_numpy(entries[name]).to(DEVICE)

        lights = ((decode_images("lights")[:, :1].float() - UNIT_LIGHT_LEVEL) / LIGHT_LEVELS_PER_LOG).exp()
        coverings = decode_images("coverings").float()
        coverings[:, 3:] /= 255
        coverings[:, :3] *= coverings[:, 3:]
        return Corpus(
            decode_images("faces"),
            load_tensor("landmarks"),
            load_tensor("groups"),
            lights,
            coverings,
            load_tensor("is_concealing"),
            load_tensor("window_grid"),
        )
