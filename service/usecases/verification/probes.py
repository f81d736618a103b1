"""Turn an attempt's images into a probe: the usable frames of a burst, which passed the passive check if it applies."""

from collections.abc import Sequence
from statistics import mode
from typing import ClassVar, NamedTuple

from service.engine import Embeddings, Face, FaceResult, Pixels, UnusableImageError
from service.errors import RequestError
from service.store.users import User
from service.usecases.context import Caller, Context
from service.usecases.images import Upload, detect_faces, detect_faces_in_steps
from service.usecases.schemas.faces import PhotoVerdict
from service.usecases.verification.liveness import check_passive_liveness, needs_passive_check

MAX_BATCHABLE_BYTES = 2**19
"""A larger image takes so long to decode that batching would only delay the other requests."""


class Attempt(NamedTuple):
    images: Sequence[Upload]
    passive: bool = False
    """Whether the request asks for the passive liveness check."""

    @property
    def is_batchable(self) -> bool:
        return len(self.images) == 1 and len(self.images[0].data) <= MAX_BATCHABLE_BYTES


class Probe(NamedTuple):
    faces: dict[int, Face]
    """The frames to score, by their index in the request."""
    verdicts: list[PhotoVerdict] | None = None
    """One per image, for a burst."""
    liveness_score: float | None = None
    embeddings: list[Embeddings] | None = None
    """Of a session's frames, whose crops are not kept."""

    @property
    def crops(self) -> list[Pixels]:
        """The crops that are still to be embedded."""
        return [] if self.embeddings else [face.crop for face in self.faces.values()]


class ProbeRequest:
    """The state that /verify and /identify share. `read_probe` sets `probe`, unless a session has supplied it."""

    action: ClassVar[str]
    user: User | None = None
    detections: list[FaceResult] | None = None
    probe: Probe

    def __init__(self, context: Context, caller: Caller, attempt: Attempt | Probe) -> None:
        self.context, self.caller = context, caller
        if isinstance(attempt, Probe):
            self.probe, attempt = attempt, Attempt(())
        self.attempt = attempt


def detect_single_images(requests: Sequence[ProbeRequest]) -> None:
    """Set `detections` for the batchable `requests`, with one engine call for each kind of liveness check."""
    for passive in (False, True):
        batch = [
            request
            for request in requests
            if request.attempt.is_batchable
            and not request.caller.key.require_challenge
            and needs_passive_check(request.caller, is_requested=request.attempt.passive) == passive
        ]
        if batch:
            images = [request.attempt.images[0] for request in batch]
            results = detect_faces(batch[0].context.engine, images, score_liveness=passive)
            for request, result in zip(batch, results, strict=True):
                request.detections = [result]


def read_probe(request: ProbeRequest) -> None:
    """Set `request.probe`, or audit and raise the reason that there is none. Only `not_live` counts as a failure."""
    context, caller, images = request.context, request.caller, request.attempt.images
    if not images:
        return
    try:
        passive = needs_passive_check(caller, is_requested=request.attempt.passive)
        detections = request.detections or detect_faces_in_steps(
            context.engine, images, context.checkpoint, score_liveness=passive
        )
        probe = _build_burst_probe(images, detections)
    except RequestError as error:
        context.commit_audit(caller, request.user, request.action, error.code.value)
        raise
    if passive:
        score = check_passive_liveness(context, caller, request.action, request.user, list(probe.faces.values()))
        request.caller, probe = caller._replace(liveness="passive"), probe._replace(liveness_score=score)
    request.probe = probe


def _build_burst_probe(images: Sequence[Upload], detections: list[FaceResult]) -> Probe:
    verdicts = None
    if len(images) > 1:
        verdicts = [PhotoVerdict.from_result(i, images[i].filename, result) for i, result in enumerate(detections)]
    if faces := {index: result for index, result in enumerate(detections) if isinstance(result, Face)}:
        return Probe(faces, verdicts)
    errors = [(error.code, error.detail) for error in detections if isinstance(error, UnusableImageError)]
    raise RequestError(*mode(errors), images=verdicts)
