"""Headless browsers, with a fake camera, on the console of a live server."""

import secrets
import shutil

import pytest
from browser_helpers import INSECURE_HOST, encode_video, enter_key, make_camera_frame
from firefox import open_firefox_page
from harness import ADMIN_KEY, NO_FACE, Server
from playwright.sync_api import expect, sync_playwright

TIMEOUT_MILLISECONDS = 60_000
expect.set_options(timeout=TIMEOUT_MILLISECONDS)


@pytest.fixture(scope="session")
def frames(alice, bob, carol):
    """Camera frames of three people, by name."""
    people = {"alice": alice, "bob": bob, "carol": carol}
    return {name: [*map(make_camera_frame, photos)] for name, photos in people.items()}


@pytest.fixture(scope="session")
def head_poses(shared_directory):
    """Camera frames of one person, by yaw in degrees to their own right. The measured yaws are evenly spaced."""
    directory = shared_directory / "faces" / "pointing" / "p03"
    return {yaw: (directory / f"s1_tilt+00_pan{yaw:+03}.jpg").read_bytes() for yaw in range(-30, 31, 15)}


@pytest.fixture(scope="session")
def live_frame(head_poses):
    """A whole colour frame, which the passive check needs."""
    return head_poses[0]


@pytest.fixture(scope="session")
def camera_video_path(tmp_path_factory):
    """The video file that the camera plays, read each time it is turned on."""
    path = tmp_path_factory.mktemp("camera") / "video.y4m"
    path.write_bytes(encode_video([make_camera_frame(NO_FACE)]))
    return path


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("console") / "data"


@pytest.fixture(scope="session")
def live_server(data_dir):
    """A server shared by all console test modules. Its `max_replay_rate` shortens a session to two turns."""
    server = Server(data_dir.parent, data_dir=data_dir, api_key=ADMIN_KEY, max_replay_rate=0.2)
    try:
        yield server.wait_until_ready()
    finally:
        server.stop()


# Not for the session: Playwright keeps an event loop running, which other tests' asyncio.run cannot share.
@pytest.fixture(scope="module")
def browser(camera_video_path, skip_or_fail):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        skip_or_fail("needs chromium on the PATH")
    flags = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera_video_path}",
        f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1",
        "--no-proxy-server",
        "--disable-gpu",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def firefox_page(tmp_path_factory, skip_or_fail):
    """Like `page`, in a new Firefox process."""
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        skip_or_fail("needs firefox-esr or firefox on the PATH")
    with open_firefox_page(firefox, tmp_path_factory.mktemp("firefox")) as page:
        yield page
    assert page.errors == []


@pytest.fixture
def page(browser):
    """A page in a new context. The test fails on an uncaught exception or a Content-Security-Policy violation."""
    context = browser.new_context(
        permissions=["camera"], reduced_motion="reduce", ignore_https_errors=True, timezone_id="Pacific/Auckland"
    )
    context.set_default_timeout(TIMEOUT_MILLISECONDS)
    page, page_errors = context.new_page(), []
    page.expose_function("reportViolation", page_errors.append)
    page.add_init_script("addEventListener('securitypolicyviolation', (e) => reportViolation(e.violatedDirective))")
    page.on("pageerror", lambda error: page_errors.append(error.message))
    yield page
    context.close()
    assert page_errors == []


@pytest.fixture
def tenant(live_server, data_dir, monkeypatch):
    """A unique tenant name. Also points CLI commands at the live server's data directory."""
    monkeypatch.setenv("EVENLIGHT_DATA_DIR", str(data_dir))
    return f"test-{secrets.token_hex(4)}"


@pytest.fixture
def create_key(create_key, tenant):
    return lambda scope, *options: create_key(scope, "--tenant", tenant, *options)


@pytest.fixture
def api(live_server, create_key):
    return live_server.api.with_key(create_key("admin"))


@pytest.fixture
def sign_in(page, live_server, api):
    """Opens the console at a fragment such as "#verify", and signs in from the keyboard."""
    return lambda fragment="", key=api.key: enter_key(page, f"{live_server.url}/{fragment}", key)
