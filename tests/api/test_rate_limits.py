"""Rate limits per key and source: through the API, and in simulated hours of traffic."""

import random
import time
from collections import Counter
from functools import partial

import pytest
from harness import DAY_SECONDS, get_error, only_sqlite, run_concurrently

from service.engine.embedding.builtin import BuiltinNetwork
from service.engine.embedding.mbf import MbfNetwork
from service.errors import ErrorCode, RequestError
from service.store import users
from service.store.api_keys import ApiKey, Scope
from service.usecases.context import Caller
from service.usecases.rate_limits import attempts
from service.usecases.rate_limits.attempts import ScoredAttempt, record_attempt


def verify_many(api, ids, photo, **fields):
    return [api.post_images("/verify", [photo], user_id=user_id, **fields).status_code for user_id in ids]


@pytest.fixture
def api(start_app, alice):
    api = start_app(slow_key_after=3)
    api.enroll_all(**dict.fromkeys("abcde", alice[:3]))
    return api


def test_one_face_on_many_ids_is_rate_limited_while_genuine_users_pass(api, create_key, advance_clock, alice, bob):
    door = api.with_key(create_key("verify"))
    assert verify_many(door, "abcde", bob[0]) == [200, 200, 200, 429, 429]
    response = door.verify("d", bob[0])
    assert get_error(response) == (429, "key_slowed")
    assert (api.get_user("d")["failures"], api.get_outcomes("d")[-1]) == (0, "key_slowed")
    assert verify_many(api, "d", bob[0]) == [200]
    advance_clock(int(response.headers["retry-after"]))
    assert verify_many(door, "ee", bob[0]) == [200, 429]
    assert door.is_match("d", alice[3])


def test_an_admin_sees_and_clears_a_rate_limited_source(api, create_key, bob):
    door = api.with_key(create_key("verify"))
    assert verify_many(door, "abcd", bob[0], source="10.0.0.7")[-1] == 429
    assert verify_many(door, "d", bob[0], source="10.0.0.8") == [200]
    [slowed] = api.get("/throttles").json()["throttles"]
    assert (slowed["key_name"], slowed["source"], slowed["kind"]) == ("verify", "10.0.0.7", "attempts")

    outsider = api.with_key(create_key("admin", "--tenant", "acme"))
    assert outsider.get("/throttles").json() == {"throttles": []}
    outsider.call("DELETE", "/throttles")
    api.call("DELETE", "/throttles?key=another")
    assert verify_many(door, "e", bob[0], source="10.0.0.7") == [429]
    assert api.call("DELETE", "/throttles?key=verify").status_code == 204
    assert api.get("/throttles").json() == {"throttles": []}
    assert verify_many(door, "e", bob[0], source="10.0.0.7") == [200]


def test_parallel_guesses_at_many_ids_gain_nothing(api, start_app, create_key, bob):
    key = create_key("verify")
    doors = [start_app(slow_key_after=3).with_key(key) for _ in range(5)]
    statuses = run_concurrently(
        partial(verify_many, door, user_id, bob[0]) for door, user_id in zip(doors, "abcde", strict=True)
    )
    assert 0 < statuses.count([200]) == 5 - statuses.count([429]) <= 3


@only_sqlite
def test_a_clock_set_back_leaves_a_short_wait_short(api, create_key, advance_clock, bob):
    door = api.with_key(create_key("verify"))
    verify_many(door, "abc", bob[0])
    advance_clock(-DAY_SECONDS)
    assert int(door.verify("d", bob[0]).headers["retry-after"]) <= 10
    advance_clock(10)
    assert verify_many(door, "d", bob[0]) == [200]


@only_sqlite
def test_searches_that_keep_missing_are_rate_limited(api, create_key, bob):
    door = api.with_key(create_key("identify"))
    statuses = [door.post_images("/identify", bob[:1]).status_code for _ in range(25)]
    assert statuses[:11] == [200] * 11
    assert 429 in statuses


class TrafficSimulator:
    """Attempts with random outcomes, counted by the service's own rules on a simulated clock."""

    def __init__(self, context, monkeypatch):
        self.context, self.random, self.now = context, random.Random(13), time.time()
        self.caller = Caller(ApiKey("door", (Scope.VERIFY,)))
        self.outcome_counts = Counter()
        monkeypatch.setattr(time, "time", lambda: self.now)
        with context.database.transaction() as session:
            new_user = partial(
                users.create_user, session, tenant=context.tenant, photos=1, target_far=None, now=self.now
            )
            self.users = [new_user(str(number)) for number in range(1000)]

    def run_attempt(self, role, user, *, match, is_strong=True, source=""):
        scored = ScoredAttempt("verify", user, "match" if match else "mismatch", lambda _: is_strong)
        try:
            record_attempt(self.context, self.caller._replace(source=source), scored)
        except RequestError as error:
            self.outcome_counts[role, error.code] += 1
            return False
        self.outcome_counts[role, scored.outcome] += 1
        return match

    def run_genuine_visit(self, *, abandon_rate=0.3, **options):
        """30 a minute, with 20% false rejects."""
        self.now += self.random.expovariate(30 / 60)
        user = self.random.choice(self.users)
        while not self.run_attempt("genuine", user, match=self.random.random() > 0.2, **options):
            if self.random.random() < abandon_rate:
                break


@pytest.fixture
def simulator(start_app, monkeypatch):
    return TrafficSimulator(start_app().http.app.state.runtime.context, monkeypatch)


@only_sqlite
@pytest.mark.parametrize("abandon_rate", [0.1, 1])
def test_genuine_traffic_is_never_rate_limited(simulator, abandon_rate):
    for _ in range(3600):
        simulator.run_genuine_visit(abandon_rate=abandon_rate, is_strong=False)
    assert simulator.outcome_counts["genuine", "mismatch"] > 600
    assert not simulator.outcome_counts["genuine", "key_slowed"]


@only_sqlite
def test_searches_for_visitors_are_never_rate_limited(simulator):
    for _ in range(3600):
        simulator.now += simulator.random.expovariate(30 / 60)
        user = simulator.random.choice(simulator.users) if simulator.random.random() < 0.2 else None
        simulator.run_attempt("anyone", user, match=user is not None, is_strong=False)
    assert set(simulator.outcome_counts) == {("anyone", "match"), ("anyone", "mismatch")}


@only_sqlite
@pytest.mark.parametrize(("source", "is_strong"), [("", True), ("impostor", False)])
def test_an_impostor_is_rate_limited_without_blocking_genuine_users(simulator, source, is_strong):
    """Without a source the genuine users' matches must pass the stricter threshold. With one, any will do."""
    for _ in range(300):
        simulator.run_genuine_visit(is_strong=is_strong, source=source and str(simulator.now))
        for user in simulator.random.sample(simulator.users, 10):
            simulator.run_attempt("impostor", user, match=False, source=source)
    assert simulator.outcome_counts["impostor", "key_slowed"] > 0.9 * 3000
    assert simulator.outcome_counts["genuine", "match"] > 0.9 * 300


@only_sqlite
def test_new_sources_and_a_valid_account_gain_few_guesses(simulator):
    own = simulator.users.pop()
    for number, user in enumerate(simulator.users):
        simulator.now += 0.1
        simulator.run_attempt("impostor", user, match=False, source=str(number))
        simulator.run_attempt("genuine", own, match=True, source=str(number))
    assert simulator.outcome_counts["impostor", "mismatch"] < 200


@only_sqlite
def test_a_rate_limit_does_not_bypass_a_users_lockout(simulator):
    """A guess at a rate n times stricter is worth 1/n of one at the usual rate."""
    victim, worth = simulator.users.pop(), []
    for user in simulator.users[:20]:
        simulator.run_attempt("impostor", user, match=False)
    for user in simulator.users[20:220]:
        simulator.now += 10.001
        simulator.run_attempt("impostor", user, match=False)
        for _ in range(10):
            scored = ScoredAttempt("verify", victim, "match", lambda strictness: worth.append(1 / strictness))
            with pytest.raises(RequestError, match="too many tries"):
                record_attempt(simulator.context, simulator.caller, scored)
    assert 3 < sum(worth) < 5


@pytest.fixture(params=["builtin", "full"])
def traced_api(request, start_app, monkeypatch, alice):
    """A client with alice enrolled, and a function that returns which cascade stages ran since its last call."""
    options = {"model_dir": request.getfixturevalue("full_model_directory")} if request.param == "full" else {}
    api, runs = start_app(engine=request.param, **options), []
    api.enroll_all(alice=alice[:3])
    for kind in (BuiltinNetwork, MbfNetwork):
        monkeypatch.setattr(kind, "__call__", lambda own, crop, run=kind.__call__: runs.append(own) or run(own, crop))

    def pop_stages():
        outcome = {1: "first", 3 if options else 2: "all"}.get(len(runs), len(runs))
        runs.clear()
        return outcome

    return api, pop_stages


@only_sqlite
def test_later_stages_are_skipped_only_for_a_released_early_accept(traced_api, create_key, monkeypatch, alice, bob):
    """A faster rejection for the genuine face would reveal the withheld result."""
    api, pop_stages = traced_api
    door = api.with_key(create_key("verify"))
    assert (door.is_match("alice", alice[3]), pop_stages()) == (True, "first")
    assert (door.is_match("alice", bob[0]), pop_stages()) == (False, "all")
    monkeypatch.setattr(attempts, "_count_attempt", lambda *_: RequestError(ErrorCode.KEY_SLOWED, "Wait.", 1))
    assert (get_error(door.verify("alice", alice[3])), pop_stages()) == ((429, "key_slowed"), "all")


@only_sqlite
def test_a_search_runs_every_network_even_with_no_runner_up(traced_api, alice):
    api, pop_stages = traced_api
    assert (api.post_images("/identify", alice[3:4]).json()["user_id"], pop_stages()) == ("alice", "all")
