"""The example web app, end to end from another origin than the service's."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from browser_helpers import MARKUP, build_xpath
from fake_camera import FakeCamera

CHECKOUT = Path(__file__).parents[2]
EXAMPLE_DIRECTORY = CHECKOUT / "examples" / "login"


@pytest.fixture
def node(skip_or_fail):
    return shutil.which("node") or skip_or_fail("needs node on the PATH")


@pytest.fixture
def app_url(node, live_server, create_key):
    settings = {
        "EVENLIGHT_URL": live_server.url,
        "EVENLIGHT_KEY": create_key("enroll", "--scope", "verify"),
        "PORT": "0",
    }
    with subprocess.Popen(
        [node, "server.js"], cwd=EXAMPLE_DIRECTORY, env=os.environ | settings, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def test_guide_creates_and_reads_a_session_in_ten_lines(node, live_server, create_key):
    lines = re.search(r"```js\n(.+?)\n```", (CHECKOUT / "docs" / "login.md").read_text(), re.DOTALL)[1]
    assert len(lines.splitlines()) == 10
    script = f"""const [EVENLIGHT_URL, KEY] = {json.dumps([live_server.url, create_key("verify")])};
        {lines}
        console.log(JSON.stringify([page, session.token, result.status, isConfirmed]));"""
    output = subprocess.check_output([node, "--input-type=module"], input=script, text=True)
    page, token, status, is_confirmed = json.loads(output)
    assert f'token="{token}"' in page
    assert (status, is_confirmed) == ("running", False)


@pytest.mark.parametrize("page_fixture", ["page", "firefox_page"], ids=["chromium", "firefox"])
def test_sign_up_and_step_up(request, page_fixture, app_url, api, head_poses, live_server):
    def get_title(path):
        page.goto(app_url + path)
        return page.evaluate("document.querySelector('h1').textContent")

    page = request.getfixturevalue(page_fixture)
    FakeCamera(page, head_poses)
    page.goto(app_url)
    page.fill("//input", MARKUP)
    page.click(build_xpath("button", "Sign up with your face"))
    page.wait_for_selector(build_xpath("button", "Show my payslip"))
    [user_id] = api.list_user_ids()
    assert get_title("/payslip") == f"Hello, {MARKUP}"

    # Returning without finishing the session grants nothing.
    page.click(build_xpath("button", "Show my payslip"))
    page.click(build_xpath("a", "Use the hosted page instead"))
    page.wait_for_selector(build_xpath("button", "Start"))
    assert page.evaluate("location.href") == f"{live_server.url}/capture"
    token = page.evaluate("history.state.token")
    assert get_title("/finish") == "Not confirmed"
    assert get_title("/payslip") == f"Hello, {MARKUP}"

    page.click(build_xpath("button", "Show my payslip"))
    page.wait_for_selector(build_xpath("h1", "Your payslip"))
    assert api.get_outcomes(user_id) == ["done", "match"]
    assert token not in live_server.log
