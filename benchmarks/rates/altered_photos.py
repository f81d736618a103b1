"""Apply a function from the shared tools to the evaluation sets' photos."""

import io
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from PIL import Image

from benchmarks.rates.evaluator import AccuracyEvaluator
from service.engine import Engine

type Alteration = Callable[[Image.Image, tuple[complex, ...]], Image.Image]
"""Takes a photo and its eye centres, as x + yj."""


def alter_photo(engine: Engine, alteration: Alteration, path: Path) -> bytes:
    """Return the photo at `path` under `alteration`, as a JPEG. Raise `UnusableImageError` if it shows no face."""
    output = io.BytesIO()
    with Image.open(path) as photo:
        alteration(photo.convert("RGB"), _detect_eyes(engine, path)).save(output, "JPEG", quality=92)
    return output.getvalue()


def create_altered_evaluator(evaluator: AccuracyEvaluator, alteration: Alteration) -> AccuracyEvaluator:
    """Return an evaluator for the same engine that reads every photo through `alteration`."""
    read = partial(alter_photo, evaluator.engine, alteration)
    return AccuracyEvaluator(evaluator.environment, evaluator.name, read=read)


@cache
def _detect_eyes(engine: Engine, path: Path) -> tuple[complex, ...]:
    return tuple(complex(x, y) for x, y in engine.detect_face(path.read_bytes()).landmarks[:2])
