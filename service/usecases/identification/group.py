"""Detect and identify every face of one photo. The faces share the target FAR, so it holds for the whole request."""

from functools import partial

from service.engine import Engine, Face, UnusableImageError
from service.errors import RequestError
from service.usecases.batch import Batch
from service.usecases.context import Caller, Context
from service.usecases.identification.gallery import compute_load_deadline, sync_gallery
from service.usecases.identification.identify import IdentifyRequest, embed_probes, record_decision, search_users
from service.usecases.images import Upload
from service.usecases.schemas.faces import DetectedFace, Detection, FoundFace, Identification, IdentifiedFace
from service.usecases.verification.liveness import check_passive_liveness, needs_passive_check
from service.usecases.verification.probes import Probe

_DECISION_FIELDS = {"user_id", "name", "match", "score", "threshold", "liveness_score"}


def detect_group(engine: Engine, image: Upload) -> Detection:
    """Return every face in `image`. Raises `RequestError` or `UnusableImageError` if none is usable."""
    faces, _ = _detect_faces(engine, image, score_liveness=False)
    return Detection(face=next(entry.face for entry in faces if entry.face), faces=faces)


def identify_group(context: Context, caller: Caller, image: Upload, *, passive: bool) -> Identification:
    """Return the first decided face's result, with every face's. If no face is decided, raise the first error."""
    sync_gallery(context, compute_load_deadline())
    try:
        passive = needs_passive_check(caller, is_requested=passive)
        detected, usable = _detect_faces(context.engine, image, score_liveness=passive)
    except (RequestError, UnusableImageError) as error:
        context.commit_audit(caller, None, IdentifyRequest.action, error.code.value)
        raise
    batch = Batch(IdentifyRequest(context, caller, Probe({0: face})) for face in usable)
    if passive:
        batch.run_each(_check_liveness)
    batch.run_each(partial(_search_face, search_count=len(usable)))
    batch.run_together(_mark_outscored)
    results = batch.run_each(record_decision)
    errors = [result for result in results if isinstance(result, Exception)]
    if len(errors) == len(results) or not all(isinstance(error, RequestError) for error in errors):
        raise min(errors, key=lambda error: isinstance(error, RequestError))
    remaining = iter(results)
    faces = [_build_entry(entry, next(remaining) if entry.face else None) for entry in detected]
    return next(result for result in results if isinstance(result, Identification)).model_copy(update={"faces": faces})


def _detect_faces(engine: Engine, image: Upload, *, score_liveness: bool) -> tuple[list[DetectedFace], list[Face]]:
    """Return an entry for each face, and the usable faces."""
    entries, usable = [], []
    for box, result in engine.detect_all_faces(image.data, score_liveness=score_liveness):
        if isinstance(result, Face):
            entries.append(DetectedFace(box=box, face=FoundFace.from_face(result)))
            usable.append(result)
        else:
            entries.append(DetectedFace(box=box, face=None, code=result.code.value, detail=result.detail))
    return entries, usable


def _check_liveness(request: IdentifyRequest) -> None:
    faces = list(request.probe.faces.values())
    score = check_passive_liveness(request.context, request.caller, request.action, None, faces)
    request.caller = request.caller._replace(liveness="passive")
    request.probe = request.probe._replace(liveness_score=score)


def _search_face(request: IdentifyRequest, search_count: int) -> None:
    request.context.checkpoint()
    request.search_count = search_count
    embed_probes([request])
    search_users(request)


def _mark_outscored(requests: list[IdentifyRequest]) -> None:
    """A user is in a photo only once, so only their best-scoring face may name them."""
    matched = [request for request in requests if request.hits and request.hits[0].decision.match]
    named_refs = set()
    for request in sorted(matched, key=lambda request: -request.hits[0].decision.score):
        request.is_outscored = request.hits[0].user.ref in named_refs
        named_refs.add(request.hits[0].user.ref)


def _build_entry(entry: DetectedFace, result: Identification | Exception | None) -> IdentifiedFace:
    fields = dict(entry)
    if isinstance(result, Identification):
        fields |= result.model_dump(include=_DECISION_FIELDS)
    elif isinstance(result, RequestError):
        fields |= {"code": result.code.value, "detail": result.detail}
    return IdentifiedFace.model_validate(fields)
