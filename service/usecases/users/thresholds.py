"""Read a user's threshold, and set their own target FAR."""

from service.engine import Template
from service.store import users
from service.store.database import retry_on_conflict
from service.store.users import User
from service.usecases.context import Caller, Context
from service.usecases.schemas.users import CurvePoint, UserThreshold
from service.usecases.templates import load_template


def read_threshold(context: Context, user_id: str, target_far: float | None) -> UserThreshold:
    """Return the threshold of `user_id` at `target_far` or, for None, at their current FAR."""
    return _describe_threshold(context, *load_template(context, user_id), target_far)


def set_target_far(context: Context, caller: Caller, user_id: str, target_far: float | None) -> UserThreshold:
    """Set the FAR of `user_id` to `target_far`, or for None to the service's, and return the new threshold."""

    def try_set() -> UserThreshold:
        user, template = load_template(context, user_id)
        response = _describe_threshold(context, user._replace(target_far=target_far), template)
        columns = {"threshold": response.threshold, "target_far": response.target_far, "own_target_far": target_far}
        with context.database.transaction() as session:
            users.update_user(session, user, target_far=target_far)
            context.record_audit(session, caller, user, "set_far", "done", **columns)
        return response

    return retry_on_conflict(try_set)


def _describe_threshold(context: Context, user: User, template: Template, far: float | None = None) -> UserThreshold:
    engine = context.engine
    threshold = engine.compute_threshold(template, far or context.resolve_far(user.target_far))
    return UserThreshold(
        user_id=user.user_id,
        threshold=threshold.value,
        target_far=threshold.target_far,
        own_target_far=user.target_far,
        impostor_count=threshold.impostor_count,
        extrapolated=threshold.extrapolated,
        expected_frr=threshold.expected_frr,
        photos=template.photo_count,
        distinct_photos=template.distinct_photo_count,
        engine=engine.name,
        model_id=template.model_id,
        advice=engine.get_enrollment_advice(template),
        impostor_curve=[CurvePoint(score=score, far=far) for score, far in engine.compute_impostor_curve(template)],
    )
