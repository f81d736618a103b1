"""The Users and Activity views when data changes elsewhere, or a request fails."""

import re

from browser_helpers import drop_next_response, get_button, get_definition
from harness import build_user_path
from playwright.sync_api import expect

POLL_MILLISECONDS = 5000


def test_user_view_follows_match_photo_removal_and_deletion(page, sign_in, api, frames):
    api.enroll_all(alice=frames["alice"][:3])
    page.clock.install()
    sign_in("#users?user=alice")
    expect(get_definition(page, "Last match")).to_have_text("Never")
    expect(page.locator(".crops li")).to_have_count(3)

    assert api.is_match("alice", frames["alice"][3])
    page.clock.fast_forward(POLL_MILLISECONDS)
    expect(get_definition(page, "Last match")).to_have_text(re.compile(r"\d:\d\d"))
    expect(page.locator("tbody .badge")).to_have_text(["Match", "Done"])

    photo_id = api.get_user("alice", "/photos")["photos"][0]["id"]
    api.call("DELETE", build_user_path("alice", f"/photos/{photo_id}")).raise_for_status()
    api.set_target_far("alice", 1e-5).raise_for_status()
    page.clock.fast_forward(POLL_MILLISECONDS)
    expect(get_definition(page, "Photos")).to_have_text("2")
    expect(page.locator(".crops li")).to_have_count(2)
    expect(page.locator("option:checked")).to_have_text("1 in 100,000")

    api.delete_user("alice").raise_for_status()
    page.clock.fast_forward(POLL_MILLISECONDS)
    expect(page.get_by_text("No such user")).to_be_visible()
    expect(page.get_by_text("Active")).to_have_count(0)


def test_delete_without_response_looks_up_its_outcome(page, sign_in, api, frames):
    api.enroll_all(alice=frames["alice"][:2])
    page.clock.install()
    sign_in("#users?user=alice")
    drop_next_response(page, "DELETE")
    get_button(page, "Remove photo 1").click()
    get_button(page, "Remove for good").click()
    expect(page.locator("#toast")).to_have_text("Removed the photo.")
    expect(page.locator(".crops li")).to_have_count(1)

    page.route("**/users/alice", lambda route: route.request.method == "DELETE" or route.fallback())
    get_button(page, "Delete").click()
    with page.expect_request(lambda request: request.method == "DELETE"):
        get_button(page, "Delete for good").click()
    page.clock.fast_forward(16_000)
    expect(page.get_by_role("alert")).to_contain_text("Nothing has been deleted so far. The service took too long")

    with page.expect_request(lambda request: request.method == "DELETE"):
        get_button(page, "Try again").click()
    api.delete_user("alice").raise_for_status()  # The request takes effect, but is never answered.
    page.clock.fast_forward(16_000)
    expect(page.locator("#toast")).to_have_text("Deleted alice.")


def test_user_list_keeps_rows_and_scroll_and_updates_total_on_return(page, sign_in, api, alice):
    def expect_list_restored(total):
        expect(page.get_by_role("heading", name=f"{total} users")).to_be_visible()
        expect(links).to_have_count(total)
        expect(links.last).to_be_in_viewport()
        expect(page.get_by_role("searchbox")).not_to_be_in_viewport()

    api.enroll_all(**{f"user {number:02}": alice[:1] for number in range(28)})
    sign_in("#users")
    links = page.locator("tbody a")
    expect(links).to_have_count(25)
    api.enroll_all(**{"user 28": alice[:1]})
    get_button(page, "Show more").click()
    expect(page.get_by_role("heading", level=2)).to_have_text("29 users")

    links.last.click()
    page.reload()
    page.get_by_role("link", name="All users").click()
    expect_list_restored(29)

    links.last.click()
    get_button(page, "Delete").click()
    get_button(page, "Delete for good").click()
    expect_list_restored(28)

    links.last.click()
    page.route("**/users?*", lambda route: route.abort(), times=1)
    page.get_by_role("link", name="All users").click()
    get_button(page, "Try again").click()
    expect_list_restored(28)


def test_unlock_updates_filtered_list_and_total(page, sign_in, api, frames):
    api.enroll_all(alice=frames["alice"][:1], twin=frames["alice"][:1])
    for user_id in 5 * ["alice", "twin"]:
        api.verify(user_id, frames["bob"][0]).raise_for_status()
    sign_in("#users?status=waiting")
    expect(page.get_by_role("heading", level=2)).to_have_text("2 users")
    get_button(page, "Unlock").first.click()
    expect(page.get_by_role("heading", level=2)).to_have_text("1 user")
    expect(page.locator("tbody a")).to_have_text(["twin"])


def test_activity_lists_key_names_and_flags_reversed_dates(page, sign_in, api, frames, create_key):
    api.enroll_all(alice=frames["alice"][:1])
    api.with_key(create_key("verify")).verify("alice", frames["bob"][0]).raise_for_status()
    sign_in("#activity")
    key_select = page.get_by_role("combobox", name="Key")
    expect(key_select.locator("option")).to_have_text(["Any", "admin", "verify"])
    key_select.select_option("verify")
    page.reload()
    expect(key_select).to_have_value("verify")
    expect(page.locator("tbody .badge")).to_have_text(["Mismatch"])

    page.get_by_label("From").fill("2020-01-02")
    for last_day, expected in (("2020-01-01", "From is after To"), ("2020-01-02", "No activity")):
        page.get_by_label("To", exact=True).fill(last_day)
        expect(page.locator(".empty strong")).to_have_text(expected)
