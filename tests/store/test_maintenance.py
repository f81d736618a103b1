"""Expiry of old rows, with a correct and with an incorrect clock."""

from contextlib import closing

import pytest
from harness import DAY_SECONDS

from service.settings import load_settings
from service.store import maintenance
from service.store.schema import open_database


@pytest.fixture
def expire_after(api, advance_clock, alice, bob):
    """Advances the clock by `days`, expires entries older than 10 days, and returns the remaining outcomes."""
    api.enroll_all(alice=alice[:1])
    advance_clock(2 * DAY_SECONDS)
    api.verify("alice", bob[0])
    with closing(open_database(load_settings())) as database:

        def advance_and_expire(days):
            advance_clock(days * DAY_SECONDS)
            maintenance.delete_expired(database, audit_days=10)
            return api.get_outcomes("alice")

        yield advance_and_expire


def test_the_audit_log_expires(expire_after):
    assert expire_after(4) == ["done", "mismatch"]
    assert expire_after(5) == ["mismatch"]


def test_a_forward_clock_jump_expires_nothing(expire_after):
    for days in (365, 0.5, -365, 365):
        assert expire_after(days) == ["done", "mismatch"]


def test_expiry_resumes_a_day_after_a_long_downtime(expire_after):
    assert expire_after(365) == ["done", "mismatch"]
    assert expire_after(1.01) == []
