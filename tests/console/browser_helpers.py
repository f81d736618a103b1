"""Page actions and camera frames for the console's tests."""

import base64
import io
from contextlib import contextmanager

from harness import encode_image, wait_until
from PIL import Image
from playwright.sync_api import expect

MARKUP = '<img src=x onerror=alert(1)> "Sánchez" & 100%?#'
INSECURE_HOST = "faces.test"
"""Resolves to loopback in the browser, but unlike localhost is not a secure context."""

SMALL_VIEWPORT = {"width": 320, "height": 480}
"""Chromium draws a camera preview in software, at a cost that grows with its area."""

_DROP_SCRIPT = """(stage, [name, base64]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))], name));
    stage.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""
# The browser sends the request itself, because Playwright's copy of a request lacks its files.
_DROP_RESPONSE_SCRIPT = """(method) => {
    const send = fetch;
    window.fetch = async (url, request) => {
        const response = await send(url, request);
        if (request.method !== method) return response;
        window.fetch = send;
        throw new TypeError("response dropped");
    };
}"""


def make_camera_frame(face):
    """A 640x480 JPEG with an ORL face, at three times its size, in the middle."""
    frame = Image.new("RGB", (640, 480), (48, 48, 48))
    frame.paste(Image.open(io.BytesIO(face)).resize((276, 336), Image.Resampling.BICUBIC), (182, 72))
    return encode_image(frame)


def encode_video(frames):
    """Camera frames as grey Y4M, at three a second: Chromium draws each in software."""
    levels, colour = [16 + level * 219 // 255 for level in range(256)], bytes([128]) * (640 * 480 // 2)
    pictures = (Image.open(io.BytesIO(frame)).convert("L").point(levels).tobytes() for frame in frames)
    return b"YUV4MPEG2 W640 H480 F3:1 Ip A1:1 C420jpeg\n" + b"".join(b"FRAME\n" + grey + colour for grey in pictures)


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def build_xpath(tag, text):
    """A selector for both browsers' pages. `text` must not contain an apostrophe."""
    return f"//{tag}[normalize-space()='{text}']"


def get_definition(page, term):
    return page.locator(f"dt:text-is('{term}') + dd")


def make_file_payloads(**photos):
    return [{"name": f"{name}.jpg", "mimeType": "image/jpeg", "buffer": photo} for name, photo in photos.items()]


def choose_files(page, **photos):
    with page.expect_file_chooser() as chooser:
        get_button(page, "Choose files").click()
    chooser.value.set_files(make_file_payloads(**photos))


def drop_file(page, name, photo):
    page.locator(".stage").evaluate(_DROP_SCRIPT, [name, base64.b64encode(photo).decode()])


def verify_files(page, **photos):
    choose_files(page, **photos)
    get_button(page, "Verify").click()


def expect_verdict(page, title):
    expect(page.locator(".banner h2")).to_have_text(title)


def enter_key(page, url, key):
    page.goto(url)
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.insert_text(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("contentinfo")).to_contain_text("engine")


@contextmanager
def hold_request(page, pattern, method=None):
    """Intercept the next request matching `pattern` and `method` until the block exits. Yields a wait function."""
    routes = []

    def handle_route(route):
        if routes or method not in (None, route.request.method):
            route.fallback()
        else:
            routes.append(route)

    page.route(pattern, handle_route)
    yield lambda: wait_until(lambda: page.wait_for_timeout(0) or routes)
    routes[0].continue_()


def drop_next_response(page, method):
    """Let the next request with `method` reach the service, and fail it in the page as a network error."""
    page.evaluate(_DROP_RESPONSE_SCRIPT, method)
