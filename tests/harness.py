"""An API client, test images, and a wrapper around a real `evenlight serve` process."""

import io
import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import httpx2
import pytest
from PIL import Image

ADMIN_KEY = "admin-key-for-tests"
EVENLIGHT_COMMAND = [sys.executable, "-m", "service"]
TIMEOUT_SECONDS = 90
DAY_SECONDS = 86_400

only_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
only_postgres = pytest.mark.parametrize("database", ["postgres"], indirect=True)
only_linux = pytest.mark.skipif(sys.platform != "linux", reason="inspects processes through /proc")


def encode_image(image, image_format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, image_format, **{"quality": 92, **options})
    return file.getvalue()


def convert_to_jpeg(photo):
    return encode_image(Image.open(io.BytesIO(photo)))


def make_burst(photo):
    """Return six JPEG frames of `photo`, each with a slightly different roll and exposure."""
    still = Image.open(io.BytesIO(photo))
    frames = (still.rotate(step - 2, Image.Resampling.BICUBIC, fillcolor=50) for step in range(6))
    return [
        encode_image(frame.point([level * (1 - step / 40) for level in range(256)]))
        for step, frame in enumerate(frames)
    ]


NO_FACE = encode_image(Image.new("L", (200, 200), 128))


def wait_until(condition):
    """Poll `condition` until it returns a truthy value, and return that value."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition was still false after {TIMEOUT_SECONDS} seconds"
        time.sleep(0.02)
    return result


def build_environment(**settings):
    return {f"EVENLIGHT_{name.upper()}": str(value) for name, value in settings.items()}


def build_user_path(user_id, suffix=""):
    return f"/users/{quote(user_id, safe='')}{suffix}"


class ApiClient:
    """Calls the service with one key, through a test client or a real one."""

    def __init__(self, http, key=ADMIN_KEY):
        self.http, self.key = http, key

    def with_key(self, key):
        return ApiClient(self.http, key)

    def call(self, method, path, headers=None, **options):
        return self.http.request(
            method, path, headers={"Authorization": f"Bearer {self.key}", **(headers or {})}, **options
        )

    def get(self, path, **params):
        return self.call("GET", path, params=params)

    def post_images(self, path, photos, headers=None, **fields):
        files = [("images", (f"{index}.jpg", photo)) for index, photo in enumerate(photos)]
        return self.call("POST", path, headers, data=fields, files=files)

    def enroll(self, user_id, photos, headers=None, **fields):
        return self.post_images("/enroll", photos, headers, user_id=user_id, **fields)

    def enroll_all(self, **photos_by_user):
        for user_id, photos in photos_by_user.items():
            self.enroll(user_id, photos).raise_for_status()

    def verify(self, user_id, photo):
        return self.call("POST", "/verify", data={"user_id": user_id}, files={"image": ("probe.jpg", photo)})

    def is_match(self, user_id, photo):
        return self.verify(user_id, photo).raise_for_status().json()["match"]

    def get_outcomes(self, user_id):
        """Return the outcomes in the user's audit trail, oldest first."""
        return [entry["outcome"] for entry in reversed(self.get_user(user_id, "/audit", limit=1000)["entries"])]

    def get_user(self, user_id, suffix="", **params):
        return self.get(build_user_path(user_id, suffix), **params).raise_for_status().json()

    def list_user_ids(self, **params):
        return [user["user_id"] for user in self.get("/users", limit=1000, **params).json()["users"]]

    def delete_user(self, user_id):
        return self.call("DELETE", build_user_path(user_id))

    def unlock_user(self, user_id):
        return self.call("POST", build_user_path(user_id, "/unlock"))

    def set_target_far(self, user_id, target_far):
        return self.call("PUT", build_user_path(user_id, "/threshold"), json={"target_far": target_far})


def get_error(response):
    """Return the status and code of a problem response."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    return response.status_code, response.json()["code"]


def run_concurrently(calls):
    """Run each call on a thread of its own, and return their results."""
    calls = list(calls)
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))


class Server:
    """`evenlight serve` on a free loopback port. Settings are keywords, on top of the environment's."""

    def __init__(self, directory, *, workers=1, command=EVENLIGHT_COMMAND, **settings):
        directory.mkdir(parents=True, exist_ok=True)
        self._output, self._log = directory / "output.txt", directory / "log.jsonl"
        self.api = None
        with self._output.open("w") as output, self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "serve", "--port", "0", "--workers", str(workers)],
                env=os.environ | build_environment(**settings),
                stdout=output,
                stderr=log,
                start_new_session=True,
            )
        self.key = settings.get("api_key", os.environ.get("EVENLIGHT_API_KEY"))

    def wait_until_ready(self):
        wait_until(lambda: "API key" in self.output or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.url = re.search(r"http://\S+", self.output)[0]
        self.key = self.key or next(iter(re.findall(r"evl_[\w-]+", self.output)), None)
        self.api = ApiClient(httpx2.Client(base_url=self.url, timeout=TIMEOUT_SECONDS, trust_env=False), self.key)
        return self

    @property
    def output(self):
        return self._output.read_text()

    @property
    def log(self):
        return self._log.read_text()

    @property
    def events(self):
        return [json.loads(line) for line in self.log.splitlines()]

    @property
    def worker_pids(self):
        """Linux only."""
        pid = self.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()] or [pid]

    @property
    def peak_memory_megabytes(self):
        """The highest peak resident set size among the workers. Linux only."""
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in self.worker_pids)
        return max(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses) / 1024

    def kill(self):
        """Send SIGKILL to the server and its workers."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        if self.api:
            self.api.http.close()
        self.process.terminate()
        try:
            return self.process.wait(TIMEOUT_SECONDS)
        finally:
            self.kill()
