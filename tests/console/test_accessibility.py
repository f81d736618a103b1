"""Layout at phone width, and text contrast, in the console and on the API docs page."""

from urllib.parse import urlencode

from browser_helpers import get_button, make_file_payloads, verify_files
from fake_camera import FakeCamera
from playwright.sync_api import expect

PHONE_VIEWPORT = {"width": 320, "height": 640}
MIN_CONTRAST = 4.5
"""WCAG 2.2 level AA, for normal text."""

# A canvas parses every CSS colour syntax, and composites translucent layers.
_MEASURE_CONTRAST_SCRIPT = """() => {
    const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const paintAndGetLuminance = (color, opacity = 1) => {
        Object.assign(context, { fillStyle: color, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
        const [red, green, blue] = [...context.getImageData(0, 0, 1, 1).data]
            .map((value) => value / 255)
            .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
    };
    const hasText = (element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
    const elements = [...document.querySelectorAll("body *")].filter((each) => hasText(each) && each.checkVisibility());
    return elements.map((element) => {
        const styles = [];
        for (let node = element; node; node = node.parentElement) styles.unshift(getComputedStyle(node));
        paintAndGetLuminance("white");
        const background = styles.map((style) => paintAndGetLuminance(style.backgroundColor)).at(-1);
        const opacity = styles.reduce((product, style) => product * style.opacity, 1);
        const text = paintAndGetLuminance(styles.at(-1).color, opacity);
        const label = `${element.parentElement.className} > ${element.localName}.${element.className}`;
        return [label, (Math.max(text, background) + 0.05) / (Math.min(text, background) + 0.05)];
    });
}"""


def find_low_contrast_text(page):
    ratios = page.evaluate(_MEASURE_CONTRAST_SCRIPT)
    assert ratios
    return {label: round(ratio, 2) for label, ratio in ratios if ratio < MIN_CONTRAST}


def get_page_width(page):
    return page.evaluate("document.documentElement.scrollWidth")


def test_no_view_overflows_at_phone_width(page, sign_in, api, frames, live_server):
    user = urlencode({"user": "W" * 255})
    api.enroll(
        "W" * 255, frames["alice"][:3], name="W" * 200, metadata=f'{{"{"W" * 99}": "{"W" * 99}"}}'
    ).raise_for_status()
    page.set_viewport_size(PHONE_VIEWPORT)
    sign_in(f"#verify?{user}")
    verify_files(page, probe=frames["alice"][3])
    page.get_by_text("Lighting normalizations").click()
    expect(page.locator(".previews")).to_be_visible()
    assert get_page_width(page) == PHONE_VIEWPORT["width"]
    selectors = {
        "users": "td a",
        f"users?{user}": ".plot",
        "activity": "table",
        "attendance": "[data-label=Matches]",
        "erasures": ".empty strong",
        "enroll": ".check",
        "kiosk": ".kiosk",
    }
    for view, selector in selectors.items():
        page.goto(f"{live_server.url}/#{view}")
        expect(page.locator(selector)).to_be_visible()
        assert get_page_width(page) == PHONE_VIEWPORT["width"], view


def test_captured_photos_and_submit_button_scroll_into_view_on_phone(page, sign_in):
    FakeCamera(page)
    page.clock.install()
    page.set_viewport_size(PHONE_VIEWPORT)
    sign_in("#enroll")
    get_button(page, "Use the camera").click()
    get_button(page, "Take 5 photos").click()
    tiles = page.locator("form .tiles li")
    for index in range(5):
        expect(page.locator(".prompt")).to_contain_text(f"{index + 1} of 5")
        page.clock.fast_forward(1400)
        expect(tiles.nth(index)).to_be_visible()
    expect(get_button(page, "Enroll with 5 photos")).to_be_focused()
    for element in (tiles.first, tiles.last, get_button(page, "Enroll with 5 photos")):
        expect(element).to_be_in_viewport(ratio=1)


def test_forbidden_tabs_have_sufficient_contrast(page, sign_in, create_key):
    sign_in(key=create_key("verify"))
    expect(page.locator("nav .forbidden")).to_have_count(5)
    for color_scheme in ("light", "dark"):
        page.emulate_media(color_scheme=color_scheme)
        assert find_low_contrast_text(page) == {}


def test_api_docs_fit_a_phone_with_sufficient_contrast(page, sign_in, frames):
    page.set_viewport_size(PHONE_VIEWPORT)
    sign_in()
    page.get_by_role("link", name="API docs").click()
    for method in ("get", "put", "delete"):
        page.locator(f".opblock-{method} .opblock-summary-control").first.click()
    block = page.locator(".opblock[id$=-enroll_user]")
    block.locator(".opblock-summary-control").click()
    block.locator("[type=file]").set_input_files(make_file_payloads(photo=frames["alice"][0]))
    block.get_by_role("button", name="Execute").click()
    expect(block.locator(".live-responses-table .response .response-col_status")).to_have_text("201")
    assert get_page_width(page) == PHONE_VIEWPORT["width"]
    get_button(page, "Authorize").click()
    expect(page.locator(".modal-ux")).to_be_in_viewport(ratio=1)
    assert find_low_contrast_text(page) == {}
    page.evaluate("document.documentElement.classList.add('dark-mode')")
    page.evaluate("document.getAnimations().forEach((transition) => transition.finish())")
    assert find_low_contrast_text(page) == {}
