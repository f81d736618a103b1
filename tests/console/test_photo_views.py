"""Enrolling and verifying files in the console."""

import io
import re

from browser_helpers import (
    MARKUP,
    choose_files,
    drop_file,
    drop_next_response,
    expect_verdict,
    get_button,
    hold_request,
    verify_files,
)
from harness import encode_image
from PIL import ExifTags, Image
from playwright.sync_api import expect

from service.engine import NORMALIZATIONS


def test_enroll_shows_verdict_per_file_and_locks_form_in_flight(page, sign_in, api, frames):
    sign_in()
    page.get_by_label("User id").fill(" alice ")
    first, second, third = frames["alice"][:3]
    choose_files(page, mistake=first, first=first, notes=b"no photo", second=second, impostor=frames["bob"][0])
    drop_file(page, f"{MARKUP}.jpg", third)
    get_button(page, "Remove mistake.jpg").click()
    with hold_request(page, "**/enroll") as wait_for_request:
        get_button(page, "Enroll with 5 photos").click()
        wait_for_request()
        expect(page.locator("main form :enabled")).to_have_count(0)
        drop_file(page, "late.jpg", third)
        expect(page.get_by_role("alert")).to_contain_text("Wait for the answer")
    expect(page.locator(".tiles .badge")).to_have_text(["Used", "Not used", "Used", "No match", "Used"])
    expect(page.locator(".tiles li")).to_contain_text(["first", "not a readable", "second", "does not match", MARKUP])
    assert api.list_user_ids() == ["alice"]
    assert api.get_user("alice")["photos"] == 3

    page.get_by_label("User id").fill("bob")
    choose_files(page, notes=b"no photo")
    expect_verdict(page, "Enrolled alice")
    get_button(page, "Enroll with 1 photo").click()
    expect_verdict(page, "Nothing was stored for bob")
    expect(page.locator(".tiles li")).to_contain_text(["not a readable photo"])


def test_replace_requires_confirmation_and_resets_mode(page, sign_in, api, frames):
    api.enroll_all(alice=frames["alice"][:3], bob=frames["bob"][:3])
    page.set_viewport_size({"width": 360, "height": 640})
    sign_in("#enroll?user=alice")
    page.get_by_label("Replace photos").check()
    choose_files(page, new=frames["alice"][3])
    for label in ("Cancel", "Replace"):
        get_button(page, "Enroll with 1 photo").click()
        expect(page.get_by_role("dialog")).to_contain_text("Replace the photos of alice?")
        assert api.get_user("alice")["photos"] == 3
        get_button(page, label).click()
    expect(page.locator(".banner")).to_contain_text("3 old photos removed, 1 stored in all")
    expect(page.locator(".outcome")).to_be_focused()
    expect(page.locator(".banner")).to_be_in_viewport(ratio=1)
    assert page.url.endswith("#enroll")

    page.get_by_label("User id").fill("bob")
    choose_files(page, **{f"photo{number}": frames["bob"][3 + number % 3] for number in range(7)})
    page.get_by_label("User id").press("Enter")
    expect(page.locator(":focus [role=alert]")).to_contain_text("enrolled already. Choose “Add photos”")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    assert api.get_user("bob")["photos"] == 3

    page.get_by_label("User id").fill("robert")
    get_button(page, "Enroll with 7 photos").click()
    expect(page.get_by_role("alert")).to_contain_text("This face is enrolled already, as bob.")


def test_enroll_retry_after_lost_response_is_idempotent(page, sign_in, api, frames):
    api.enroll_all(alice=frames["alice"][:3])
    sign_in("#enroll?user=alice")
    drop_next_response(page, "POST")
    choose_files(page, another=frames["alice"][3])
    get_button(page, "Enroll with 1 photo").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    get_button(page, "Enroll with 1 photo").click()
    expect(page.locator(".banner")).to_contain_text("1 of 1 photo used, 4 stored in all")
    assert api.get_outcomes("alice") == ["done", "done"]


def test_double_click_is_one_attempt_and_input_change_clears_result(page, sign_in, api, frames):
    api.enroll_all(alice=frames["alice"][:3])
    sign_in("#verify?user=alice")
    choose_files(page, impostor=frames["bob"][0])
    get_button(page, "Verify").hover()
    for click in (1, 2):  # A double click; the response arrives between its two clicks.
        page.mouse.down(click_count=click)
        page.mouse.up(click_count=click)
        expect_verdict(page, "No match")

    choose_files(page, first=frames["alice"][3], notes=b"no photo", second=frames["alice"][4])
    expect(page.get_by_text("No attempt yet")).to_be_visible()
    with hold_request(page, "**/verify") as wait_for_request:
        get_button(page, "Verify").click()
        wait_for_request()
        expect(page.get_by_label("User id")).to_be_disabled()
    expect_verdict(page, "Match")
    page.get_by_text("2 of 3 frames used").click()
    expect(page.locator(".tiles .badge")).to_have_text(["Used", "Not used", "Used"])
    assert api.get_outcomes("alice") == ["done", "mismatch", "match"]
    page.get_by_label("User id").fill("bob")
    expect(page.get_by_text("No attempt yet")).to_be_visible()
    page.reload()
    expect(page.get_by_label("User id")).to_have_value("bob")


def test_verify_shows_score_quality_and_normalizations(page, sign_in, api, frames):
    api.enroll_all(alice=frames["alice"][:3])
    sign_in("#verify?user=alice")
    for photo, verdict in ((frames["alice"][3], "Match"), (frames["bob"][0], "No match")):
        with page.expect_response("**/verify") as response:
            verify_files(page, probe=photo)
        result = response.value.json()
        expect_verdict(page, verdict)
        for mark in ("score", "threshold"):
            figure = f"{result[mark]:.2f}".replace("-", "\N{MINUS SIGN}")
            expect(page.locator(f".{mark} text")).to_contain_text(figure)
        score, threshold = (page.locator(f".{mark} line").bounding_box()["x"] for mark in ("score", "threshold"))
        assert (score > threshold) == result["match"]
    page.get_by_text("Photo quality").click()
    expect(page.locator(".facts dd").first).to_have_text(f"{result['face']['quality']['brightness']:.2f}")
    page.get_by_text("Lighting normalizations").click()
    expect(page.locator(".previews li")).to_have_text(["aligned", *NORMALIZATIONS])


def test_landmarks_follow_exif_rotation_and_render_without_preview(page, sign_in, api, frames):
    api.enroll_all(alice=frames["alice"][:3])
    upright = api.verify("alice", frames["alice"][3]).json()["face"]["landmarks"]
    image, exif = Image.open(io.BytesIO(frames["alice"][3])), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sign_in("#verify?user=alice")
    verify_files(page, phone=encode_image(image.rotate(90, expand=True), exif=exif))
    expect(page.locator(".found circle")).to_have_count(5)
    expect(page.locator(".plot")).to_be_visible()
    frame = page.locator(".found img").bounding_box()
    zoom = frame["height"] / 480
    for circle, (x, y) in zip(page.locator(".found circle").all(), upright, strict=True):
        dot = circle.bounding_box()
        assert abs((dot["x"] + dot["width"] / 2 - frame["x"] - frame["width"] / 2) / zoom + 320 - x) < 10
        assert abs((dot["y"] + dot["height"] / 2 - frame["y"]) / zoom - y) < 10

    verify_files(page, ppm=encode_image(image, "PPM"))
    expect(page.locator(".found")).to_contain_text("No preview")
    expect(page.locator(".found circle")).to_have_count(5)


def test_verify_explains_each_error(page, sign_in, api, frames):
    api.enroll_all(alice=frames["alice"][:3])
    page.context.clear_permissions()
    page.clock.install()
    sign_in("#verify?user=alise")
    get_button(page, "Use the camera").click()
    expect(page.get_by_role("alert")).to_contain_text("may not use the camera")
    verify_files(page, notes=b"no photo")
    expect_verdict(page, "Unknown user")
    page.get_by_label("User id").fill("alice")
    page.keyboard.press("Enter")
    expect_verdict(page, "This photo cannot be used")
    for _ in range(5):
        api.verify("alice", frames["bob"][0]).raise_for_status()
    verify_files(page, probe=frames["alice"][3])
    expect(page.get_by_role("timer")).to_contain_text(re.compile(r"Try again in \d+ seconds"))
    page.clock.fast_forward(31_000)
    expect(page.get_by_role("timer")).to_contain_text("The wait is over")
    page.context.set_offline(True)
    get_button(page, "Verify").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
