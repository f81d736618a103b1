"""Uploaded images, and their way through the engine in steps short enough to share it."""

import base64
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import batched

from service.engine import Embeddings, Engine, Face, FaceResult, ImageErrorCode, Pixels, UnusableImageError

type Checkpoint = Callable[[], None]
"""Called between the steps of a long job, never inside a transaction. It may run other jobs first, or raise."""

EMBEDDING_STEP_SIZE = 4

_BASE64_TEXT = re.compile(rb"""\s*(b?["'])?(data:[^,]{0,100},)?[\w+/-]{60}""")
_BASE64_DETAIL = "This is base64 text, not an image. Apply base64 only once, and not at all to an uploaded file."


@dataclass(frozen=True)
class Upload:
    data: bytes
    filename: str | None = None


def skip_checkpoint() -> None:
    """The `Checkpoint` of a job that runs without a scheduler."""


def detect_faces(
    engine: Engine, uploads: Sequence[Upload], *, enrolling: bool = False, score_liveness: bool = False
) -> list[FaceResult]:
    """Return the face or the error for each of `uploads`, in one step."""
    results = engine.detect_faces(
        [upload.data for upload in uploads], enrolling=enrolling, score_liveness=score_liveness
    )
    for index, result in enumerate(results):
        if not isinstance(result, Face) and _BASE64_TEXT.match(uploads[index].data):
            results[index] = UnusableImageError(ImageErrorCode.UNREADABLE_IMAGE, _BASE64_DETAIL)
    return results


def detect_face(engine: Engine, upload: Upload, *, enrolling: bool = False, score_liveness: bool = False) -> Face:
    """Return the face in `upload`. Raises `UnusableImageError`."""
    [result] = detect_faces(engine, [upload], enrolling=enrolling, score_liveness=score_liveness)
    if isinstance(result, Face):
        return result
    raise result


def detect_faces_in_steps(
    engine: Engine,
    uploads: Iterable[Upload],
    checkpoint: Checkpoint,
    *,
    enrolling: bool = False,
    score_liveness: bool = False,
) -> list[FaceResult]:
    """Like `detect_faces`, with a `checkpoint` before each image."""
    results = []
    for upload in uploads:
        checkpoint()
        results += detect_faces(engine, [upload], enrolling=enrolling, score_liveness=score_liveness)
    return results


def embed_in_steps(engine: Engine, crops: Iterable[Pixels], checkpoint: Checkpoint) -> list[Embeddings]:
    """Return the embeddings of `crops`, with a `checkpoint` after every few."""
    embeddings: list[Embeddings] = []
    for step in batched(crops, EMBEDDING_STEP_SIZE, strict=False):
        if embeddings:
            checkpoint()
        embeddings += engine.embed(step)
    return embeddings


def format_image_label(index: int, filename: str | None = None) -> str:
    """Return how an error's `detail` names the image at the 0-based `index`."""
    return f"Image {index + 1} ({filename})" if filename else f"Image {index + 1}"


def encode_data_uri(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
