"""Generate training examples: composed scenes, their labels, and the teachers' outputs for them."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from training.liveness.corpus import load_corpus
from training.liveness.scenes import SceneKind, compose_scene
from training.liveness.teachers import Teacher
from training.optimization import DEVICE, generate_batches

REUSE_COUNT = 4
"""The mean number of steps that train on one example, which costs more to generate than to learn from."""
BUFFER_STEPS = 600
"""Batches are drawn from the examples generated in this many steps."""


class Examples(NamedTuple):
    views: Tensor
    is_live: Tensor
    log_odds: Tensor
    """The mean of both teachers'."""
    features: list[Tensor]
    """Of MiniFASNetV2 alone: the other teacher's blocks have the same shapes, but other channels."""


def generate_examples(batch_size: int, steps: range) -> Iterator[Examples]:
    """Yield `batch_size` examples for each of `steps`, which seed the scenes."""
    corpus, first_teacher, second_teacher = load_corpus("training"), Teacher("MiniFASNetV2"), Teacher("MiniFASNetV1SE")

    def generate_scene(rng: np.random.Generator) -> list[NDArray[np.float32]]:
        scene = compose_scene(corpus, rng)
        return [scene.view.astype(np.float32), np.array(scene.kind == SceneKind.LIVE, np.float32)]

    fresh_count, worker_count = batch_size // REUSE_COUNT, max((os.cpu_count() or 1) // 2, 1)
    buffers: list[Tensor] = []
    for index, (pixels, is_live) in enumerate(generate_batches(generate_scene, fresh_count, steps, worker_count)):
        views = pixels.permute(0, 3, 1, 2)
        *features, log_odds = first_teacher.compute_features(views)
        log_odds = (log_odds + second_teacher.compute_features(views)[-1]) / 2
        # Buffered with channels last, which is the layout that the convolutions are fastest on.
        fields = [x.movedim(1, -1) for x in (views, is_live[:, None], log_odds[:, None], *features)]
        buffers = buffers or [x.new_empty(BUFFER_STEPS, *x.shape, dtype=torch.float16) for x in fields]
        for buffer, field in zip(buffers, fields, strict=True):
            buffer[index % BUFFER_STEPS] = field
        rows = torch.randint(min(index + 1, BUFFER_STEPS) * fresh_count, (batch_size,), device=DEVICE)
        views, is_live, log_odds, *features = (x.flatten(0, 1)[rows].float().movedim(-1, 1) for x in buffers)
        yield Examples(views, is_live[:, 0], log_odds[:, 0], features)
