"""The unattended kiosk, on a paused browser clock. Grey frames need `liveness=off`."""

import io
import itertools
import random

import pytest
from browser_helpers import MARKUP, SMALL_VIEWPORT
from fake_camera import FakeCamera
from harness import encode_image
from PIL import Image
from playwright.sync_api import expect

MINUTE_MILLISECONDS = 60_000
IDLE_PROMPT = "Step up and look at the camera"

_RECORD_TIMER_SCRIPT = """
    const schedule = setTimeout;
    window.setTimeout = (callback, delay) => {
        window.pendingTimer = { delay };
        return schedule(() => callback((window.pendingTimer = null)), delay);
    };
"""
_GET_SCREEN_SCRIPT = """() => [
    [...document.querySelectorAll(".banner h2")].map((title) => title.textContent).join(" | ") || null,
    document.querySelector("evenlight-capture")?.shadowRoot.querySelector(".prompt").textContent,
]"""


class Kiosk:
    """Steps the kiosk from one timer to the next. The clock stands still while a request is in flight."""

    def __init__(self, page):
        self.page, self.camera, self.elapsed_milliseconds = page, FakeCamera(page), 0
        page.set_viewport_size(SMALL_VIEWPORT)
        page.clock.install(time=0)
        page.clock.pause_at(3600)
        page.add_init_script(_RECORD_TIMER_SCRIPT)

    def wait_for_timer(self):
        """Wait until the kiosk sleeps, and return the timer's delay in milliseconds."""
        return self.page.wait_for_function("() => window.pendingTimer").json_value()["delay"]

    def fire_timer(self, skip_milliseconds=0):
        """Advance the clock to the next timer, or by `skip_milliseconds` if more. Return the banner and the prompt."""
        milliseconds = max(self.wait_for_timer(), skip_milliseconds)
        self.page.clock.fast_forward(milliseconds)
        self.elapsed_milliseconds += milliseconds
        self.wait_for_timer()
        return self.page.evaluate(_GET_SCREEN_SCRIPT)

    def run_until(self, expected, *, timeout_milliseconds=6000, skip_milliseconds=0):
        """Fire timers until the banner or the prompt is `expected`."""
        deadline = self.elapsed_milliseconds + timeout_milliseconds
        while expected not in (screen := self.fire_timer(skip_milliseconds)):
            assert self.elapsed_milliseconds < deadline, (
                f"expected {expected!r}, got {screen} and {self.page.get_by_role('alert').all_inner_texts()}"
            )
        assert self.elapsed_milliseconds <= deadline


@pytest.fixture
def kiosk(page):
    return Kiosk(page)


def perturb_frame(frame, generator):
    """`frame` with the shift, roll and change of exposure of a person who stands still."""
    shift, gain = [generator.uniform(-15, 15) for _ in range(2)], generator.uniform(0.85, 1.1)
    image = Image.open(io.BytesIO(frame)).rotate(generator.uniform(-4, 4), Image.Resampling.BICUBIC, translate=shift)
    return encode_image(image.point(lambda level: level * gain))


def list_identify_outcomes(api):
    entries = api.get("/audit", action="identify", limit=1000).json()["entries"]
    return [(entry["user_id"], entry["outcome"]) for entry in reversed(entries)]


def count_page_resources(page):
    """The page's DOM node and event listener counts, after garbage collection."""
    page.evaluate("fakeCamera.tracks.splice(0, fakeCamera.tracks.length - 1) && 0")
    page.request_gc()
    counters = page.context.new_cdp_session(page).send("Memory.getDOMCounters")
    return counters["nodes"], counters["jsEventListeners"]


def test_face_replaced_without_gap_is_identified_within_two_seconds(kiosk, sign_in, api, frames, create_key):
    api.enroll_all(**{MARKUP: frames["alice"][:3], "bob": frames["bob"][:3]})
    sign_in("#kiosk?liveness=off", create_key("identify"))
    kiosk.wait_for_timer()
    kiosk.camera.show_frame(frames["alice"][3])
    kiosk.run_until(f"Welcome, {MARKUP}")
    for person, expected in (("bob", "Welcome, bob"), ("carol", "Not recognized"), ("alice", f"Welcome, {MARKUP}")):
        kiosk.camera.show_frame(frames[person][3])
        start = kiosk.elapsed_milliseconds
        assert kiosk.fire_timer() == [None, "Hold still"]
        kiosk.run_until(expected)
        assert kiosk.elapsed_milliseconds - start <= 2000
    kiosk.run_until("Next person, please", skip_milliseconds=1000)
    kiosk.camera.show_frame(frames["bob"][3])
    kiosk.run_until("Welcome, bob", timeout_milliseconds=2000)


def test_visitor_who_stays_and_moves_is_identified_once(kiosk, sign_in, api, frames, create_key):
    api.enroll_all(alice=frames["alice"][:3])
    sign_in("#kiosk?check=frame&liveness=off", create_key("identify"))
    kiosk.wait_for_timer()
    kiosk.camera.show_frame(frames["alice"][3])
    kiosk.run_until("Welcome, alice")
    generator, screens = random.Random(0), []
    for _ in range(8):
        kiosk.camera.show_frame(perturb_frame(frames["alice"][3], generator))
        screens.append(kiosk.fire_timer(1000))
    assert screens == 3 * [["Welcome, alice", ""]] + 5 * [[None, "Next person, please"]]
    kiosk.camera.show_empty_scene()
    kiosk.run_until(IDLE_PROMPT)
    assert list_identify_outcomes(api) == [("alice", "match")]


def test_passive_check_is_the_default_and_refuses_a_print(
    page, kiosk, sign_in, api, create_key, live_frame, shared_directory
):
    def get_liveness_score(frame):
        return api.post_images("/identify", [frame], liveness="passive").json()["liveness_score"]

    api.enroll("1001", [live_frame], name=MARKUP).raise_for_status()
    directories = (shared_directory / "faces" / "nuaa-dev" / "print").iterdir()
    printed_frame = min((min(path.glob("*.jpg")).read_bytes() for path in directories), key=get_liveness_score)
    sign_in(key=create_key("identify"))
    kiosk.wait_for_timer()
    kiosk.camera.show_frame(printed_frame)
    kiosk.run_until("Not accepted")
    expect(page.locator(".banner p")).to_contain_text("This looks like a photo or a screen")
    kiosk.camera.show_frame(live_frame)
    kiosk.run_until(f"Welcome, {MARKUP}", skip_milliseconds=1000, timeout_milliseconds=15_000)


def test_two_visitors_are_both_answered_and_suspended_user_is_told(kiosk, sign_in, api, frames, create_key):
    def show_people(*people):
        scene = Image.new("RGB", (320 * len(people), 480))
        for index, person in enumerate(people):
            scene.paste(Image.open(io.BytesIO(frames[person][3])).crop((160, 0, 480, 480)), (320 * index, 0))
        kiosk.camera.show_frame(encode_image(scene))

    for person in ("alice", "bob"):
        api.enroll(person, frames[person][:3], name=person.title()).raise_for_status()
    sign_in("#kiosk?check=frame&liveness=off", create_key("identify"))
    kiosk.wait_for_timer()
    show_people("alice")
    kiosk.run_until("Welcome, Alice")
    show_people("alice", "bob")
    screens = [kiosk.fire_timer()[0] for _ in range(4)]
    assert screens[0] is None
    assert screens[1:] in (3 * ["Welcome, Alice and Bob"], 3 * ["Welcome, Bob and Alice"])
    show_people("carol", "bob")
    kiosk.run_until("Welcome, Bob | Someone else: not recognized", timeout_milliseconds=2000)
    api.call("PATCH", "/users/alice", json={"suspended": True}).raise_for_status()
    show_people("alice")
    kiosk.run_until("No access", timeout_milliseconds=2000)
    assert len(list_identify_outcomes(api)) == 6


def test_reload_during_outage_addresses_visitors_and_restarts_unattended(page, kiosk, sign_in, create_key):
    sign_in(key=create_key("identify"))
    problem = {"status": 503, "code": "database_unavailable", "detail": "No database.", "request_id": "1"}
    page.route("**/key", lambda route: route.fulfill(status=503, json=problem), times=2)
    page.reload()
    expect(page.get_by_role("main")).to_have_text("Out of servicePlease wait a moment, or ask at the desk.")
    kiosk.run_until(IDLE_PROMPT, timeout_milliseconds=11_000)


@pytest.mark.soak
def test_kiosk_runs_for_a_simulated_day_without_leaks(page, kiosk, sign_in, api, frames, create_key):
    def serve_visitor(person):
        kiosk.camera.show_frame(frames[person][3])
        kiosk.run_until("Not recognized" if person == "carol" else f"Welcome, {person}")
        expected_outcomes.append((None, "mismatch") if person == "carol" else (person, "match"))
        kiosk.camera.show_empty_scene()
        kiosk.run_until(IDLE_PROMPT, skip_milliseconds=2000)

    def fail_service():
        page.route("**/detect", lambda route: route.abort(), times=3)
        kiosk.run_until("Out of service")
        expect(page.locator(".kiosk p:visible")).to_have_text(["Please wait a moment, or ask at the desk."])
        expect(page.get_by_role("alert")).to_contain_text("does not answer")

    def disconnect_camera():
        kiosk.camera.unplug()
        kiosk.run_until("Out of service")
        expect(page.get_by_role("alert")).to_contain_text("No camera was found")
        kiosk.camera.plug_in()

    api.enroll_all(alice=frames["alice"][:3], bob=frames["bob"][:3])
    sign_in("#kiosk?check=frame&liveness=off", create_key("identify"))
    kiosk.run_until(IDLE_PROMPT)
    expected_outcomes, resource_counts = [], []
    failures = {5: fail_service, 9: disconnect_camera, 15: fail_service, 19: disconnect_camera}
    for hour, person in zip(range(24), itertools.cycle(["alice", "bob", "carol"]), strict=False):
        serve_visitor(person)
        if hour in failures:
            failures[hour]()
            kiosk.run_until(IDLE_PROMPT, timeout_milliseconds=16_000)
        for _ in range(3):
            assert kiosk.fire_timer(20 * MINUTE_MILLISECONDS) == [None, IDLE_PROMPT]
        if hour in (11, 23):
            resource_counts.append(count_page_resources(page))
    assert kiosk.elapsed_milliseconds >= 24 * 60 * MINUTE_MILLISECONDS
    assert list_identify_outcomes(api) == expected_outcomes
    assert resource_counts[1] == resource_counts[0]
    expect(page.get_by_role("alert")).to_have_count(0)
