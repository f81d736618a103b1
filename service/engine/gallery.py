"""The index for 1:N identification: a linear scan of quantized vectors."""

from array import array
from collections.abc import Collection, Iterable, Sequence

import cv2
import numpy as np

from service.engine.results import Floats, Pixels
from service.engine.scoring import Embeddings, l2_normalize
from service.engine.template import Template

NETWORK_WIDTH, IMAGE_WIDTH = 256, 640
"""Bytes for each user: a network's leading principal components, or a count sketch of an image stream's pixels."""
LEVELS_PER_STD = 30
"""A code's bytes span about four standard deviations each way."""


class Gallery:
    """A search code for each user, keyed by a 64-bit integer of the caller's choice. Not thread-safe.

    There is no Python object per user, so memory is the code's width plus eight bytes.
    """

    def __init__(self) -> None:
        self._refs = array("q")
        self._codes = bytearray()

    def __len__(self) -> int:
        return len(self._refs)

    @staticmethod
    def build_code(template: Template) -> bytes:
        """Return the search code of `template`. Codes are stored, so a change to them needs a new model id."""
        return _quantize_vector(template.user_model.discriminants[template.user_model.main_index]).tobytes()

    def put(self, ref: int, template: Template) -> None:
        """Add or replace the `template` of the user `ref`."""
        self.remove([ref])
        self.extend([ref], [self.build_code(template)])

    def extend(self, refs: Iterable[int], codes: Iterable[bytes]) -> None:
        """Add the `codes` of the users `refs`, who must not be present."""
        self._refs.extend(refs)
        self._codes += b"".join(codes)

    def remove(self, refs: Collection[int]) -> None:
        """Remove those of the users `refs` who are present, in one scan. The last rows move into theirs."""
        if not (refs and self._refs):
            return
        width = len(self._codes) // len(self)
        for row in np.flatnonzero(np.isin(np.frombuffer(self._refs, np.int64), list(refs)))[::-1].tolist():
            self._codes[row * width : (row + 1) * width] = self._codes[-width:]
            self._refs[row] = self._refs[-1]
            del self._codes[-width:], self._refs[-1]

    def search(self, frames: Sequence[Embeddings], count: int) -> list[int]:
        """Return the `count` users nearest to `frames` in the main stream, nearest first, for `Engine.decide`."""
        if not self._refs:
            return []
        probe = _quantize_vector(Embeddings.concatenate(frames).main_directions.mean(axis=0))
        codes = np.frombuffer(self._codes, np.uint8).reshape(len(self), -1)
        _, rows = cv2.batchDistance(probe[None], codes, cv2.CV_32S, normType=cv2.NORM_L2SQR, K=count)
        return [self._refs[row] for row in rows[0]]


def _quantize_vector(vector: Floats) -> Pixels:
    if len(vector) > IMAGE_WIDTH:
        # Summed with fixed random signs, the values keep their dot products on average (a count sketch).
        signs = np.random.default_rng(0).integers(2, size=len(vector), dtype=np.int8) * 2 - 1
        vector = np.bincount(np.arange(len(vector)) % IMAGE_WIDTH, vector * signs).astype(np.float32)
    else:
        vector = vector[:NETWORK_WIDTH]
    levels = l2_normalize(vector) * (LEVELS_PER_STD * len(vector) ** 0.5) + 128.5
    return np.asarray(levels.clip(0, 255), np.uint8)
