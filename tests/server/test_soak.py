"""Long runs: crashes amid enrollments, and memory over many verifications."""

import http.client
import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

import httpx2
import pytest
from harness import ADMIN_KEY, NO_FACE, only_linux, only_sqlite, run_concurrently, wait_until

pytestmark = [pytest.mark.soak, only_linux]


def enroll_until_killed(api, prefix, photos, acknowledged):
    """Create users with three photos and add two, recording each acknowledged photo count in `acknowledged`."""
    with suppress(httpx2.TransportError):
        for number in count():
            for mode, batch in (("create", photos[:3]), ("add", photos[3:5])):
                enrollment = api.enroll(f"{prefix}-{number}", batch, mode=mode).raise_for_status().json()
                acknowledged[enrollment["user_id"]] = enrollment["photos"]


@pytest.mark.parametrize(("database", "rounds"), [("sqlite", 20), ("postgres", 5)], indirect=["database"])
def test_kill_9_loses_no_acknowledged_enrollment_and_leaves_no_partial_user(
    database, start_server, start_app, alice, rounds
):
    rng, acknowledged = random.Random(0), {}
    for round_number in range(rounds):
        server, previous_count = start_server(workers=2, api_key=ADMIN_KEY), len(acknowledged)
        with ThreadPoolExecutor(4) as pool:
            clients = [
                pool.submit(enroll_until_killed, server.api, (round_number, n), alice, acknowledged) for n in range(4)
            ]
            try:
                wait_until(lambda previous_count=previous_count: len(acknowledged) > previous_count)
                time.sleep(rng.uniform(0, 0.15))
            finally:
                server.kill()
        assert [client.exception() for client in clients] == [None] * 4

    api = start_app()
    exports = {user_id: api.get_user(user_id, "/export") for user_id in api.list_user_ids()}
    assert all(exports[user_id]["user"]["photos"] >= photos for user_id, photos in acknowledged.items())
    for user_id, export in exports.items():
        writes = sum(entry["action"] in ("create", "add") for entry in export["audit"])
        assert len(export["templates"]) == 1
        photos = export["user"]["photos"]
        assert photos == len(export["crops"]) == api.get_user(user_id, "/threshold")["photos"]
        assert writes == (2 if photos > 3 else 1)
        assert api.is_match(user_id, alice[0])


def read_private_megabytes(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def send_sequentially(connection, requests, request_count):
    """Send prebuilt `requests` over a raw connection, which minimizes the client's CPU use."""
    statuses = Counter()
    for index in range(request_count):
        request = requests[index % len(requests)]
        connection.request("POST", "/verify", request.read(), dict(request.headers))
        with connection.getresponse() as response:
            statuses[response.status] += bool(response.read())
    return statuses


@only_sqlite
def test_memory_is_flat_over_20_000_verifications(database, start_server, alice, bob):
    server = start_server(workers=2, lockout_after=1000)
    server.api.enroll_all(alice=alice[:3])
    build = partial(server.api.http.build_request, "POST", "/verify", headers={"Authorization": f"Bearer {server.key}"})
    requests = [build(data={"user_id": "alice"}, files={"image": photo}) for photo in (*alice, *bob[:3], NO_FACE)]
    # The same connections throughout: new ones could reach a worker that the warm-up missed.
    connections = [http.client.HTTPConnection(server.url.removeprefix("http://")) for _ in range(4)]

    def run_verifications(request_count):
        statuses = sum(
            run_concurrently(
                [partial(send_sequentially, connection, requests, request_count // 4) for connection in connections]
            ),
            Counter(),
        )
        assert statuses == {200: 0.9 * request_count, 422: 0.1 * request_count}
        return sum(map(read_private_megabytes, server.worker_pids))

    initial_megabytes, final_megabytes = run_verifications(2_000), run_verifications(18_000)
    for connection in connections:
        connection.close()
    assert final_megabytes - initial_megabytes < 3  # A leak of 200 bytes a request would show.
