"""<evenlight-capture> and the hosted page around it."""

from urllib.parse import urlsplit

import pytest
from browser_helpers import get_button
from fake_camera import FakeCamera
from playwright.sync_api import expect

RETURN_URL = "https://app.test/"
"""Never opened."""
NO_FACE_ADVICE = "Move your face into the outline."
_RECORD_EVENTS_SCRIPT = """() => {
    window.events = [];
    addEventListener("evenlight-error", (event) => events.push(event.detail.code));
    addEventListener("evenlight-finish", (event) => {
        event.preventDefault();
        events.push(event.detail.status);
    });
}"""


@pytest.fixture
def create_session(api):
    return lambda **fields: api.call("POST", "/sessions", json=fields).raise_for_status().json()


def test_module_allows_other_origins_and_console_does_not(live_server):
    headers = live_server.api.http.get("/sdk/evenlight-capture.js").raise_for_status().headers
    assert headers["access-control-allow-origin"] == "*"
    assert headers["content-type"].startswith("text/javascript")
    for path in ("/capture", "/console/js/main.js"):
        assert "access-control-allow-origin" not in live_server.api.http.get(path).raise_for_status().headers


def test_hosted_page_waits_for_click_hides_token_and_returns(page, api, live_server, create_session, live_frame):
    return_url = f"{live_server.url}/healthz?state=1"
    session = create_session(action="enroll", user_id="sam", liveness="passive", return_url=return_url)
    camera = FakeCamera(page, {0: live_frame})
    page.goto(session["url"])
    page.reload()
    expect(get_button(page, "Start")).to_be_visible()
    assert camera.list_track_states() == []
    assert urlsplit(page.url).fragment == ""
    with page.expect_request(f"{return_url}&session_id={session['session_id']}") as request:
        get_button(page, "Start").click()
    assert "referer" not in request.value.all_headers()
    assert api.list_user_ids() == ["sam"]


def test_hosted_page_explains_bad_links_and_refusals(page, api, live_server, create_session, live_frame, frames):
    api.enroll_all(alice=frames["alice"][:1])
    camera = FakeCamera(page, {0: live_frame})
    page.goto(f"{live_server.url}/capture")
    expect(page.get_by_role("alert")).to_contain_text("This link is incomplete")
    session = create_session(action="verify", user_id="alice", liveness="passive", return_url=RETURN_URL)
    page.goto(session["url"][:-1])
    get_button(page, "Start").click()
    expect(page.locator(".prompt")).to_contain_text("This link is not valid any more")
    page.goto(session["url"])
    get_button(page, "Start").click()
    expect(page.locator(".prompt")).to_have_text("That did not work")
    expect(page.locator(".advice")).not_to_be_empty()
    expect(page.get_by_role("link", name="Go back")).to_have_attribute(
        "href", f"{RETURN_URL}?session_id={session['session_id']}"
    )
    assert camera.list_track_states() == ["ended", "ended"]


def test_session_survives_camera_and_network_failures(page, create_session, live_frame):
    camera = FakeCamera(page)
    page.clock.install()
    page.goto(create_session(action="enroll", user_id="sam", liveness="passive", return_url=RETURN_URL)["url"])
    page.evaluate(_RECORD_EVENTS_SCRIPT)
    prompt, advice = page.locator(".prompt[aria-live]"), page.locator(".advice[aria-live]")

    def advance_until_prompt(expected):
        for _ in range(100):
            if expected in prompt.inner_text():
                return
            page.clock.fast_forward(3000)
        pytest.fail(f"expected {expected!r}, got {prompt.inner_text()!r}")

    camera.set_state(errorName="NotAllowedError")
    get_button(page, "Start").click()
    expect(prompt).to_contain_text("may not use the camera")
    camera.set_state(errorName=None)
    page.keyboard.press("Enter")  # "Try again" has the focus.
    expect(advice).to_have_text(NO_FACE_ADVICE)

    page.locator("video").evaluate("video => video.pause()")
    camera.wait_for_sent_frames(2)
    assert camera.list_track_states() == ["live"]

    camera.unplug()
    expect(prompt).to_contain_text("No camera was found")
    camera.plug_in()
    expect(advice).to_have_text(NO_FACE_ADVICE)

    # A muted track is replaced without the user's help.
    page.evaluate("Object.defineProperty(fakeCamera.tracks.at(-1), 'muted', { value: true })")
    page.wait_for_function("() => fakeCamera.tracks.length === 3")
    expect(advice).to_have_text(NO_FACE_ADVICE)

    camera.set_state(isFrozen=True)
    advance_until_prompt("The camera has stopped")
    camera.set_state(isFrozen=False)
    page.context.set_offline(True)
    get_button(page, "Try again").click()
    expect(prompt).to_have_text("Reconnecting…")
    expect(prompt).to_contain_text("The service does not answer")
    camera.show_frame(live_frame)
    page.context.set_offline(False)
    expect(prompt).to_contain_text("Done")
    assert set(camera.list_track_states()) == {"ended"}
    expected_errors = ["camera_denied", "camera_not_found", "camera_stopped", "service_unavailable"]
    assert page.evaluate("events") == [*expected_errors, "succeeded"]


def test_element_is_translated_themed_and_released_on_removal(page, create_session):
    camera = FakeCamera(page)
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(create_session(action="identify")["url"])
    get_button(page, "Start").click()
    element = page.locator("evenlight-capture")
    expect(page.locator(".advice")).to_have_text(NO_FACE_ADVICE)
    expect(element).to_be_in_viewport(ratio=1)
    assert element.bounding_box()["height"] > element.bounding_box()["width"]
    element.evaluate("element => element.texts = { face_camera: '<b>Regardez</b>' }")
    element.evaluate("element => element.style.setProperty('--evenlight-outline', 'rgb(1, 2, 3)')")
    expect(page.locator(".prompt")).to_have_text("<b>Regardez</b>")
    expect(page.locator(".advice")).to_have_text(NO_FACE_ADVICE)
    expect(page.locator(".outline")).to_have_css("border-top-color", "rgb(1, 2, 3)")
    element.evaluate("element => document.body.append(element)")
    camera.wait_for_sent_frames(1)
    assert camera.list_track_states() == ["live"]
    element.evaluate("element => element.remove()")
    assert camera.list_track_states() == ["ended"]
