"""Signatures, retries and expiry, and `evenlight webhooks`."""

import json
import re
import socket
from collections import Counter
from contextlib import closing
from threading import Event

import pytest
from harness import ADMIN_KEY, DAY_SECONDS, only_sqlite, wait_until

from service.logs import configure_logs
from service.settings import load_settings
from service.store import outbox
from service.store.schema import open_database
from service.store.webhooks import EventType
from service.webhooks import dispatcher
from service.webhooks.sender import sign_payload


@pytest.fixture
def add_events(database):
    """Writes events to the outbox, as another replica would."""

    def add(event_type, count=1):
        with closing(open_database(load_settings())) as store, store.transaction() as session:
            for number in range(count):
                outbox.add_event(session, "default", EventType(event_type), {"number": number})

    return add


@pytest.fixture
def read_log(capsys):
    configure_logs("info")
    lines = []

    def read():
        lines.extend(json.loads(line) for line in capsys.readouterr().err.splitlines() if '"webhook_' in line)
        return lines

    return read


def is_drained(database):
    return not database.execute_sql("SELECT * FROM outbox")


def test_the_signature_equals_the_standard_webhooks_test_vector():
    secret, payload = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", b'{"test": 2432232314}'
    signature = sign_payload(secret, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, payload)
    assert signature == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_the_backoff_doubles_up_to_its_limit():
    delays = [dispatcher.DEFAULT_POLICY.compute_delay(count) for count in (1, 2, 3, 12, 5000)]
    assert all(0.8 * bound <= delay <= bound for delay, bound in zip(delays, (2, 4, 8, 3600, 3600), strict=True))


def test_failures_and_redirects_are_retried_with_the_same_id(
    api, database, receiver, create_webhook, add_events, advance_clock
):
    statuses = [500, 307, 200]
    receiver.respond = lambda _: statuses.pop(0)
    create_webhook("user.locked")
    add_events("user.locked")
    for count in (1, 2):
        receiver.wait_for_events(count)
        advance_clock(60)
    wait_until(lambda: is_drained(database))
    assert not statuses
    assert len({(sent.path, sent.headers["webhook-id"], sent.body) for sent in receiver.deliveries}) == 1
    assert len({sent.headers["webhook-timestamp"] for sent in receiver.deliveries}) == 3


def test_replicas_deliver_a_backlog_once_and_drop_what_is_too_old(
    start_app, database, receiver, create_webhook, add_events, advance_clock, capsys, read_log
):
    create_webhook("attempt.matched", "attempt.failed", "user.locked")
    add_events("user.locked")
    advance_clock(3 * DAY_SECONDS)
    add_events("attempt.failed", 30)
    add_events("attempt.matched")
    advance_clock(6)
    for _ in range(3):
        start_app()
    wait_until(lambda: is_drained(database))
    delivered = Counter((event["type"], event["data"]["number"]) for event in receiver.wait_for_events(30))
    assert delivered == Counter(("attempt.failed", number) for number in range(30))
    dropped = sorted((line["type"], line["cause"]) for line in read_log() if line["event"] == "webhook_dropped")
    assert dropped == [("attempt.matched", "expired"), ("user.locked", "expired")]


@only_sqlite
def test_an_undeliverable_match_is_retried_briefly_then_dropped(
    api, database, receiver, create_webhook, advance_clock, read_log, alice
):
    receiver.respond = lambda _: 503
    create_webhook("attempt.matched", path="/private-path")
    api.enroll_all(alice=alice[:1])
    assert api.is_match("alice", alice[1])
    receiver.wait_for_events(2)
    advance_clock(5)
    wait_until(lambda: is_drained(database))
    assert [line["event"] for line in read_log()][-1] == "webhook_dropped"
    assert not re.search("alice|private-path", json.dumps(read_log()))


@only_sqlite
def test_a_hung_receiver_delays_neither_requests_nor_matches(api, receiver, create_webhook, add_events, alice):
    released = Event()
    receiver.respond = lambda sent: 204 if sent.event["type"] == "attempt.matched" or released.wait(60) else 500
    create_webhook("attempt.matched", "attempt.failed")
    api.enroll_all(alice=alice[:1])
    add_events("attempt.failed", 20)
    try:
        receiver.wait_for_events(dispatcher.MAX_SENDERS_PER_QUEUE)
        assert api.is_match("alice", alice[1])
        assert receiver.wait_for_events(dispatcher.MAX_SENDERS_PER_QUEUE + 1)[-1]["type"] == "attempt.matched"
    finally:
        released.set()


@only_sqlite
def test_a_message_in_flight_when_its_worker_is_killed_is_sent_again(
    start_server, start_app, receiver, create_webhook, add_events, advance_clock
):
    released = Event()
    receiver.respond = lambda _: released.wait(60) and 204
    create_webhook("user.locked")
    server = start_server(api_key=ADMIN_KEY)
    add_events("user.locked")
    receiver.wait_for_events(1)
    server.kill()
    released.set()
    advance_clock(dispatcher.LEASE_SECONDS)
    start_app()
    receiver.wait_for_events(2)
    assert len({sent.headers["webhook-id"] for sent in receiver.deliveries}) == 1


def test_the_commands_list_test_and_delete(database, run_cli, receiver, create_webhook, add_events):
    secret = create_webhook("user.locked", "attempt.matched")
    add_events("user.locked", 2)
    listing = run_cli("webhooks", "list")
    webhook_id, *cells = listing.splitlines()[1].split()
    assert cells == ["default", "2", "attempt.matched,user.locked", f"{receiver.url}/hook"]
    assert secret not in listing
    assert webhook_id not in run_cli("webhooks", "list", "--tenant", "acme")

    run_cli("webhooks", "test", webhook_id)
    assert receiver.wait_for_events(1)[0]["type"] == "webhook.test"
    receiver.respond = lambda _: 302
    assert "HTTP 302, and redirects are not followed" in run_cli("webhooks", "test", webhook_id, status=1)

    run_cli("webhooks", "delete", webhook_id)
    assert is_drained(database)
    assert "No webhook has the id" in run_cli("webhooks", "delete", webhook_id, status=2)


@only_sqlite
def test_a_closed_port_is_reported(database, run_cli):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        output = run_cli(
            "webhooks", "create", f"http://127.0.0.1:{reserved.getsockname()[1]}", "--event", "user.locked"
        )
        assert "cannot connect" in run_cli("webhooks", "test", re.search(r"wh_\w{12}\b", output)[0], status=1)


@pytest.mark.parametrize(
    "url", ["127.0.0.1/hook", "ftp://127.0.0.1", "http://", "http://127.0.0.1:99999", "http://a b"]
)
def test_an_invalid_url_is_rejected(run_cli, capsys, url):
    with pytest.raises(SystemExit):
        run_cli("webhooks", "create", url, "--event", "user.locked")
    assert "argument URL" in capsys.readouterr().err
