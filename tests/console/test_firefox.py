"""Every tab of the console in Firefox."""

from browser_helpers import build_xpath
from fake_camera import FakeCamera


def test_console_enrolls_verifies_greets_and_deletes(firefox_page, live_server, api, frames, tmp_path):
    page, paths = firefox_page, [tmp_path / f"{index}.jpg" for index in range(2)]
    for path, frame in zip(paths, frames["alice"], strict=False):
        path.write_bytes(frame)
    FakeCamera(page, {0: frames["alice"][3]})
    page.goto(live_server.url)
    page.fill("//input[@type='password']", api.key)
    page.click(build_xpath("button", "Sign in"))
    page.fill(build_xpath("label", "User id") + "/input", "Zoë")
    page.fill(build_xpath("label", "Name (optional)") + "/input", "<b>Alice")
    page.set_input_files("//input[@type='file']", paths)
    page.click(build_xpath("button", "Enroll with 2 photos"))
    page.click(build_xpath("a", "Try a verification"))
    page.wait_for_selector(build_xpath("h1", "Verify"))
    page.click(build_xpath("button", "Use the camera"))
    page.click(build_xpath("button", "Verify"))
    page.wait_for_selector(build_xpath("h2", "Match"))
    page.wait_for_selector("//*[@class='plot']")

    page.evaluate("location.hash = 'kiosk?check=frame&liveness=off'")
    page.wait_for_selector(build_xpath("h2", "Welcome, <b>Alice"))
    page.click(build_xpath("a", "Attendance"))
    page.wait_for_selector("//td[@data-label='Matches'][.='2']")
    page.click(build_xpath("a", "Activity"))
    page.wait_for_selector(build_xpath("td", "Identify"))
    page.click(build_xpath("a", "Zoë"))
    page.wait_for_selector("//img[@alt='Photo 2']")
    page.click(build_xpath("button", "Delete"))
    page.click(build_xpath("button", "Delete for good"))
    page.wait_for_selector(build_xpath("strong", "Nobody is enrolled yet"))
    assert api.list_user_ids() == []
