"""The half of an import that runs in worker processes. It does not import the store, so that they start sooner."""

from pathlib import Path

from service.datasets.photos import read_photo
from service.engine import DecoderProcessError, Engine, FaceResult, UnusableImageError
from service.errors import RequestError
from service.usecases.enrollment.drafts import Candidate, Draft, build_draft, embed_candidates
from service.usecases.images import Upload, detect_faces, skip_checkpoint
from service.usecases.schemas.faces import PhotoVerdict

type Problems = tuple[str, ...]


def build_drafts(engine: Engine, users: list[tuple[str, list[Path]]], target_far: float) -> list[Draft | Problems]:
    """Return a draft for each of `users` (an id and its files), or why there is none. Each stage runs for all."""
    detections = [_detect_faces(engine, paths) for _, paths in users]
    candidates = [
        embed_candidates(engine, list(map(_get_filename, paths)), results, skip_checkpoint)
        if isinstance(results, list)
        else results
        for (_, paths), results in zip(users, detections, strict=True)
    ]
    return [_try_draft(engine, item, target_far) if isinstance(item, list) else item for item in candidates]


def list_problems(verdicts: list[PhotoVerdict]) -> Problems:
    return tuple(f"{verdict.filename}: {verdict.detail}" for verdict in verdicts if not verdict.used)


def _detect_faces(engine: Engine, paths: list[Path]) -> list[FaceResult] | Problems:
    """A decoder crash fails the whole user, so that the next import retries them with every photo."""
    results: list[FaceResult] = []
    for path in paths:
        try:
            results += detect_faces(engine, [Upload(read_photo(path))], enrolling=True)
        except UnusableImageError as error:
            results.append(error.with_traceback(None))
        except DecoderProcessError as error:
            return (f"{_get_filename(path)}: {str(error).removesuffix('.')}. Run the import again.",)
    return results


def _get_filename(path: Path) -> str:
    return path.name.encode(errors="replace").decode()


def _try_draft(engine: Engine, candidates: list[Candidate], target_far: float) -> Draft | Problems:
    try:
        return build_draft(engine, candidates, [], target_far)
    except RequestError as error:
        return list_problems(error.extensions["images"])
