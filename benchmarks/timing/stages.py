"""A verification's time by stage: the use case runs in this process under timers, alternating with HTTP requests."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import cycle, islice
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.environment import BenchmarkEnvironment, measure_milliseconds
from benchmarks.timing.inputs import HEIC, PHONE, WEBCAM, list_frames
from service.evaluation.tables import Table
from service.settings import Settings
from service.store.api_keys import ApiKey, Scope
from service.usecases.context import Caller, open_context
from service.usecases.images import Upload
from service.usecases.verification.probes import Attempt
from service.usecases.verification.verify import VerifyRequest, verify_users

DECODING, NETWORKS = "Decoding", "Networks"
STAGES = {
    DECODING: "engine.decoding.source.decode_image",
    NETWORKS: "engine.network.Network.__call__",
    "Detection, alignment and quality": "engine.pipeline.FacePipeline.detect_faces",
    "Normalization and scoring": "engine.Engine.verify",
    "Reading and decrypting the template": "usecases.verification.verify.load_template",
    "Lockout and audit": "usecases.verification.verify.record_attempt",
}
"""The function in `service` whose time counts toward each stage, excluding any listed function that it calls."""
ROUND_COUNT, REQUESTS_PER_ROUND = 10, {WEBCAM: 30, PHONE: 6, HEIC: 4}
"""Several consecutive requests keep the CPU caches as warm as a busy worker's."""


class StageTimer:
    def __init__(self) -> None:
        self.milliseconds: dict[str, float] = defaultdict(float)

    def wrap(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return `function`, adding its exclusive time to `stage`."""

        def run_timed(*arguments: Any, **options: Any) -> Any:
            total_before, started = sum(self.milliseconds.values()), time.perf_counter()
            result = function(*arguments, **options)
            nested = sum(self.milliseconds.values()) - total_before
            self.milliseconds[stage] += 1000 * (time.perf_counter() - started) - nested
            return result

        return run_timed


def build_tables(environment: BenchmarkEnvironment) -> Iterator[Table]:
    first = environment.engines[0]
    cases = {f"`{engine}`, {WEBCAM}": (engine, WEBCAM, "SQLite") for engine in environment.engines}
    cases |= {f"`{first}`, {size}": (first, size, "SQLite") for size in (PHONE, HEIC)}
    if environment.postgres:
        cases[f"`{first}`, {WEBCAM}, PostgreSQL"] = first, WEBCAM, "PostgreSQL"
    columns = [_time_stages(environment, *case) for case in cases.values()]
    rows = [[stage, *(f"{column[stage]:.2f}" for column in columns)] for stage in columns[0]]
    yield Table("Verification time by stage, ms", ["Stage", *cases], rows)


def _time_stages(environment: BenchmarkEnvironment, engine: str, size: str, database: str) -> dict[str, float]:
    timer, caller = StageTimer(), Caller(ApiKey("admin", (Scope.ADMIN,)))
    with environment.create_site(engine, database) as site, environment.serve(site) as server, ExitStack() as stack:
        first, *others = (path.read_bytes() for path in list_frames(environment, size))
        server.call("POST", "/enroll", [first], user_id="ann")
        for stage, name in STAGES.items():  # Before the engine loads, since it binds some of these methods.
            stack.enter_context(patch(f"service.{name}", timer.wrap(stage, resolve_name(f"service.{name}"))))
        context = open_context(Settings(**site))
        stack.enter_context(closing(context.database))
        photos, timings = list(islice(cycle(others), REQUESTS_PER_ROUND[size])), []
        for _ in range(environment.scale_count(ROUND_COUNT)):
            latencies = [measure_milliseconds(server.call, "POST", "/verify", [p], user_id="ann") for p in photos]
            for photo, latency in zip(photos, latencies, strict=True):
                timer.milliseconds.clear()
                [result] = verify_users([VerifyRequest(context, caller, "ann", Attempt([Upload(photo)]))])
                if isinstance(result, Exception):
                    raise result
                if uncalled := STAGES.keys() - timer.milliseconds.keys():
                    raise SystemExit(f"A verification did not call the functions in STAGES for: {sorted(uncalled)}")
                timings.append([latency, *(timer.milliseconds[stage] for stage in STAGES)])
    total, *medians = np.median(timings, axis=0).tolist()
    stages = dict(zip(STAGES, medians, strict=True))
    return stages | {
        "HTTP, authentication, logging and the client": total - sum(stages.values()),
        "Whole request": total,
        "Outside decoding and the networks": total - stages[DECODING] - stages[NETWORKS],
    }
