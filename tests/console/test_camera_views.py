"""Head turns, and the camera behind a TLS proxy, over each database and with each engine."""

import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from browser_helpers import (
    INSECURE_HOST,
    MARKUP,
    SMALL_VIEWPORT,
    choose_files,
    encode_video,
    enter_key,
    expect_verdict,
    get_button,
)
from fake_camera import FakeCamera
from harness import ADMIN_KEY, wait_until
from playwright.sync_api import expect

DEPLOYMENT_DOC = Path(__file__).parents[2] / "docs" / "deployment.md"
NGINX_BUFFERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@pytest.fixture
def start_nginx(tmp_path, skip_or_fail):
    """A function that proxies a server with the documented nginx configuration, and returns the proxy's URL."""
    if not (nginx := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")):
        skip_or_fail("needs nginx")
    certificate = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={INSECURE_HOST} -keyout site.key -out site.pem"
    subprocess.run(["openssl", *certificate.split()], cwd=tmp_path, check=True, capture_output=True)
    processes = []

    def start_proxy(server):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        site = re.search(r"```nginx\n(.+?)```", DEPLOYMENT_DOC.read_text(), re.DOTALL)[1]
        site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace("http://127.0.0.1:8000", server.url)
        site = site.replace("/etc/ssl/faces.example.org", str(tmp_path / "site"))
        buffers = "".join(f"{name}_temp_path {name};" for name in NGINX_BUFFERS)
        (tmp_path / "nginx.conf").write_text(
            f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {buffers} {site} }}"
        )
        processes.append(subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]))
        wait_until(lambda: (tmp_path / "nginx.pid").exists() or processes[-1].poll())
        return f"https://{INSECURE_HOST}:{port}"

    yield start_proxy
    for process in processes:
        process.terminate()
        process.wait()


@pytest.mark.parametrize(("database", "engine"), [("postgres", "builtin"), ("sqlite", "full")], indirect=["database"])
def test_camera_enrolls_verifies_and_identifies_behind_tls_proxy(
    page, database, engine, start_server, start_nginx, camera_video_path, frames, request
):
    models = {"model_dir": request.getfixturevalue("full_model_directory")} if engine == "full" else {}
    server = start_server(api_key=ADMIN_KEY, engine=engine, **models)
    camera_video_path.write_bytes(encode_video(frames["alice"][:3]))
    page.clock.install()
    enter_key(page, start_nginx(server), ADMIN_KEY)
    expect(page.get_by_role("contentinfo")).to_contain_text(f"{engine} engine")
    page.get_by_label("User id").fill(MARKUP)
    get_button(page, "Use the camera").click()
    get_button(page, "Take 5 photos").click()
    expect(page.get_by_role("button", name=re.compile("^Enroll"))).to_be_disabled()
    for shot in range(5):
        page.clock.fast_forward(1400)
        expect(page.locator("form .tiles li").nth(shot)).to_be_visible()
    track = page.locator("video").evaluate_handle("video => video.srcObject.getTracks()[0]")
    get_button(page, "Enroll with 5 photos").click()
    expect_verdict(page, f"Enrolled {MARKUP}")

    page.get_by_role("link", name="Try a verification").click()
    expect(get_button(page, "Verify")).to_be_visible()
    expect(page.get_by_label("User id")).to_have_value(MARKUP)
    assert track.evaluate("track => track.readyState") == "ended"
    for person, verdict in (("bob", "No match"), ("alice", "Match")):
        camera_video_path.write_bytes(encode_video([frames[person][3]]))
        get_button(page, "Use the camera").click()
        get_button(page, "Verify").click()
        expect_verdict(page, verdict)
        expect(page.get_by_text("5 of 5 frames used")).to_be_visible()
        get_button(page, "Stop the camera").click()

    page.set_viewport_size(SMALL_VIEWPORT)
    page.evaluate("location.hash = 'kiosk?liveness=off'")  # The passive check needs colour frames.
    expect_verdict(page, f"Welcome, {MARKUP}")
    page.get_by_role("link", name="Activity").click()
    expect(page.locator("tbody [data-label=Action]")).to_contain_text(["Identify", "Verify", "Verify", "Enroll"])
    page.get_by_role("link", name=MARKUP).first.click()
    expect(page.locator(".crops li")).to_have_count(server.api.get_user(MARKUP)["photos"])


def test_insecure_context_accepts_files_and_explains_camera_error(page, live_server, api, frames):
    enter_key(page, live_server.url.replace("127.0.0.1", INSECURE_HOST), api.key)
    get_button(page, "Use the camera").click()
    expect(page.get_by_role("alert")).to_contain_text("only over HTTPS")
    page.get_by_label("User id").fill("alice")
    choose_files(page, photo=frames["alice"][0])
    get_button(page, "Enroll with 1 photo").click()
    expect_verdict(page, "Enrolled alice")


def test_head_turns_enroll_and_identify_with_keys_that_require_them(page, sign_in, api, head_poses, create_key):
    FakeCamera(page, head_poses)
    page.set_viewport_size(SMALL_VIEWPORT)
    sign_in("#enroll", create_key("enroll", "--scope", "identify", "--require-challenge"))
    page.get_by_label("User id").fill("sam")
    page.get_by_label("Name").fill("Sam")
    get_button(page, "Enroll with head turns").click()
    expect_verdict(page, "Enrolled sam")
    page.evaluate("location.hash = 'kiosk?check=burst'")
    expect_verdict(page, "Welcome, Sam")


def test_verify_head_turns_can_be_cancelled_and_never_start_for_waiting_user(page, sign_in, api, head_poses, frames):
    api.enroll_all(sam=[head_poses[0]])
    camera = FakeCamera(page)
    page.set_viewport_size(SMALL_VIEWPORT)
    sign_in("#verify?user=sam&check=challenge")
    get_button(page, "Use the camera").click()
    get_button(page, "Verify").click()
    expect(page.locator(".advice")).to_contain_text("Move your face")
    get_button(page, "Cancel").click()
    expect(page.get_by_text("No attempt yet")).to_be_visible()
    camera.show_poses(head_poses)
    get_button(page, "Verify").click()
    expect_verdict(page, "Match")
    expect(page.locator(".plot")).to_be_visible()

    for _ in range(5):
        api.verify("sam", frames["bob"][0]).raise_for_status()
    sent_frame_count = page.evaluate("fakeCamera.sentFrameCount")
    get_button(page, "Verify").click()
    expect(page.get_by_role("timer")).to_contain_text("Try again in")
    assert page.evaluate("fakeCamera.sentFrameCount") == sent_frame_count


def test_enrollment_link_is_shown_until_its_session_finishes(page, sign_in, live_server):
    page.clock.install()
    sign_in("#enroll")
    page.get_by_label("User id").fill("sam")
    page.get_by_label("By link").check()
    get_button(page, "Create the link").click()
    link = page.get_by_role("textbox", name="Link")
    expect(link).to_have_value(re.compile(f"^{live_server.url}/capture#session=.+&token=."))
    page.route("**/sessions/*", lambda route: route.fulfill(json=route.fetch().json() | {"status": "expired"}))
    page.clock.fast_forward(2000)
    expect(page.get_by_role("alert")).to_contain_text("The time ran out")
    expect(link).to_have_count(0)
    expect(get_button(page, "Create the link")).to_be_enabled()
