"""Latency, gallery load time and gallery memory as functions of the user count, for the first selected engine."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from random import Random

import numpy as np

from benchmarks.environment import EVENLIGHT_COMMAND, BenchmarkEnvironment, Server, SiteSettings, measure_milliseconds
from benchmarks.timing.inputs import render_poses
from service.evaluation.tables import Table
from service.settings import Settings
from service.store import faces, users
from service.usecases.context import open_context
from service.usecases.enrollment.drafts import build_draft, extract_candidates
from service.usecases.images import Upload
from service.usecases.templates import serialize_template

USER_COUNTS = (100, 10_000, 100_000)
PAGE_SIZE, ROUND_COUNT, USERS_PER_TRANSACTION = 50, 100, 1000
ROUTES = ("`POST /verify`, ms", "`POST /identify`, ms", "`POST /enroll`, ms", f"`GET /users`, {PAGE_SIZE} a page, ms")


def build_tables(environment: BenchmarkEnvironment) -> Iterator[Table]:
    counts, random, rows = [max(environment.scale_count(count), 2 * PAGE_SIZE) for count in USER_COUNTS], Random(0), []
    (*enrolled, probe), other_photos = (
        render_poses(environment, 1, [(15, 0), (-15, 0), (0, 15), (0, 0)]),
        render_poses(environment, 2),
    )
    for database in environment.databases:
        with ExitStack() as stack:
            sites = [
                _populate_site(
                    stack.enter_context(environment.create_site(environment.engines[0], database)),
                    count,
                    other_photos[:3],
                )
                for count in counts
            ]
            os.sync()
            servers = [
                stack.enter_context(environment.serve(site, (*EVENLIGHT_COMMAND, "serve", "--workers", "1")))
                for site in sites
            ]
            loads = [_load_gallery(server, enrolled, probe) for server in servers]
            rounds = [
                [
                    _time_routes(server, _format_user_id(random.randrange(count - PAGE_SIZE)), probe, other_photos[0])
                    for server, count in pairs
                ]
                for pairs in [list(zip(servers, counts, strict=True))] * environment.scale_count(ROUND_COUNT)
            ]
        times = np.median(rounds, axis=0).T
        measures = dict(zip(ROUTES, times, strict=True)) | {"A search, in verifications": times[1] / times[0]}
        measures |= zip(("A worker's first search, s", "Memory that it adds, MB"), np.transpose(loads), strict=True)
        rows += [[f"{database}: {name}", *map("{:.1f}".format, values)] for name, values in measures.items()]
    yield Table("Scaling with the user count", ["Measure", *(f"{count:,} users" for count in counts)], rows)


def _populate_site(site: SiteSettings, count: int, photos: list[bytes]) -> SiteSettings:
    """Give each user an encrypted copy of one real template, and no crops, which none of the routes reads."""
    context = open_context(Settings(**site))
    engine, order = context.engine, Random(0).sample(range(count), count)
    template = serialize_template(
        engine, build_draft(engine, extract_candidates(engine, [*map(Upload, photos)]), [], 0.001).template
    )
    with closing(context.database):
        for start in range(0, count, USERS_PER_TRANSACTION):
            with context.database.transaction() as session:
                encrypt = context.cipher.create_encryptor(session)
                for user_id in map(_format_user_id, order[start : start + USERS_PER_TRANSACTION]):
                    user = users.create_user(
                        session, user_id, context.tenant, photos=1, target_far=None, now=time.time()
                    )
                    faces.add_template(session, encrypt, user, template)
    return site


def _load_gallery(server: Server, enrolled: list[bytes], probe: bytes) -> tuple[float, float]:
    """Return the first search's duration in seconds, and the memory that it adds in megabytes."""
    server.call("POST", "/enroll", enrolled, user_id="ann")
    server.call("POST", "/verify", [probe], user_id="ann")
    before, started = server.read_memory_megabytes(), time.perf_counter()
    while server.client.post("/identify", [probe])[0] == 503:
        pass
    return time.perf_counter() - started, server.read_memory_megabytes() - before


def _time_routes(server: Server, existing_id: str, probe: bytes, new_photo: bytes) -> list[float]:
    return [
        measure_milliseconds(server.call, "POST", "/verify", [probe], user_id="ann"),
        measure_milliseconds(server.call, "POST", "/identify", [probe]),
        measure_milliseconds(server.call, "POST", "/enroll", [new_photo], user_id=f"{existing_id}-{time.time_ns()}"),
        measure_milliseconds(server.call, "GET", f"/users?limit={PAGE_SIZE}&cursor={existing_id}"),
    ]


def _format_user_id(index: int) -> str:
    return f"user{index:06}"
