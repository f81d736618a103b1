"""What a browser does with its token: send a frame, and get the next prompt."""

import hmac
import time
from contextlib import suppress
from random import SystemRandom
from urllib.parse import urlencode, urlsplit

from service.engine import Advice, Face, FaceResult
from service.engine.detection.pose import is_same_face
from service.engine.liveness.guidance import Guidance
from service.engine.liveness.identity import EngineMatcher
from service.engine.liveness.samples import FaceSample
from service.errors import ConflictError, DatabaseUnavailableError, ErrorCode, RequestError
from service.store import sessions
from service.store.api_keys import hash_secret
from service.store.database import retry_on_conflict
from service.usecases.context import Context
from service.usecases.images import Upload, detect_faces
from service.usecases.schemas.faces import FoundFace
from service.usecases.schemas.sessions import FaceBox, FrameResult
from service.usecases.sessions.decision import NOT_RECOGNIZED_DETAIL, finish_session
from service.usecases.sessions.records import ProbeFrame, SessionState, StoredSession, find_session, restore_face

MAX_FRAME_COUNT = 3000
INTERVAL_MS, IDLE_INTERVAL_MS = 100, 500
LEASE_SECONDS = 20
"""How long other frames wait for the request that is deciding. It is longer than the engine's timeout."""

_TOO_MANY_FRAMES = Guidance(
    advice=Advice("too_many_frames", "This took too long. Start again."), verdict="too_many_frames"
)
_NOT_RECOGNIZED = Advice(ErrorCode.NOT_RECOGNIZED.value, NOT_RECOGNIZED_DETAIL)
_NOT_LIVE = Advice(
    ErrorCode.NOT_LIVE.value, "The check did not pass. Face the camera in good light, and follow the prompts."
)
_NOT_ENROLLED = Advice("not_enrolled", "Your face could not be enrolled.")
_RNG = SystemRandom()


def authenticate_token(context: Context, session_id: str, token: str) -> StoredSession:
    """Return the session with `session_id`. Raises `RequestError` unless `token` is its own."""
    stored = find_session(context, session_id)
    if stored and hmac.compare_digest(stored.row.token_digest, hash_secret(token)):
        return stored
    raise _build_token_error()


def process_frame(stored: StoredSession, image: Upload, request_id: str | None) -> FrameResult:
    """Advance the session by the frame `image`, and decide it if its check ends. Raises `RequestError`."""
    if stored.status != "running":
        return _build_final_result(stored)
    if result := retry_on_conflict(lambda: _try_process(stored, image, request_id)):
        return result
    if not (finished := find_session(stored.context, stored.row.id)):
        raise _build_token_error()
    return _build_final_result(finished)


def _try_process(stored: StoredSession, image: Upload, request_id: str | None) -> FrameResult | None:
    """Return None if the session has ended. Raises `ConflictError` if another worker advanced it meanwhile."""
    context, row, _ = stored
    if not (record := sessions.find_state(context.database, row)):
        return None
    revision, state, probe_frame = record[0], SessionState.decrypt(context, record[1]), None
    if time.time() < state.lease_until:
        return FrameResult(status="running", prompt="face_camera", progress=1, interval_ms=IDLE_INTERVAL_MS)
    if not (guidance := state.conclusion):
        guidance, probe_frame = _advance_check(stored, state, image)
    if guidance.verdict:
        state.conclusion, state.lease_until = (
            Guidance(advice=guidance.advice, verdict=guidance.verdict),
            time.time() + LEASE_SECONDS,
        )
    with context.database.transaction(durable=False) as session:
        sessions.update_state(session, row, revision, state.encrypt(context, session))
        if probe_frame and guidance.probe_index is not None:
            sessions.put_frame(session, row, guidance.probe_index, probe_frame.encrypt(context, session))
    if not guidance.verdict:
        return FrameResult(
            status="running",
            prompt=guidance.prompt,
            advice=(guidance.advice,) if guidance.advice else (),
            progress=state.check.progress,
            face=FaceBox(box=state.face.box) if state.face else None,
            interval_ms=INTERVAL_MS if state.face or state.check.is_tracking else IDLE_INTERVAL_MS,
        )
    try:
        finish_session(stored, state, guidance, request_id)
    except Exception:
        state.lease_until = 0
        with suppress(ConflictError, DatabaseUnavailableError), context.database.transaction(durable=False) as session:
            sessions.update_state(session, row, revision + 1, state.encrypt(context, session))
        raise
    return None


def _advance_check(stored: StoredSession, state: SessionState, image: Upload) -> tuple[Guidance, ProbeFrame | None]:
    """Update `state` with `image`. Return the check's result, and the frame to score if this is one."""
    engine, is_enrolling = stored.context.engine, stored.request.action == "enroll"
    state.frame_count += 1
    state.frame_at = max(time.time(), state.frame_at)  # Replicas' clocks differ a little.
    if state.frame_count > MAX_FRAME_COUNT:
        return _TOO_MANY_FRAMES, None

    def detect_for_probe() -> FaceResult:
        return detect_faces(engine, [image], enrolling=is_enrolling, score_liveness=True)[0]

    if is_tracking := state.check.is_tracking:
        [result] = engine.track_faces([image.data], restore_face(state.face) if state.face else None)
    else:
        result = detect_for_probe()
    state.face = FoundFace.from_face(result) if isinstance(result, Face) else None
    frame = FaceSample(result) if isinstance(result, Face) else result
    guidance = state.check.process_frame(frame, state.frame_at, EngineMatcher(engine), _RNG)
    if guidance.probe_index is None or not isinstance(result, Face):
        return guidance, None
    face = detect_for_probe() if is_tracking else result
    # A new detection could choose another face than the tracked one, such as a photo held beside it.
    if not (isinstance(face, Face) and is_same_face(face.landmarks, result.landmarks)):
        return guidance, None
    return guidance, ProbeFrame.from_face(face, engine.embed([face.crop])[0], keep_crop=is_enrolling)


def _build_final_result(stored: StoredSession) -> FrameResult:
    """Tell the browser only whether the person was live and accepted, and never why they were not accepted."""
    request, advice, return_url = stored.request, None, None
    if (outcome := request.outcome) and outcome.code:
        if outcome.live:
            advice = _NOT_ENROLLED if request.action == "enroll" else _NOT_RECOGNIZED
        elif outcome.code in ("abandoned", "too_many_frames"):
            advice = Advice(outcome.code, outcome.detail or "")
        else:  # The code may be a lockout's, which would show that the id exists.
            advice = _NOT_LIVE
    if request.return_url:
        parts = urlsplit(request.return_url)
        query = "&".join(filter(None, (parts.query, urlencode({"session_id": stored.row.id}))))
        return_url = parts._replace(query=query).geturl()
    return FrameResult(
        status=stored.status,
        advice=(advice,) if advice else (),
        progress=stored.status == "succeeded",
        interval_ms=IDLE_INTERVAL_MS,
        code=advice.code if advice else None,
        return_url=return_url,
    )


def _build_token_error() -> RequestError:
    return RequestError(ErrorCode.UNAUTHORIZED, "The token is not this session's, or the session no longer exists.")
