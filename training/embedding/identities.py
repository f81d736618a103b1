"""Synthesize new identities by blending training faces, since a network could memorize the real ones."""

import torch
from torch import Tensor
from torch.nn import functional

from training.embedding.corpus import Corpus
from training.embedding.sampling import SITE_SIZE, sample_choice, sample_uniform
from training.optimization import DEVICE

NEIGHBOUR_COUNT = 150
"""A face is blended with this many of the nearest poses, which leave no double edges."""


class IdentitySynthesizer:
    def __init__(self, corpus: Corpus) -> None:
        self._faces, self._size = torch.cat([corpus.faces, corpus.faces.flip(3)]), corpus.faces.shape[3]
        shapes = corpus.landmarks - (self._size - 1) / 2
        mirrored = shapes[:, [1, 0, 2, 4, 3]] * torch.tensor([-1, 1], device=DEVICE)
        poses, self._groups = torch.cat([shapes, mirrored]).flatten(1), corpus.groups.repeat(2)
        # Half of the neighbours share the face's race and gender, within which impostors are hardest to reject.
        neighbours = []
        for rows in torch.arange(len(poses), device=DEVICE).split(2000):
            distances = torch.cdist(poses[rows], poses)
            rankings = distances, distances + 1000 * (self._groups[rows, None] != self._groups)
            nearest = [ranking.topk(NEIGHBOUR_COUNT + 1, largest=False).indices[:, 1:] for ranking in rankings]
            neighbours.append(torch.cat(nearest, 1))
        self._neighbours = torch.cat(neighbours)
        # Frontal faces, and LFW's whole heads, are closer to what a camera at a door sees.
        self._weights = (torch.exp(-0.5 * (poses[:, 4] / 12) ** 2) + 0.2) * torch.where(self._groups == 0, 1.5, 1)
        steps = torch.linspace(-1 + 1 / self._size, 1 - 1 / self._size, self._size, device=DEVICE)
        self._grid = torch.stack(torch.meshgrid(steps, steps, indexing="xy"))

    def synthesize_crops(self, count: int) -> Tensor:
        """Return `count` x3x160x160 well-exposed BGR crops, 0 to 255. The people of a site share a race and gender."""
        site_groups = self._groups[torch.multinomial(self._weights, count // SITE_SIZE, replacement=True)]
        first = torch.multinomial(self._weights * (self._groups == site_groups[:, None]), SITE_SIZE).view(-1, 1)
        others = self._neighbours[first, torch.randint(2 * NEIGHBOUR_COUNT, (count, 2), device=DEVICE)]
        faces = [self._faces[rows].float() + 8 for rows in torch.cat([first, others], 1).T]
        pooled = (functional.avg_pool2d(functional.avg_pool2d(face, 8), 5, 1, 2, False, False) for face in faces)
        lights = [self._upsample_field(light) for light in pooled]
        details = torch.stack([face / light for face, light in zip(faces, lights, strict=True)], 1)
        # Uniform blends and symmetric patchworks, in the first face's colour and light.
        logits = torch.randn(count, 3, 6, 1, device=DEVICE) + 0.7 * torch.randn(count, 3, 6, 3, device=DEVICE)
        logits = torch.cat([logits, logits.flip(3)], 3) * sample_choice(count, (0.2, 0.6, 1.5, 3.0), repeats=1)
        omission_rates = torch.tensor([0, 0.3, 0.7], device=DEVICE)[:, None, None]
        is_omitted = sample_uniform(count, 0, 1, repeats=1) < omission_rates
        weights = (self._upsample_field(logits) - 100 * is_omitted).softmax(1)[:, :, None]
        # An average is smoother than any real face, so part of its contrast is restored.
        contrast = weights.square().sum(1) ** -sample_uniform(count, 0, 0.3, repeats=1)
        blend = lights[0] * (1 + contrast * (weights * (details - 1)).sum(1)) - 8
        brightness = blend[..., 60:130, 50:110].mean((1, 2, 3), keepdim=True).clamp(0)
        return self._warp_proportions(blend * (110 / (brightness + 1)).clamp(1, 3).sqrt()).clamp(0, 255)

    def _warp_proportions(self, faces: Tensor) -> Tensor:
        """Change each face's proportions by a smooth, nearly symmetric warp."""
        half = torch.randn(len(faces), 2, 9, 4, device=DEVICE)
        field = torch.cat([half, torch.stack([-half[:, 0], half[:, 1]], 1).flip(3)], 3)
        field = functional.interpolate(field + 0.25 * torch.randn_like(field), size=40, mode="bicubic")
        field = field * sample_uniform(len(faces), -0.4, 2.2, repeats=1).clamp(0) / 80
        grid = (self._grid + self._upsample_field(field)).permute(0, 2, 3, 1)
        return functional.grid_sample(faces, grid, "bicubic", "border", align_corners=False)

    def _upsample_field(self, field: Tensor) -> Tensor:
        return functional.interpolate(field, size=self._size, mode="bilinear")
