"""Compute an array in seeded chunks on every core, once."""

import hashlib
import os
from collections.abc import Callable, Iterable
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from training.paths import BUILD_DIRECTORY

CHUNK_SIZE = 2000


def compute_fingerprint(key: Iterable[object]) -> str:
    """Return a digest of the inputs in `key`: the contents of files and arrays, and anything else as it prints."""
    digest = hashlib.sha256()
    for part in key:
        content = part.read_bytes() if isinstance(part, Path) else part
        digest.update(bytes(content) if isinstance(content, bytes | np.ndarray) else repr(content).encode())
    return digest.hexdigest()[:12]


def load_or_compute(
    name: str, count: int, compute: Callable[[range], NDArray[Any]], key: Iterable[object] = ()
) -> NDArray[Any]:
    """Return `compute`'s rows for `count` items, memory-mapped from a cache that a change of `key` invalidates.

    An interrupted run keeps its finished chunks.
    """
    name = f"{name}-{compute_fingerprint((count, *key))}"
    path = BUILD_DIRECTORY / f"{name}.npy"
    if not path.exists():
        BUILD_DIRECTORY.mkdir(parents=True, exist_ok=True)
        spans = [range(start, min(start + CHUNK_SIZE, count)) for start in range(0, count, CHUNK_SIZE)]
        chunks = {span: BUILD_DIRECTORY / f"{name}.{span.start}.npy" for span in spans}
        missing = [span for span in spans if not chunks[span].exists()]
        with get_context("spawn").Pool(min(os.cpu_count() or 1, len(spans)), cv2.setNumThreads, (1,)) as pool:
            for span, rows in zip(
                missing, tqdm(pool.imap(compute, missing), name, len(missing), disable=None), strict=True
            ):
                _save_atomically(chunks[span].name, rows)
        _save_atomically(path.name, np.concatenate([np.load(chunk, mmap_mode="r") for chunk in chunks.values()]))
        for chunk in chunks.values():
            chunk.unlink()
    return np.asarray(np.load(path, mmap_mode="r"))


def _save_atomically(name: str, rows: NDArray[Any]) -> None:
    np.save(BUILD_DIRECTORY / f"partial-{name}", rows)
    (BUILD_DIRECTORY / f"partial-{name}").replace(BUILD_DIRECTORY / name)
