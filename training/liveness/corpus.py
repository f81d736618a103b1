"""The files that hold the portraits and backgrounds from which scenes are composed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from training.paths import BUILD_DIRECTORY

Pixels = NDArray[np.uint8]
PORTRAIT_SIZE = 200


class Portrait(NamedTuple):
    """A head and shoulders in their own surroundings. Images are kept encoded."""

    photo: Pixels
    """A JPEG of PORTRAIT_SIZE pixels a side."""
    silhouette: Pixels
    """A PNG of the person's opacity, at a lower resolution."""
    centre: complex
    """Of the face, as x + iy in pixels of `photo`."""
    face_size: float
    race: str
    """FairFace's label, or empty for LFW."""


class Corpus(NamedTuple):
    portraits: Sequence[Portrait]
    backgrounds: Sequence[Pixels]
    """JPEGs without faces."""


def get_corpus_path(part: str) -> Path:
    return BUILD_DIRECTORY / f"liveness-{part}.npz"


def save_corpus(part: str, corpus: Corpus) -> None:
    """Write `corpus` as the file of that `part` of the data sets."""
    photos, silhouettes, centres, face_sizes, races = zip(*corpus.portraits, strict=True)
    entries = {"centres": np.array(centres), "face_sizes": np.array(face_sizes), "races": np.array(races)}
    for name, files in ("photos", photos), ("silhouettes", silhouettes), ("backgrounds", corpus.backgrounds):
        entries |= {name: np.concatenate(files), f"{name}_offsets": np.cumsum([len(file) for file in files])[:-1]}
    np.savez_compressed(get_corpus_path(part), allow_pickle=False, **entries)


def load_corpus(part: str) -> Corpus:
    """Return what `save_corpus` wrote for `part`."""
    with np.load(get_corpus_path(part)) as entries:
        photos, silhouettes, backgrounds = (
            np.split(entries[name], entries[f"{name}_offsets"]) for name in ("photos", "silhouettes", "backgrounds")
        )
        attributes = (entries[name].tolist() for name in ("centres", "face_sizes", "races"))
        return Corpus([Portrait(*fields) for fields in zip(photos, silhouettes, *attributes, strict=True)], backgrounds)


def encode_jpeg(image: Pixels, quality: int) -> Pixels:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]


def decode_image(file: Pixels) -> Pixels:
    return np.asarray(cv2.imdecode(file, cv2.IMREAD_UNCHANGED), np.uint8)
