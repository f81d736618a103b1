"""Concurrent active sessions against one worker that is pinned to one core. Linux only."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.environment import EVENLIGHT_COMMAND, NO_RATE_LIMITS, BenchmarkEnvironment, Server
from benchmarks.sessions.client import SessionTiming, render_video, run_live_session
from benchmarks.sessions.scenes import Series
from benchmarks.timing.throughput import describe_processor
from service.evaluation.tables import Table

CLIENT_COUNTS = 1, 10, 20, 30
ROUND_SECONDS = 30
"""Each client starts one session after another for this long."""
_HEADER = "Sessions at once", "Succeeded", "Median, s", "Frames a second, each", "Frame latency, ms", "95th percentile"


def build_table(environment: BenchmarkEnvironment, people: Sequence[Series]) -> Table:
    videos, rows = [render_video(series) for series in people], []
    command = "taskset", "--cpu-list", "0", *EVENLIGHT_COMMAND, "serve", "--workers", "1"
    for engine in environment.engines:
        with environment.create_site(engine) as site, environment.serve(site | NO_RATE_LIMITS, command) as server:
            for index, video in enumerate(videos):
                server.call("POST", "/enroll", [video[0]], user_id=str(index))
            for client_count in CLIENT_COUNTS[: 1 if environment.smoke else None]:
                run_client = partial(_run_client, server, videos, environment.scale_count(ROUND_SECONDS))
                with ThreadPoolExecutor(client_count) as pool:
                    timings = [timing for timings in pool.map(run_client, range(client_count)) for timing in timings]
                rows.append([f"`{engine}`", str(client_count), *_summarize_timings(timings)])
    processor = describe_processor(Path("/proc/cpuinfo").read_text()).partition(" of ")[2]
    return Table("Capacity", [f"One core of {processor}", *_HEADER], rows)


def _run_client(
    server: Server, videos: Sequence[Mapping[int, bytes]], seconds: float, seed: int
) -> list[SessionTiming]:
    rng, deadline, timings = Random(seed), time.perf_counter() + seconds, []
    while time.perf_counter() < deadline:
        index = rng.randrange(len(videos))
        timings.append(run_live_session(server, str(index), videos[index], rng))
    return timings


def _summarize_timings(timings: Sequence[SessionTiming]) -> list[str]:
    latencies = [latency for timing in timings for latency in timing.frame_milliseconds]
    return [
        f"{sum(timing.status == 'succeeded' for timing in timings)} of {len(timings)}",
        f"{np.median([timing.seconds for timing in timings]):.1f}",
        f"{len(latencies) / sum(timing.seconds for timing in timings):.1f}",
        *(f"{value:.0f}" for value in np.percentile(latencies, (50, 95))),
    ]
