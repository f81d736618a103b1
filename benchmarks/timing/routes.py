"""Every route's median time for one client, also as a multiple of one verification's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from benchmarks.environment import BenchmarkEnvironment, Server, measure_milliseconds
from benchmarks.timing.inputs import HEIC, PHONE, list_frames, render_poses
from service.evaluation.tables import Table

ROUND_COUNT = 20
LARGE_PHOTO_INTERVAL = 4
"""Rounds between the 12-megapixel requests."""
BASELINE_ROUTE = "`POST /verify`"


def build_tables(environment: BenchmarkEnvironment) -> Iterator[Table]:
    columns = []
    for engine in environment.engines:
        with environment.create_site(engine) as site, environment.serve(site) as server:
            columns.append(_time_routes(environment, server))
            paths = server.call("GET", "/openapi.json")["paths"]
    timed = {route.partition(",")[0] for route in columns[0]}
    untimed = {f"`{method.upper()} {path}`" for path in paths for method in paths[path]} - timed
    rows = [
        [route, *(f"{ms[route]:.1f} ({ms[route] / ms[BASELINE_ROUTE]:.1f})" for ms in columns)] for route in columns[0]
    ]
    rows += [[route, *["not timed"] * len(columns)] for route in sorted(untimed)]
    yield Table(
        "Route latency, ms (and in verifications)", ["Route", *(f"`{engine}`" for engine in environment.engines)], rows
    )


def _time_routes(environment: BenchmarkEnvironment, server: Server) -> dict[str, float]:
    times: dict[str, list[float]] = defaultdict(list)
    genuine, impostor, burst = (
        render_poses(environment, 1),
        render_poses(environment, 2),
        render_poses(environment, 1, [(0, 0)] * 8),
    )
    large = {size: [list_frames(environment, size)[1].read_bytes()] for size in (PHONE, HEIC)}
    server.call("POST", "/enroll", [list_frames(environment, PHONE)[0].read_bytes()], user_id="phone")

    def time_route(route: str, photos: Sequence[bytes] = (), note: str = "", path: str = "", **fields: object) -> None:
        method, pattern = route.split()
        elapsed = measure_milliseconds(
            server.call, method, path or pattern.replace("{user_id}", "ann"), photos, **fields
        )
        times[f"`{route}`{note}"].append(elapsed)

    for round_index in range(environment.scale_count(ROUND_COUNT)):
        server.call("POST", "/enroll", genuine, user_id="ann")
        for frame in burst:
            time_route("POST /verify", [frame], user_id="ann")
        for frame in impostor[:4]:  # One fewer than triggers a lockout.
            time_route("POST /verify", [frame], ", an impostor", match=False, user_id="ann")
        for count in (4, 8):
            time_route("POST /verify", burst[:count], f", a burst of {count}", user_id="ann")
        for size in large if round_index % LARGE_PHOTO_INTERVAL == 0 else ():
            time_route("POST /verify", large[size], f", {size}", user_id="phone")
        for route in ("POST /identify", "POST /detect", "POST /previews"):
            time_route(route, burst[:1])
        time_route("POST /compare", burst[:2])
        time_route("POST /sessions", action="verify", user_id="ann")
        for count in (1, 5):
            time_route("POST /enroll", impostor[:count], f", {count} photo{'s' * (count > 1)}", user_id=f"bob{count}")
            server.call("DELETE", f"/users/bob{count}")
        for path in ("", "/threshold", "/audit", "/photos", "/export"):
            time_route(f"GET /users/{{user_id}}{path}")
        time_route("PUT /users/{user_id}/threshold", target_far=0.01)
        time_route("POST /users/{user_id}/unlock")
        photo = server.call("GET", "/users/ann/photos")["photos"][0]["id"]
        time_route("DELETE /users/{user_id}/photos/{photo}", path=f"/users/ann/photos/{photo}")
        time_route("DELETE /users/{user_id}")
        time_route("DELETE /throttles")
        for path in ("/users", "/audit", "/throttles", "/key", "/metrics", "/readyz", "/healthz"):
            time_route(f"GET {path}")
    return {route: median(values) for route, values in times.items()}
