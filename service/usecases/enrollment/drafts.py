"""The engine's half of an enrollment: embed each photo, and draft a template from those that show one person."""

from collections.abc import Sequence
from typing import NamedTuple

from service.engine import (
    MAX_FRAMES,
    Embeddings,
    Engine,
    Face,
    FaceResult,
    ImageErrorCode,
    Template,
    UnusableImageError,
    pack_crop,
)
from service.errors import ErrorCode, RequestError
from service.usecases.images import (
    Checkpoint,
    Upload,
    detect_faces_in_steps,
    embed_in_steps,
    format_image_label,
    skip_checkpoint,
)
from service.usecases.schemas.faces import PhotoVerdict

MAX_PHOTOS = 200

DIFFERENT_PERSON = UnusableImageError(
    ImageErrorCode.DIFFERENT_PERSON, "This photo does not match the user. If it shows them, take a clearer one."
)
_ALREADY_STORED = {"used": False, "code": "already_stored", "detail": "This photo is stored already."}


class UsablePhoto(NamedTuple):
    face: Face
    embeddings: Embeddings
    png: bytes


class Candidate(NamedTuple):
    filename: str | None
    result: UsablePhoto | UnusableImageError


class Draft(NamedTuple):
    template: Template
    crops: list[bytes]
    """The new photos to store, as PNG."""
    verdicts: list[PhotoVerdict]
    embeddings: list[Embeddings]
    """Of up to `MAX_FRAMES` accepted photos, as the probe of the search for duplicates."""


def extract_candidates(
    engine: Engine, uploads: Sequence[Upload], checkpoint: Checkpoint = skip_checkpoint, *, score_liveness: bool = False
) -> list[Candidate]:
    """Detect and embed the face in each of `uploads`."""
    detections = detect_faces_in_steps(engine, uploads, checkpoint, enrolling=True, score_liveness=score_liveness)
    return embed_candidates(engine, [upload.filename for upload in uploads], detections, checkpoint)


def embed_candidates(
    engine: Engine, filenames: Sequence[str | None], detections: Sequence[FaceResult], checkpoint: Checkpoint
) -> list[Candidate]:
    """Return a candidate for each of `detections`, named by `filenames`."""
    embeddings = iter(embed_in_steps(engine, (face.crop for face in detections if isinstance(face, Face)), checkpoint))
    candidates = []
    for filename, face in zip(filenames, detections, strict=True):
        checkpoint()
        result = UsablePhoto(face, next(embeddings), pack_crop(face.crop)) if isinstance(face, Face) else face
        candidates.append(Candidate(filename, result))
    return candidates


def select_usable(candidates: Sequence[Candidate]) -> dict[int, UsablePhoto]:
    return {index: result for index, (_, result) in enumerate(candidates) if isinstance(result, UsablePhoto)}


def build_verdicts(candidates: Sequence[Candidate]) -> list[PhotoVerdict]:
    return [
        PhotoVerdict.from_result(index, filename, result.face if isinstance(result, UsablePhoto) else result)
        for index, (filename, result) in enumerate(candidates)
    ]


def build_draft(
    engine: Engine,
    candidates: Sequence[Candidate],
    enrolled: Sequence[Embeddings],
    target_far: float,
    *,
    force: bool = False,
    report_near_miss: bool = False,
) -> Draft:
    """Build a template from `enrolled` and the `candidates` that match at `target_far` or, with `force`, are usable.

    Raises `RequestError` if none is accepted. `near_miss` hints at the score, so it needs `report_near_miss`.
    """
    verdicts, usable, accepted = build_verdicts(candidates), select_usable(candidates), []
    if usable:
        screening = engine.screen([photo.embeddings for photo in usable.values()], enrolled, target_far=target_far)
        for index, error, is_duplicate in zip(usable, screening.errors, screening.duplicates, strict=True):
            if error and not force:
                is_hidden = error.code is ImageErrorCode.NEAR_MISS and not report_near_miss
                verdicts[index] = verdicts[index].with_error(DIFFERENT_PERSON if is_hidden else error)
                continue
            accepted.append(usable[index].embeddings)
            if is_duplicate:
                verdicts[index] = verdicts[index].model_copy(update=_ALREADY_STORED)
    if not accepted:
        near_misses = (verdict for verdict in verdicts if verdict.code == ImageErrorCode.NEAR_MISS)
        verdict = next(near_misses, verdicts[min(usable, default=0)])
        detail = f"{format_image_label(verdict.index, verdict.filename)}: {verdict.detail}"
        raise RequestError(ImageErrorCode(str(verdict.code)), detail, images=verdicts, image_index=verdict.index)
    used = [photo for index, photo in usable.items() if verdicts[index].used]
    if len(enrolled) + len(used) > MAX_PHOTOS:
        detail = f"A user has at most {MAX_PHOTOS} photos, and this one has {len(enrolled)}."
        raise RequestError(ErrorCode.TOO_MANY_IMAGES, f"{detail} Add fewer, or replace them.")
    template = engine.build_template([*enrolled, *(photo.embeddings for photo in used)])
    return Draft(template, [photo.png for photo in used], verdicts, accepted[:MAX_FRAMES])
