"""A simulated browser that takes a running service through one active session, in real time."""

import time
from collections.abc import Mapping
from random import Random
from typing import Any, NamedTuple

import cv2
import numpy as np

from benchmarks.environment import Server
from benchmarks.sessions.camera import Camera
from benchmarks.sessions.head import Behaviour, Head
from benchmarks.sessions.scenes import MAX_PAN, Series

FRAME_SHAPE = 640, 480
PAN_STEP = 5


class SessionTiming(NamedTuple):
    status: str
    seconds: float
    frame_milliseconds: list[float]


def render_video(series: Series) -> dict[int, bytes]:
    """Return a webcam's JPEG of `series` at each pan."""
    rng, pans = np.random.default_rng(0), range(-MAX_PAN, MAX_PAN + 1, PAN_STEP)
    scenes = {pan: np.asarray(cv2.resize(series.render_pose(pan), FRAME_SHAPE), np.uint8) for pan in pans}
    return {pan: Camera(quality=80).shoot(scene, rng) for pan, scene in scenes.items()}


def run_live_session(server: Server, user_id: str, video: Mapping[int, bytes], rng: Random) -> SessionTiming:
    """Verify `user_id` with the frames of `video`, one request in flight, at the interval that the server asks for."""
    session = server.call("POST", "/sessions", action="verify", user_id=user_id)
    browser, path = type(server.client)(server.url, session["token"]), f"/sessions/{session['session_id']}/frames"
    head, started_at, latencies = Head(Behaviour(), rng), time.perf_counter(), []
    response: dict[str, Any] = {"status": "running"}
    while response["status"] == "running":
        sent_at = time.perf_counter()
        frame = video[PAN_STEP * round(head.move_to(sent_at - started_at) / PAN_STEP)]
        status, response = browser.call("POST", path, server.multipart({}, [("image", frame)]))
        if status != 200:
            raise SystemExit(f"POST {path} answered {status}: {response}")
        received_at = time.perf_counter()
        latencies.append(1000 * (received_at - sent_at))
        if response["prompt"]:
            head.show_prompt(response["prompt"], received_at - started_at)
            time.sleep(max(sent_at + response["interval_ms"] / 1000 - time.perf_counter(), 0))
    return SessionTiming(response["status"], time.perf_counter() - started_at, latencies)
