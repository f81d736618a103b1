"""How Enroll and Verify present near misses, mismatched frames, lockouts and rejected selections."""

import io
import re

import pytest
from browser_helpers import choose_files, expect_verdict, get_button, verify_files
from harness import encode_image
from PIL import Image
from playwright.sync_api import expect


@pytest.fixture
def near_miss_photo(api, frames):
    """Enrolls alice, and returns a blend of her face and bob's that scores between the two thresholds."""
    api.enroll_all(alice=frames["alice"][:3])
    genuine, impostor = (Image.open(io.BytesIO(frames[person][3])) for person in ("alice", "bob"))
    for percent in range(100, 0, -2):
        photo = encode_image(Image.blend(genuine, impostor, percent / 100))
        response = api.enroll("alice", [photo], mode="add")
        assert response.status_code == 422, "the blends skipped the near_miss range"
        if response.json()["code"] == "near_miss":
            return photo
    raise AssertionError("no blend is a near_miss")


def test_near_miss_is_compared_with_stored_face_and_added_only_if_confirmed(
    page, sign_in, api, frames, near_miss_photo
):
    sign_in("#enroll?user=alice")
    stored_crops = [photo["crop"] for photo in api.get_user("alice", "/photos")["photos"]]
    choose_files(page, doubtful=near_miss_photo)
    get_button(page, "Enroll with 1 photo").click()
    expect(page.get_by_role("dialog")).to_contain_text("Is this alice?")
    expect(page.locator("dialog figcaption")).to_have_text(["doubtful.jpg", "Stored"])
    assert [image.get_attribute("src") for image in page.locator("dialog img").all()][1:] == stored_crops
    page.keyboard.press("Enter")  # "Leave it out" has the focus.
    expect_verdict(page, "Nothing was stored for alice")
    expect(page.locator(".tiles .badge")).to_have_text(["Near miss"])
    assert api.get_user("alice")["photos"] == 3

    choose_files(page, impostor=frames["carol"][0], doubtful=near_miss_photo, copy=frames["alice"][0])
    get_button(page, "Enroll with 3 photos").click()
    get_button(page, "Same person: add it").click()
    expect(page.locator(".banner")).to_contain_text("1 of 3 photos used, 4 stored in all")
    expect(page.locator(".tiles .badge")).to_have_text(["No match", "Used", "Not used"])
    assert api.get_outcomes("alice")[-1] == "forced"


def test_burst_marks_frames_that_did_not_match(page, sign_in, api, frames):
    api.enroll_all(alice=frames["alice"][:3])
    sign_in("#verify?user=alice")
    verify_files(page, impostor=frames["bob"][0], **{f"genuine{index}": frames["alice"][index] for index in (3, 4, 5)})
    expect_verdict(page, "Match")
    expect(page.get_by_text("1 frame did not match")).to_be_visible()
    expect(page.locator(".tiles .badge")).to_have_text(["No match", "Used", "Used", "Used"])
    expect(page.locator(".found img")).to_have_attribute("alt", re.compile("^genuine"))


def test_verify_discards_files_superseded_by_denied_camera_or_rejected_selection(page, sign_in, api, frames):
    api.enroll_all(alice=frames["alice"][:3])
    page.context.clear_permissions()
    sign_in("#verify?user=alice")
    nine_files = {f"photo{index}": frames["bob"][0] for index in range(9)}
    for supersede, message in (
        (get_button(page, "Use the camera").click, "may not use the camera"),
        (lambda: choose_files(page, **nine_files), "Choose at most 8"),
    ):
        choose_files(page, old=frames["alice"][3])
        expect(page.get_by_alt_text("old.jpg")).to_be_visible()
        supersede()
        expect(page.get_by_text(message)).to_be_visible()
        expect(page.get_by_text("Drop a photo here")).to_be_visible()
        get_button(page, "Verify").click()
        expect(page.get_by_text("Turn the camera on, or choose a photo.")).to_be_visible()
    assert api.get_outcomes("alice") == ["done"]


def test_fifth_failure_shows_the_wait_at_once(page, sign_in, api, frames, create_key):
    api.enroll_all(alice=frames["alice"][:3])
    for _ in range(3):
        api.verify("alice", frames["bob"][0]).raise_for_status()
    sign_in("#verify?user=alice", create_key("verify"))
    for timer_count in (0, 1):
        verify_files(page, impostor=frames["bob"][0])
        expect_verdict(page, "No match")
        expect(page.get_by_role("timer")).to_have_count(timer_count)
    expect(page.get_by_role("timer")).to_contain_text(re.compile(r"Try again in \d+ seconds"))


def test_enroll_key_sees_verdicts_cause_and_failure_warning(page, sign_in, api, frames, create_key):
    api.enroll_all(alice=frames["alice"][:3])
    for _ in range(4):
        api.verify("alice", frames["bob"][0]).raise_for_status()
    sign_in("#enroll?user=alice", create_key("enroll"))
    choose_files(page, genuine=frames["alice"][3], impostor=frames["bob"][0], notes=b"no photo")
    get_button(page, "Enroll with 3 photos").click()
    expect_verdict(page, "Nothing was stored for alice")
    expect(page.locator(".banner")).to_contain_text("must match")
    expect(page.get_by_text("counts as a failed attempt")).to_be_visible()
    expect(page.locator(".tiles li")).to_contain_text(["Nothing is wrong", "does not match", "not a readable"])
    expect(page.get_by_role("timer")).to_contain_text("Try again in")


def test_key_that_requires_head_turns_is_told_why_photos_are_refused(page, sign_in, api, frames, create_key):
    api.enroll_all(alice=frames["alice"][:1])
    sign_in("#enroll?user=alice", create_key("enroll", "--require-challenge"))
    expect(page.get_by_label("Head turns")).to_be_checked()
    choose_files(page, second=frames["alice"][1])
    get_button(page, "Enroll with 1 photo").click()
    expect(page.get_by_role("alert")).to_contain_text("This key requires head turns")
