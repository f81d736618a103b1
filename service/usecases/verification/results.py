"""What the response and the audit trail say about a decision, for /verify, /identify and /compare."""

from typing import Any

from service.engine import Decision, ImageErrorCode
from service.usecases.context import Caller
from service.usecases.schemas.faces import FoundFace, PhotoVerdict, Quality
from service.usecases.verification.probes import Probe

_MATCHING_FRAME = {"match": True}
_MISMATCHING_FRAME = {
    "match": False,
    "used": False,
    "code": ImageErrorCode.DIFFERENT_PERSON.value,
    "detail": "This frame does not match the user.",
}


def build_response_fields(caller: Caller, probe: Probe, target_far: float, decision: Decision | None) -> dict[str, Any]:
    """Return the fields of a `DecisionReport`. `decision` is None for a search of an empty gallery.

    Only an admin `caller` gets the score, which would otherwise guide a hill-climbing attack.
    """
    frame = _select_frame(probe, decision)
    return {
        "match": bool(decision and decision.match),
        "target_far": target_far,
        "extrapolated": bool(decision and decision.extrapolated),
        "face": FoundFace.from_face(probe.faces[frame]),
        "frame": frame,
        "images": _mark_frames(probe, decision),
        "liveness_score": probe.liveness_score if caller.key.is_admin else None,
        **_get_scores(decision if caller.key.is_admin else None),
    }


def build_audit_columns(probe: Probe, target_far: float, decision: Decision | None) -> dict[str, Any]:
    """Return the audit entry's columns for `decision` on `probe`."""
    quality = Quality.model_validate(probe.faces[_select_frame(probe, decision)].quality)
    return {"target_far": target_far, "quality": quality.model_dump_json(), **_get_scores(decision)}


def _select_frame(probe: Probe, decision: Decision | None) -> int:
    """Return the image index of the best frame of a match, or else of a frame with the most common advice.

    For a mismatch the choice must not depend on scores, or it would rank an attacker's guesses.
    """
    indices = list(probe.faces)
    if decision and decision.match:
        return indices[decision.best_frame]
    advice = [face.advice for face in probe.faces.values()]
    return max(indices, key=lambda index: advice.count(probe.faces[index].advice))


def _mark_frames(probe: Probe, decision: Decision | None) -> list[PhotoVerdict] | None:
    """Mark each scored frame of a matching burst, unless only the frames' combined score reached the threshold."""
    if not (probe.verdicts and decision and decision.match and any(decision.frame_matches)):
        return probe.verdicts
    verdicts = list(probe.verdicts)
    for index, match in zip(probe.faces, decision.frame_matches, strict=True):
        verdicts[index] = verdicts[index].model_copy(update=_MATCHING_FRAME if match else _MISMATCHING_FRAME)
    return verdicts


def _get_scores(decision: Decision | None) -> dict[str, float]:
    return {"score": decision.score, "threshold": decision.threshold} if decision else {}
