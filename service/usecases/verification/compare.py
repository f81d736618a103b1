"""Decide whether two photos show one person. Only an audit entry is stored."""

from decimal import Decimal
from typing import NamedTuple

from service.engine import Attempt, Face, Template, UnusableImageError
from service.errors import RequestError
from service.usecases.context import Caller, Context
from service.usecases.images import Upload, detect_face, format_image_label
from service.usecases.schemas.faces import Comparison, FoundFace
from service.usecases.verification.liveness import check_passive_liveness, needs_passive_check
from service.usecases.verification.probes import Probe
from service.usecases.verification.results import build_audit_columns, build_response_fields


class Reference(NamedTuple):
    face: FoundFace
    template: bytes


def compare_images(
    context: Context, caller: Caller, images: list[Upload], target_far: float | None, *, passive: bool = False
) -> Comparison:
    """Verify `images[1]` against a template of `images[0]`. Raises `RequestError`, with `image_index` if one is bad.

    The `passive` check skips the reference, which may be an ID card.
    """
    try:
        passive = needs_passive_check(caller, is_requested=passive)
        reference = build_reference(context, images[0])
        probe = Probe({1: _detect_face(context, images[1], 1, score_liveness=passive)})
    except RequestError as error:
        context.commit_audit(caller, None, "compare", error.code.value)
        raise
    if passive:
        score = check_passive_liveness(context, caller, "compare", None, [probe.faces[1]])
        caller, probe = caller._replace(liveness="passive"), probe._replace(liveness_score=score)
    return compare_probe(context, caller, reference, probe, target_far)


def build_reference(context: Context, image: Upload) -> Reference:
    """Return the face in `image` and its template. Raises `RequestError`."""
    engine, face = context.engine, _detect_face(context, image, 0)
    return Reference(FoundFace.from_face(face), engine.build_template(engine.embed([face.crop])).to_bytes())


def compare_probe(
    context: Context, caller: Caller, reference: Reference, probe: Probe, target_far: float | None
) -> Comparison:
    """Decide and audit whether `probe` matches `reference` at `target_far`."""
    engine, target_far = context.engine, context.resolve_far(target_far)
    if target_far != context.settings.target_far and not caller.key.is_admin:
        # Round down to a power of ten, since a free choice of target_far would reveal the score by bisection.
        target_far = float(f"1e{Decimal(str(target_far)).adjusted()}")
    template = Template.from_bytes(reference.template)
    if probe.embeddings:
        decision = engine.decide(template, probe.embeddings, target_far)
    else:
        [decision] = engine.verify([Attempt(template, probe.crops, target_far)])
    outcome = "match" if decision.match else "mismatch"
    context.commit_audit(caller, None, "compare", outcome, **build_audit_columns(probe, target_far, decision))
    return Comparison(reference_face=reference.face, **build_response_fields(caller, probe, target_far, decision))


def _detect_face(context: Context, image: Upload, index: int, *, score_liveness: bool = False) -> Face:
    context.checkpoint()
    try:
        return detect_face(context.engine, image, enrolling=index == 0, score_liveness=score_liveness)
    except UnusableImageError as error:
        detail = f"{format_image_label(index, image.filename)}: {error.detail}"
        raise RequestError(error.code, detail, image_index=index) from None
