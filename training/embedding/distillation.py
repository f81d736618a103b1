"""Generate training examples: degraded photos, and the teacher's features of their clean originals."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from training.embedding.camera import Camera
from training.embedding.corpus import load_corpus
from training.embedding.identities import IdentitySynthesizer
from training.embedding.networks import normalize_exposure
from training.embedding.teacher import Teacher
from training.optimization import DEVICE

GENERATION_SIZE = 2048 if DEVICE.type == "cuda" else 320
"""Examples generated at once. A GPU needs this many to outweigh the cost of launching the simulation's kernels."""


class Examples(NamedTuple):
    windows: Tensor
    labels: Tensor
    targets: list[Tensor]
    """The teacher's three feature maps, then its embedding, each centred and scaled to unit variance."""


class ExampleGenerator:
    def __init__(self) -> None:
        torch.manual_seed(0)
        corpus = load_corpus()
        self._identities, self._camera = IdentitySynthesizer(corpus), Camera(corpus)
        self._teacher = torch.compile(Teacher().compute_features, dynamic=False, disable=DEVICE.type != "cuda")
        *feature_maps, embeddings = (target.float() for target in self._generate_raw_examples().targets)
        self._means = [*(planes.mean((0, 2, 3), keepdim=True) for planes in feature_maps), embeddings.mean(0)]
        self._deviations = [*(planes.var((0, 2, 3)).mean().sqrt() for planes in feature_maps), embeddings.std(0).mean()]

    def generate_batches(self, batch_size: int) -> Iterator[Examples]:
        """Yield batches of `batch_size` examples without end. Each holds whole sites."""
        while True:
            windows, labels, targets = self._generate_raw_examples()
            for start in range(0, len(windows) - batch_size + 1, batch_size):
                rows, moments = (
                    slice(start, start + batch_size),
                    zip(targets, self._means, self._deviations, strict=True),
                )
                yield Examples(windows[rows], labels[rows], [(x[rows] - mean) / scale for x, mean, scale in moments])

    def _generate_raw_examples(self) -> Examples:
        """A face and its mirror image go to different sites, and share the mean of their two embeddings."""
        crops = self._identities.synthesize_crops(GENERATION_SIZE // 2)
        windows, clean_windows, labels = self._camera.photograph_crops(torch.cat([crops, crops.flip(3)]))
        *feature_maps, embeddings = self._teacher((255 * normalize_exposure(clean_windows)).clamp(max=255))
        return Examples(windows, labels, [*feature_maps, embeddings.float().unflatten(0, (2, -1)).mean(0).repeat(2, 1)])
