"""Prometheus metrics. Workers write to files in a shared directory, so any worker reports for all."""

import os
from contextlib import suppress
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from service.settings import METRICS_DIRECTORY_VARIABLE

BUCKET_SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        shared = METRICS_DIRECTORY_VARIABLE in os.environ
        if shared:
            MultiProcessCollector(self._registry)
        registry = None if shared else self._registry
        requests = Counter(
            "evenlight_requests",
            "Requests answered. The outcome is match, mismatch, ok or an error's code.",
            ["method", "route", "status", "outcome"],
            registry=registry,
        )
        seconds = Histogram(
            "evenlight_request_seconds",
            "Time from a request's headers to its answer.",
            ["method", "route"],
            buckets=BUCKET_SECONDS,
            registry=registry,
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)

    def record_request(self, method: str, route: str, status: int, outcome: str, seconds: float) -> None:
        with suppress(OSError):  # A file that cannot grow must not fail the request.
            self._requests(method, route, status, outcome).inc()
            self._seconds(method, route).observe(seconds)

    def render(self) -> bytes:
        return generate_latest(self._registry)
