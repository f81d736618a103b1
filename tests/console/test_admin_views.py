"""Keys, the lists, a user's page and the API docs."""

import csv
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from browser_helpers import MARKUP, expect_verdict, get_button, hold_request, make_file_payloads, verify_files
from playwright.sync_api import expect


def test_key_is_validated_and_stored_until_sign_out(page, live_server):
    page.goto(live_server.url)
    for key, message in (("wrong", "wrong or revoked"), ("“quoted”", "only ASCII")):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(message)
    page.get_by_label("API key").fill(f" {live_server.key} ")
    page.keyboard.press("Enter")
    expect(page.get_by_label("User id")).to_be_focused()
    page.reload()
    expect(page.get_by_role("contentinfo")).to_contain_text("may do everything")
    get_button(page, "Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length + document.cookie.length") == 0


def test_verify_key_sees_its_scopes_and_no_scores(page, sign_in, api, frames, create_key, tenant, run_cli):
    api.enroll_all(alice=frames["alice"][:3])
    sign_in("#enroll", create_key("verify"))
    expect(page.get_by_role("main")).to_contain_text("does not open EnrollThe key “verify” may verify people")
    page.get_by_role("link", name="Verify").click()
    page.get_by_label("User id").fill("alice")
    verify_files(page, probe=frames["alice"][3])
    expect_verdict(page, "Match")
    expect(page.get_by_text("Only an admin key sees scores")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    run_cli("keys", "revoke", "verify", "--tenant", tenant)
    get_button(page, "Verify").click()
    expect(page.get_by_role("alert")).to_contain_text("no longer valid")
    expect(page.get_by_label("API key")).to_be_visible()


def test_unlock_key_lists_and_unlocks_waiting_users(page, sign_in, api, frames, create_key):
    api.enroll_all(alice=frames["alice"][:3], bob=frames["bob"][:3])
    page.clock.install()
    sign_in(key=create_key("unlock"))
    for _ in range(5):
        api.verify("alice", frames["bob"][0]).raise_for_status()
    page.get_by_label("Status").select_option("waiting")
    expect(page.locator("tbody a")).to_have_text(["alice"])
    expect(page.locator(".lockout")).to_contain_text(re.compile(r"Waits \d+ seconds"))
    page.clock.fast_forward(31_000)
    expect(page.locator(".lockout")).to_have_text("Active5 failuresUnlock")
    page.get_by_role("link", name="alice").click()
    expect(page.get_by_role("heading", level=2)).to_have_text(["Account"])
    get_button(page, "Unlock").press("Enter")
    expect(page.locator(".lockout")).to_have_text("Active")
    assert api.get_user("alice")["failures"] == 0

    api.verify("alice", frames["bob"][0]).raise_for_status()
    page.clock.fast_forward(5000)
    expect(page.locator(".lockout")).to_have_text("Active1 failureUnlock")


def test_user_list_restores_search_rows_and_scroll(page, sign_in, api, alice):
    sign_in("#users")
    expect(page.get_by_text("Nobody is enrolled yet")).to_be_visible()
    user_ids = [f"{'Uu'[number % 2]}ser {number:02}" for number in range(27)]
    api.enroll_all(**dict.fromkeys([MARKUP, "Søren", *user_ids], alice[:1]))
    links, search = page.locator("tbody a"), page.get_by_role("searchbox")
    for text, expected in (("sanchez", MARKUP), ("soren", "Søren")):
        search.fill(text)
        expect(links).to_have_text([expected])
    page.route("**/users?*", lambda route: route.fulfill(json=route.fetch().json() | {"names_skipped": True}), times=1)
    search.fill("<b>nobody")
    expect(page.get_by_text("Only ids were searched")).to_be_visible()
    expect(page.get_by_text("No id or name contains “<b>nobody”.")).to_be_visible()
    search.fill("user")
    expect(page.get_by_role("heading", level=2)).to_have_text("27 users")
    get_button(page, "Show more").press("Enter")
    expect(links.nth(25)).to_be_focused()
    expect(get_button(page, "Show more")).to_be_hidden()

    links.last.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(user_ids[-1])
    for navigate in (page.go_back, page.reload):
        navigate()
        expect(links).to_have_text(user_ids)
        expect(search).to_have_value("user")
        expect(links.last).to_be_in_viewport()
        expect(search).not_to_be_in_viewport()


def test_timed_out_or_failed_request_can_be_retried(page, sign_in):
    page.clock.install()
    sign_in()
    with hold_request(page, "**/users?*") as wait_for_request:
        page.get_by_role("link", name="Users").click()
        wait_for_request()
        page.clock.fast_forward(16_000)
        expect(page.get_by_role("alert")).to_contain_text("took too long")
    page.route("**/users?*", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"), times=1)
    get_button(page, "Try again").click()
    expect(page.get_by_role("alert")).to_contain_text("status 502")
    get_button(page, "Try again").click()
    expect(page.get_by_text("Nobody is enrolled yet")).to_be_visible()


def test_set_far_remove_photo_and_delete_user_by_keyboard(page, sign_in, api, frames):
    api.enroll_all(**{MARKUP: frames["alice"][:2], "other": frames["bob"][:1]})
    api.verify(MARKUP, frames["bob"][0]).raise_for_status()
    # As if the service had another default rate when this tab signed in.
    page.route("**/key", lambda route: route.fulfill(json=route.fetch().json() | {"target_far": 0.01}))
    sign_in("#users")
    page.get_by_role("link", name=MARKUP).press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator("tbody .badge")).to_have_text(["Mismatch", "Done"])
    expect(page.locator("option:checked")).to_have_text("1 in 1,000, as the service")
    for label, own_far in (("1 in 100,000", 1e-5), ("As the service", None)):
        page.get_by_label("Target FAR").select_option(label=label)
        get_button(page, "Save").press("Enter")
        expect(page.get_by_text("Saved.")).to_be_visible()
        assert api.get_user(MARKUP)["own_target_far"] == own_far

    _, kept = api.get_user(MARKUP, "/photos")["photos"]
    get_button(page, "Remove photo 1").press("Enter")
    get_button(page, "Remove for good").press("Enter")
    expect(page.get_by_text("keeps at least one photo")).to_be_visible()
    assert api.get_user(MARKUP, "/photos")["photos"] == [kept]

    get_button(page, "Delete").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
    page.keyboard.press("Enter")  # Cancel has the focus.
    expect(get_button(page, "Delete")).to_be_focused()
    assert MARKUP in api.list_user_ids()
    url = page.url
    with hold_request(page, lambda url: url.endswith("%3F%23"), "DELETE") as wait_for_request:
        for key in ("Enter", "Tab", "Enter", "Escape", "Escape"):
            page.keyboard.press(key)
        wait_for_request()
        expect(page.get_by_role("dialog")).to_contain_text("Working")
        expect(get_button(page, "Cancel")).to_be_hidden()
    expect(page.locator("#toast")).to_have_text(f"Deleted {MARKUP}.")
    expect(page.locator("tbody a")).to_have_text(["other"])
    page.goto(url)
    expect(page.get_by_text("No such user")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_activity_filters_and_csv_export_escapes_ids(page, sign_in, api, frames):
    cells = {
        "=1+1": "'=1+1",
        "007": "'007",
        "1001": "1001",
        "MAR1": "'MAR1",
        "true": "'true",
        'Zoë "Z", 2': 'Zoë "Z", 2',
    }
    for user_id in cells:
        api.enroll(user_id, frames["alice"][:1]).raise_for_status()
    api.verify("007", frames["bob"][0]).raise_for_status()
    [newest, *_] = api.get("/audit").json()["entries"]
    day = datetime.fromisoformat(newest["at"]).astimezone(ZoneInfo("Pacific/Auckland")).date()
    sign_in("#activity?to=2020-01-01")
    expect(page.get_by_text("No activity")).to_be_visible()
    page.get_by_label("To", exact=True).fill(str(day))
    expect(page.locator("tbody tr")).to_have_count(7)
    page.get_by_label("Outcome").select_option("done")
    page.reload()
    expect(page.locator("tbody a")).to_have_text([*reversed(cells)])
    with page.expect_download() as download:
        get_button(page, "Save as CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["user_id"] for row in reversed(rows)] == list(cells.values())
    assert {(row["action"], row["score"], row["key_name"]) for row in rows} == {("create", "", "admin")}


def test_api_docs_submit_the_displayed_files(page, sign_in, api, frames):
    def execute_request(block, status):
        block.get_by_role("button", name="Execute").click()
        expect(block.locator(".live-responses-table .response .response-col_status")).to_have_text(status)

    sign_in()
    page.get_by_role("link", name="API docs").click()
    enroll_block, verify_block = (page.locator(f".opblock[id$=-{name}_user]") for name in ("enroll", "verify"))
    enroll_block.locator(".opblock-summary-control").click()
    file_inputs = enroll_block.locator("[type=file]")
    for row, file in enumerate(make_file_payloads(a=frames["bob"][0], b=frames["alice"][0], c=frames["alice"][1])):
        if row:
            enroll_block.locator(".json-schema-form-item-add").click()
        file_inputs.nth(row).set_input_files(file)
    enroll_block.locator(".json-schema-form-item-remove").first.click()
    expect(file_inputs.first).to_have_value(re.compile("b.jpg"))
    expect(file_inputs.last).to_have_value(re.compile("c.jpg"))
    with page.expect_response("**/enroll") as response:
        execute_request(enroll_block, "201")
    assert [image["filename"] for image in response.value.json()["images"]] == ["b.jpg", "c.jpg"]
    assert api.get_user("alice")["own_target_far"] is None

    verify_block.locator(".opblock-summary-control").click()
    verify_block.locator("[type=file]").set_input_files(make_file_payloads(probe=frames["alice"][2]))
    execute_request(verify_block, "200")
    assert api.get_outcomes("alice") == ["done", "match"]


@pytest.mark.parametrize("path", ["/", "/docs", "/capture", "/console/index.html", "/console/js/main.js"])
def test_static_files_are_public_with_strict_csp(live_server, path):
    policy = live_server.api.http.get(path).raise_for_status().headers["content-security-policy"]
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert not re.search(r"unsafe|\*|http", policy)
