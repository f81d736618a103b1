"""Throughput, latency, memory and startup time, beside the peers'."""

import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from random import Random
from statistics import median

import numpy as np

from benchmarks.environment import NO_RATE_LIMITS, PEERS, BenchmarkEnvironment, Server
from benchmarks.timing.workloads import GENUINE, IMPOSTOR, Request, prepare_workloads
from service.evaluation.tables import Table, format_percent
from service.parallel import count_usable_cores

HEADLINE = "Speed"
"""The title of the table in the README."""
CLIENT_COUNT = 8
ROUND_COUNT, THROUGHPUT_SECONDS, LATENCY_SECONDS = 5, 1.5, 0.5
"""All servers stay up and are measured in short alternating rounds, so that background load affects them equally."""


def build_tables(environment: BenchmarkEnvironment) -> Iterator[Table]:
    with ExitStack() as stack:
        servers: dict[str, Server] = {}
        for engine in environment.engines:
            site = stack.enter_context(environment.create_site(engine))
            servers[engine] = stack.enter_context(environment.serve(site | NO_RATE_LIMITS))
        for peer in environment.peers:
            command = [str(environment.peer_python), str(environment.tools / "peer.py"), PEERS[peer]]
            servers[peer] = stack.enter_context(environment.serve({}, command))
        workloads, scale = prepare_workloads(environment, list(servers.values())), 0.1 if environment.smoke else 1
        accept_rates = {
            name: [
                np.mean([send(server)[1]["match"] is True for send in workloads[name]]) for server in servers.values()
            ]
            for name in (GENUINE, IMPOSTOR)
        }
        rounds = [
            [
                [_measure_round(server, requests, seed, scale) for server in servers.values()]
                for requests in workloads.values()
            ]
            for seed in range(environment.scale_count(ROUND_COUNT))
        ]
        memory = [server.read_memory_megabytes() for server in servers.values()]
    names, rows, headline = list(servers), [], []
    for name, (latencies, rates) in zip(workloads, np.transpose(rounds, (1, 3, 0, 2)), strict=True):
        cells = [f"{rate:.0f}" for rate in np.median(rates, axis=0)]
        if "recipe" in names:
            ratios = np.median(rates / rates[:, [names.index("recipe")]], axis=0)
            cells = [f"{cell} ({ratio:.2f}x)" for cell, ratio in zip(cells, ratios, strict=True)]
        headline.append([f"{name}, per second", *cells])
        rows += [headline[-1], [f"{name}, latency, ms", *map("{:.1f}".format, np.median(latencies, axis=0))]]
        if name in accept_rates:
            rows.append([f"{name}, accepted", *(format_percent(float(rate)) for rate in accept_rates[name])])
    rows += [
        ["Memory per worker after load, MB", *map("{:.0f}".format, memory)],
        ["Startup time, s", *(f"{server.start_seconds:.1f}" for server in servers.values())],
    ]
    header = [describe_processor(Path("/proc/cpuinfo").read_text()), *(f"`{name}`" for name in names)]
    yield Table("Throughput and latency", header, rows)
    yield Table(HEADLINE, header, headline)


def describe_processor(cpuinfo: str) -> str:
    """Return the usable core count, the model in `cpuinfo`, and whether it has VNNI, which speeds up int8 models."""
    model = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE)
    vnni = "with" if re.search(r"\bavx(512)?_vnni\b", cpuinfo) else "no"
    return f"{count_usable_cores()} cores of {model[1] if model else 'an unnamed processor'}, {vnni} VNNI"


def _measure_round(server: Server, requests: Sequence[Request], seed: int, scale: float) -> tuple[float, float]:
    """Return one client's median latency in milliseconds, and the requests per second of `CLIENT_COUNT` clients."""

    def run_client(client_index: int, seconds: float = scale * THROUGHPUT_SECONDS) -> list[float]:
        order = cycle(Random(seed * CLIENT_COUNT + client_index).sample(requests, len(requests)))
        latencies, deadline = list[float](), time.perf_counter() + seconds
        while (started := time.perf_counter()) < deadline or not latencies:
            status, body = next(order)(server)
            if status >= 300:
                raise SystemExit(f"{server.url} answered {status}: {body}")
            latencies.append(1000 * (time.perf_counter() - started))
        return latencies

    latency, started = median(run_client(0, scale * LATENCY_SECONDS)), time.perf_counter()
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        request_count = sum(map(len, pool.map(run_client, range(CLIENT_COUNT))))
    return latency, request_count / (time.perf_counter() - started)
