"""Run a configuration's streams on aligned crops."""

from collections.abc import Sequence

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from service.engine.alignment import to_grey
from service.engine.config import EngineConfig
from service.engine.embedding.streams import load_streams
from service.engine.results import Floats, Pixels
from service.engine.scoring import Features, l2_normalize

_THUMBNAIL_WINDOW, _THUMBNAIL_SIZE = np.s_[60:140, 44:116], (9, 10)
_NO_FEATURES = Features((), np.empty((1, 0), np.float32))


class Extractor:
    """The loaded streams of `config`. It needs no profile."""

    def __init__(self, config: EngineConfig) -> None:
        # Each worker process has one core, for which the libraries' own threads would contend.
        cv2.setNumThreads(1)
        threadpool_limits(1)
        self.streams = load_streams(config)
        self.name = "+".join(stream.name for stream in self.streams)

    def extract(self, crops: Sequence[Pixels]) -> Features:
        """Return the features of one or more `crops`, a row for each. Each stream runs on the whole batch in turn."""
        vectors: list[Floats] = []
        for stream in self.streams:
            vectors.append(
                np.array([stream.embed(crop, earlier) for crop, *earlier in zip(crops, *vectors, strict=True)])
            )
        return Features(tuple(vectors), np.array([compute_thumbnail(crop) for crop in crops]))

    def extend(self, crops: Sequence[Pixels], features: Sequence[Features] = ()) -> list[Features]:
        """Return each crop's `features` with the next stream's vector added. Probes need no thumbnails."""
        extended = []
        for crop, frame in zip(crops, features or [_NO_FEATURES] * len(crops), strict=True):
            vector = self.streams[len(frame.vectors)].embed(crop, [earlier[0] for earlier in frame.vectors])
            extended.append(Features((*frame.vectors, vector[None]), frame.thumbnails))
        return extended


def compute_thumbnail(crop: Pixels) -> Floats:
    """Return the inner face of `crop` as 90 grey levels, with zero mean and unit norm."""
    small = cv2.resize(to_grey(crop[_THUMBNAIL_WINDOW]), _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
    levels = small.ravel().astype(np.float32)
    return l2_normalize(levels - levels.mean())
