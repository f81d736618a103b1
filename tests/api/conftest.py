from functools import partial

import pytest
from session_client import FrozenClock, SessionClient


@pytest.fixture
def clock(monkeypatch):
    return FrozenClock(monkeypatch)


@pytest.fixture
def open_session(clock):
    """Call with a client, an action and its fields."""
    return lambda api, action, **fields: SessionClient(api, clock, action, **fields)


@pytest.fixture
def set_liveness_score(monkeypatch):
    """Fixes the passive network's score, at first to a live one, since it cannot judge grey, tightly cropped faces."""

    def set_score(score):
        monkeypatch.setattr("service.engine.liveness.passive.LivenessNetwork.score_face", lambda *_: score)

    set_score(5.0)
    return set_score


@pytest.fixture
def open_passive_session(open_session, set_liveness_score):
    return partial(open_session, liveness="passive")
