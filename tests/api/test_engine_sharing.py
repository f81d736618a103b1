"""How requests share the engine's thread: batches, short steps, and no inference inside a transaction."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import pytest
from harness import NO_FACE, TIMEOUT_SECONDS, encode_image, get_error, only_sqlite, wait_until
from PIL import Image

from service.api import scheduler
from service.engine import DecoderProcessError
from service.engine.embedding.builtin import BuiltinNetwork
from service.usecases.images import EMBEDDING_STEP_SIZE

pytestmark = only_sqlite


def send_together(api, calls):
    """Return the result of each of `calls`, having blocked the engine until all were queued, in order."""
    engine_scheduler, unblocked = api.http.app.state.runtime.engine_scheduler, threading.Event()
    block = partial(api.http.portal.call, engine_scheduler.run, partial(unblocked.wait, TIMEOUT_SECONDS))
    futures, capacity = [], engine_scheduler.free_slots
    with ThreadPoolExecutor(len(calls) + 1) as pool:
        for call in (block, *calls):
            futures.append(pool.submit(call))
            wait_until(lambda: engine_scheduler.free_slots == capacity - len(futures))
        unblocked.set()
    return [future.result() for future in futures[1:]]


@pytest.fixture
def engine(api):
    return api.http.app.state.runtime.context.engine


def test_waiting_verifications_share_one_engine_call_and_keep_their_own_results(
    api, engine, create_key, monkeypatch, alice, bob
):
    acme = api.with_key(create_key("admin", "--tenant", "acme"))
    api.enroll_all(sam=alice[:3])
    acme.enroll_all(sam=bob[:3])
    calls = [partial(api.verify, "sam", photo) for photo in (alice[3], NO_FACE, bob[3])]
    calls.append(partial(acme.verify, "sam", bob[3]))
    expected = [call().json() for call in calls]
    batch_sizes, verify = [], engine.verify
    monkeypatch.setattr(engine, "verify", lambda attempts: batch_sizes.append(len(attempts)) or verify(attempts))
    responses = send_together(api, calls)
    assert batch_sizes == [3]
    assert [response.json().get("match") for response in responses] == [True, None, False, True]
    for response, alone in zip(responses, expected, strict=True):
        assert response.json().get("score") == pytest.approx(alone.get("score"), abs=1e-3)
        assert response.json().get("face") == alone.get("face")


def test_batched_searches_keep_their_own_results(api, alice, bob, carol):
    api.enroll_all(alice=alice[:3], bob=bob[:3])
    calls = [partial(api.post_images, "/identify", [photo]) for photo in (bob[3], NO_FACE, carol[0], alice[3])]
    assert [response.json().get("user_id") for response in send_together(api, calls)] == ["bob", None, None, "alice"]


def test_a_decoder_crash_is_a_logged_503_for_its_own_request_alone(api, engine, monkeypatch, capsys, alice):
    api.enroll_all(alice=alice[:3])
    png, detect_faces = encode_image(Image.open(io.BytesIO(alice[3])), "PNG"), engine.detect_faces

    def crash_on_png(photos, **options):
        if png in photos:
            raise DecoderProcessError("killed by signal 9")
        return detect_faces(photos, **options)

    monkeypatch.setattr(engine, "detect_faces", crash_on_png)
    crashed, matched = send_together(api, [partial(api.verify, "alice", photo) for photo in (png, alice[4])])
    assert (get_error(crashed), crashed.headers["retry-after"]) == ((503, "decoder_unavailable"), "1")
    assert matched.json()["match"]
    assert "killed by signal 9" in capsys.readouterr().err
    for response in (
        api.enroll("alice", [alice[4], png], mode="add"),
        api.post_images("/verify", [alice[4], png], user_id="alice"),
        api.post_images("/compare", [alice[4], png]),
    ):
        assert get_error(response) == (503, "decoder_unavailable")
    assert (api.get_user("alice")["photos"], api.get_outcomes("alice")) == (3, ["done", "match"])


@pytest.mark.parametrize("action", ["add", "erase_photo", "rebuild"])
def test_a_verification_overtakes_the_embedding_of_a_users_stored_photos(
    api, engine, database, monkeypatch, orl, alice, action
):
    api.enroll("many", [photo for photos in orl.values() for photo in photos][:20], force=True).raise_for_status()
    photo_id = api.get_user("many", "/photos")["photos"][0]["id"]
    if action == "rebuild":
        database.execute_sql("DELETE FROM templates")
    api.enroll_all(alice=alice[:1])
    long_calls = {
        "add": partial(api.enroll, "many", alice[5:], mode="add", force=True),
        "erase_photo": partial(api.call, "DELETE", f"/users/many/photos/{photo_id}"),
        "rebuild": partial(api.get, "/users/many/threshold"),
    }
    step_sizes, embed, start_slice = [], engine.embed, scheduler.Scheduler._start_slice
    monkeypatch.setattr(engine, "embed", lambda crops: step_sizes.append(len(crops)) or embed(crops))
    monkeypatch.setattr(scheduler, "TIME_SLICE_SECONDS", 0)
    slices = []
    monkeypatch.setattr(
        scheduler.Scheduler, "_start_slice", lambda *args: slices.append(sum(step_sizes)) or start_slice(*args)
    )
    embedded_before_verify, verify = [], engine.verify
    monkeypatch.setattr(engine, "verify", lambda items: embedded_before_verify.append(sum(step_sizes)) or verify(items))
    responses = send_together(api, [long_calls[action], partial(api.verify, "alice", alice[1])])
    assert [response.is_success for response in responses] == [True, True]
    assert embedded_before_verify[0] <= EMBEDDING_STEP_SIZE < 15 < sum(step_sizes)
    assert max(later - earlier for earlier, later in pairwise(slices)) <= EMBEDDING_STEP_SIZE + 1


def test_interleaved_searches_load_one_consistent_gallery(api, database, monkeypatch, alice, bob, carol):
    api.enroll_all(alice=alice[:5], bob=bob[:5], carol=carol[:5])
    database.execute_sql("DELETE FROM templates")
    monkeypatch.setattr(scheduler, "TIME_SLICE_SECONDS", 0)
    calls = [partial(api.post_images, "/identify", photos[5:] * 2) for photos in (alice, bob, carol)]
    answers = [response.json() for response in send_together(api, calls)]
    assert [(answer["user_id"], answer["users"]) for answer in answers] == [("alice", 3), ("bob", 3), ("carol", 3)]


def test_no_network_runs_inside_a_transaction_for_a_rate_limited_key(start_app, create_key, monkeypatch, alice, bob):
    api = start_app(slow_key_after=1)
    api.enroll_all(alice=alice[:3], bob=bob[:3])
    client = api.with_key(create_key("verify", "--scope", "identify", "--scope", "enroll"))
    client.verify("bob", alice[0])
    database, run_network = api.http.app.state.runtime.context.database, BuiltinNetwork.__call__
    local, open_transaction, in_transaction = threading.local(), database.transaction, []

    @contextmanager
    def trace_transaction(**options):
        local.is_open = True
        try:
            with open_transaction(**options) as session:
                yield session
        finally:
            local.is_open = False

    def trace_network(*args):
        in_transaction.append(getattr(local, "is_open", False))
        return run_network(*args)

    monkeypatch.setattr(database, "transaction", trace_transaction)
    monkeypatch.setattr(BuiltinNetwork, "__call__", trace_network)
    for call in (
        partial(client.verify, "alice", alice[3]),
        partial(client.post_images, "/identify", alice[3:4]),
        partial(client.enroll, "alice", alice[3:4], mode="add"),
    ):
        assert get_error(client.verify("alice", bob[0])) == (429, "key_slowed")
        assert call().status_code in (200, 201, 429)
    assert set(in_transaction) == {False}
