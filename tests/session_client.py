"""A client for liveness sessions, on a clock that only it advances."""

import time
from functools import cache
from random import Random

import numpy as np

from benchmarks.sessions.camera import Camera
from benchmarks.sessions.head import Behaviour, Head
from benchmarks.sessions.scenes import Series

FRAME_SECONDS = 0.15
MAX_FRAME_COUNT = 400
PROMPT_BEHAVIOUR = Behaviour(reaction_seconds=(0.5, 0.5), seconds_per_30_degrees=(0.6, 0.6), amplitudes=(30,))


class FrozenClock:
    def __init__(self, monkeypatch):
        self.now = time.time()
        monkeypatch.setattr(time, "time", lambda: self.now)


@cache
def render_frame(shared_directory, person, pan, series=1):
    """Return a JPEG of Pointing'04's `person`, at the pose nearest to `pan` degrees."""
    scene = Series(shared_directory / "faces" / "pointing" / f"p{person:02d}", series).render_pose(15 * round(pan / 15))
    return Camera().shoot(scene, np.random.default_rng(0))


class SessionClient:
    def __init__(self, api, clock, action, image=None, **fields):
        self.api, self.clock, self.responses = api, clock, []
        body = (
            {"data": {"action": action, **fields}, "files": {"image": image}}
            if image
            else {"json": {"action": action, **fields}}
        )
        self.creation = api.call("POST", "/sessions", **body)

    @property
    def path(self):
        return f"/sessions/{self.creation.raise_for_status().json()['session_id']}"

    def post_frame(self, photo, api=None):
        browser = (api or self.api).with_key(self.creation.raise_for_status().json()["token"])
        return browser.call("POST", f"{self.path}/frames", files={"image": photo})

    def send_frame(self, photo, api=None):
        self.clock.now += FRAME_SECONDS
        self.responses.append(self.post_frame(photo, api).raise_for_status().json())
        return self.responses[-1]

    def stream_photos(self, photos):
        """Send `photos` in order, and return the last response."""
        return [self.send_frame(photo) for photo in photos][-1]

    def follow_prompts(self, render, apis=(None,)):
        """Send `render(pan)` of a head that follows the prompts to each of `apis` in turn. Return the last response."""
        head = Head(PROMPT_BEHAVIOUR, Random(0))
        for index in range(MAX_FRAME_COUNT):
            pan = 15 * round(head.move_to(index * FRAME_SECONDS) / 15)
            response = self.send_frame(render(pan), apis[index % len(apis)])
            if response["status"] != "running":
                return response
            head.show_prompt(response["prompt"], index * FRAME_SECONDS)
        raise AssertionError(f"the session was still running after {MAX_FRAME_COUNT} frames")

    def read_report(self, *fields, api=None):
        report = (api or self.api).get(self.path).raise_for_status().json()
        return tuple(report.get(field) for field in fields) if fields else report
