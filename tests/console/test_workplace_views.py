"""Names, metadata, suspension, expiry, attendance and erasures in the console."""

import csv
from datetime import datetime

from browser_helpers import MARKUP, choose_files, expect_verdict, get_button, get_definition, verify_files
from harness import build_user_path
from playwright.sync_api import expect

LARGE_INTEGER = 2**53 + 1


def test_details_are_enrolled_searched_and_edited(page, sign_in, api, frames):
    sign_in("#enroll")
    page.get_by_label("User id").fill("1001")
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_text("Expiry and metadata").click()
    page.get_by_label("Access ends").fill("2099-07-01T17:00")
    page.get_by_label("Metadata").fill("department: Sales")
    page.get_by_text("Expiry and metadata").click()
    choose_files(page, photo=frames["alice"][0])
    get_button(page, "Enroll with 1 photo").click()
    expect(page.get_by_label("Metadata")).to_be_focused()
    page.get_by_label("Metadata").fill(f'{{"department": "Sales", "badge": {LARGE_INTEGER}}}')
    get_button(page, "Enroll with 1 photo").click()
    expect_verdict(page, "Enrolled 1001")
    expect(page.get_by_label("Name")).to_be_empty()
    user = api.get_user("1001")
    assert (user["name"], user["metadata"]) == (MARKUP, {"department": "Sales", "badge": LARGE_INTEGER})
    assert datetime.fromisoformat(user["expires_at"]) == datetime.fromisoformat("2099-07-01T17:00+12:00")

    page.get_by_role("link", name="Users").click()
    with page.expect_response("**/users?search=*"):
        page.get_by_role("searchbox").fill("sanchez")
    expect(page.locator("tbody .name")).to_have_text([MARKUP])
    page.get_by_role("link", name="1001").click()
    expect(get_definition(page, "“badge”")).to_have_text(str(LARGE_INTEGER))
    get_button(page, "Edit").click()
    api.call("PATCH", build_user_path("1001"), json={"metadata": {"department": "Legal"}}).raise_for_status()
    page.get_by_label("Name").fill("W" * 201)
    get_button(page, "Save details").click()
    expect(page.get_by_role("alert")).to_contain_text("name")
    page.get_by_label("Name").fill("Alice")
    page.get_by_label("Access ends").fill("2020-01-01T00:00")
    get_button(page, "Save details").click()
    expect(get_definition(page, "Name")).to_have_text("Alice")
    expect(get_definition(page, "“department”")).to_have_text("Legal")
    expect(get_definition(page, "Status")).to_have_text("Expired")
    get_button(page, "Edit").click()
    page.get_by_label("Access ends").clear()
    get_button(page, "Save details").click()
    expect(get_definition(page, "Status")).to_have_text("Active")

    get_button(page, "Suspend").click()
    expect(get_definition(page, "Status")).to_have_text("Suspended")
    page.get_by_role("main").get_by_role("link", name="Verify").click()
    verify_files(page, probe=frames["alice"][1])
    expect_verdict(page, "Suspended")
    page.go_back()
    get_button(page, "Resume").click()
    expect(get_definition(page, "Status")).to_have_text("Active")


def test_attendance_is_listed_and_saved_and_erasure_is_looked_up(page, sign_in, api, frames, create_key, live_server):
    api.enroll("1001", frames["alice"][:3], name="=Alice").raise_for_status()
    api.enroll_all(bob=frames["bob"][:3])
    for user_id, person in (("1001", "alice"), ("bob", "bob"), ("1001", "alice")):
        assert api.is_match(user_id, frames[person][3])
    sign_in("#attendance", create_key("read"))
    expect(page.locator("[data-label=User]")).to_have_text(["1001=Alice", "bob"])
    expect(page.locator("[data-label=Matches]")).to_have_text(["2", "1"])
    page.get_by_label("Whole user id").fill("1001")
    get_button(page, "Today").click()
    expect(page.locator("[data-label=User]")).to_have_text(["1001=Alice"])
    with page.expect_download() as download:
        get_button(page, "Save as CSV").click()
    assert download.value.path().read_text().startswith("\N{BYTE ORDER MARK}")
    [row] = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert (row["user_id"], row["name"], row["match_count"]) == ("1001", "'=Alice", "2")
    assert row["date"] == page.get_by_label("From").input_value()

    api.delete_user("bob").raise_for_status()
    page.goto(f"{live_server.url}/#users?user=bob")
    expect(page.get_by_text("Erased on")).to_contain_text("by “admin”")
    page.get_by_role("link", name="See all users").click()
    page.get_by_role("link", name="Erasures").click()
    expect(page.locator("[data-label=Key]")).to_have_text(["admin"])
    page.get_by_label("Whole user id").fill("1001")
    expect(page.get_by_text("No user with exactly this id was deleted.")).to_be_visible()
