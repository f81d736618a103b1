"""Request bodies: encodings and limits."""

import asyncio
import base64
import gc
import io
import json
from functools import partial

import pillow_heif
import pytest
from harness import ADMIN_KEY, encode_image, get_error, only_sqlite, wait_until
from PIL import Image

from service.api import body
from service.usecases.images import Upload

pytestmark = only_sqlite

MEGABYTE = 2**20
FORM = "multipart/form-data; boundary=b"
JSON = {"content-type": "application/json"}
FILE_PART = b'--b\r\nContent-Disposition: form-data; name="images"; filename="big.jpg"\r\n\r\n'


def post_raw(api, path, content, media_type="application/json"):
    return api.call("POST", path, {"Content-Type": media_type}, content=content)


def test_base64_in_any_spelling_scores_as_the_file_does(api, alice):
    plain = [base64.b64encode(photo).decode() for photo in alice]
    assert api.call("POST", "/enroll", json={"user_id": "alice", "images": plain[:2]}).json()["photos"] == 2
    expected = api.verify("alice", alice[3]).json()
    wrapped = base64.encodebytes(alice[3]).decode()
    for text in (
        plain[3],
        wrapped,
        wrapped.replace("\n", "\r\n"),
        f"data:image/jpeg;base64,{plain[3]}",
        base64.urlsafe_b64encode(alice[3]).decode().rstrip("="),
    ):
        assert api.call("POST", "/verify", json={"user_id": "alice", "image": text}).json() == expected
    pasted_in_a_shell = f'{{"user_id": "alice", "image": "{wrapped}"}}'
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert post_raw(api, "/verify", pasted_in_a_shell.encode(encoding)).json() == expected


@pytest.mark.parametrize("names", [("images[]", "images[]"), ("images[0]", "images[1]")])
def test_a_lists_files_may_be_named_as_axios_and_php_do(api, alice, names):
    files = list(zip(names, alice, strict=False))
    assert api.call("POST", "/enroll", data={"user_id": "alice"}, files=files).json()["photos"] == 2


def test_what_would_be_ignored_is_named(api, alice):
    photo = base64.b64encode(alice[0] * 3).decode()
    for name, response in {
        "user_id": post_raw(api, "/verify", f'{{"user_id": "alice", "image": "{photo}", "user_id": "bob"}}'),
        "photo": api.call("POST", "/verify", json={"user_id": "alice", "image": photo, "photo": photo}),
        "file": api.call("POST", "/verify", data={"user_id": "alice"}, files={"image": alice[0], "file": alice[0]}),
        "target_far": api.post_images("/enroll?target_far=0.0001", alice[:1], user_id="alice"),
        "serach": api.get("/users", serach="alice"),
        "limit": api.get("/users", limit=[1, 2]),
    }.items():
        assert get_error(response) == (422, "invalid_request")
        assert response.json()["detail"].startswith(f"{name}: ")


def test_any_format_matches_whatever_its_name_and_type_say(api, alice):
    api.enroll_all(alice=alice[:2])
    image = Image.open(io.BytesIO(alice[3])).convert("RGB")
    heic = io.BytesIO()
    pillow_heif.from_pillow(image).save(heic, quality=90)
    formats = ("AVIF", "WEBP", "PNG", "BMP", "GIF", "PPM")
    for photo in (
        heic.getvalue(),
        encode_image(image, "TIFF", compression="jpeg"),
        *(encode_image(image, image_format) for image_format in formats),
    ):
        files = {"image": ("Fotó.txt", photo, "text/plain")}
        assert api.call("POST", "/verify", data={"user_id": "alice"}, files=files).json()["match"]


def test_a_browsers_blank_fields_count_as_absent(api, alice):
    files = [("images", ("Fotó 1.jpg", alice[0])), ("images", ("", b""))]
    answer = api.call("POST", "/enroll", data={"user_id": "alice", "mode": "", "target_far": ""}, files=files).json()
    assert [image["filename"] for image in answer["images"]] == ["Fotó 1.jpg"]


@pytest.mark.parametrize("text", ["/home/me/photo.jpg", "http://localhost/photo.jpg", 7])
def test_an_image_is_never_a_path_or_url(api, alice, text):
    images = [base64.b64encode(alice[0]).decode(), text]
    response = api.call("POST", "/enroll", json={"user_id": "alice", "images": images})
    assert get_error(response) == (422, "invalid_request")
    assert response.json()["detail"].startswith("Image 2: must be an uploaded file")


def test_a_malformed_body_is_explained(api):
    for content in (b"{", b'{"a": "', b"{}\\", b"[]", b"\xff\xff\xff", b"[" * 100_000):
        assert get_error(post_raw(api, "/enroll", content)) == (400, "malformed_body")
    for content, media_type in ((FILE_PART + b"cut short", FORM), (b"text", FORM), (b"text", "multipart/form-data")):
        assert get_error(post_raw(api, "/enroll", content, media_type)) == (400, "malformed_body")
    assert get_error(post_raw(api, "/enroll", b"a=1", "application/x-www-form-urlencoded")) == (
        415,
        "unsupported_media_type",
    )
    assert get_error(post_raw(api, "/enroll", rb'{"\ud800": 1, "user_id": "\ud800"}')) == (422, "invalid_request")
    assert get_error(api.enroll(["alice", "bob"], [b"photo"])) == (422, "invalid_request")
    assert get_error(post_raw(api, "/enroll", json.dumps({"images": [""] * 201}))) == (413, "too_many_images")
    assert get_error(api.get("/enroll")) == (405, "method_not_allowed")
    assert get_error(api.get("/nowhere")) == (404, "not_found")


@pytest.mark.parametrize("path", ["/enroll", "/verify"])
@pytest.mark.parametrize("expected", [(422, "unreadable_image"), (500, "internal_error")])
def test_a_failed_upload_is_freed_without_a_garbage_collection(api, monkeypatch, alice, path, expected):
    api.enroll_all(alice=alice[:1])
    fields = {"mode": "add"} if path == "/enroll" else {}
    if expected[0] == 500:
        monkeypatch.setattr(api.http.app.state.runtime.context.engine, "detect_faces", lambda *_, **__: 1 / 0)
    gc.collect()
    gc.disable()
    try:
        assert get_error(api.post_images(path, [b"no photo"], user_id="alice", **fields)) == expected
        wait_until(
            lambda: not any(type(instance) is Upload and instance.data == b"no photo" for instance in gc.get_objects())
        )
    finally:
        gc.enable()


def send_endless_body(api, path, headers, start=b"", size=MEGABYTE, before_chunk=lambda: asyncio.sleep(0)):
    """Return the status and code of the response to an endless body, and how many chunks were read."""
    chunk_count, sent = 0, []

    async def receive():
        nonlocal chunk_count
        await before_chunk()
        chunk_count += 1
        return {"type": "http.request", "body": (start if chunk_count == 1 else b"").ljust(size), "more_body": True}

    async def send(message):
        sent.append(message)

    headers = {"authorization": f"Bearer {ADMIN_KEY}", "content-type": FORM, **headers}
    scope = {"type": "http", "method": "POST", "path": path, "raw_path": path.encode(), "query_string": b""}
    scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
    api.http.portal.call(api.http.app, scope, receive, send)
    return sent[0]["status"], json.loads(sent[1]["body"])["code"], chunk_count


def test_a_body_is_not_read_without_the_right_key(api, create_key):
    assert send_endless_body(api, "/enroll", {"authorization": ""}) == (401, "unauthorized", 0)
    assert send_endless_body(api, "/enroll", {"authorization": f"Bearer {create_key('verify')}"}) == (
        403,
        "forbidden",
        0,
    )


def test_a_body_is_not_read_past_its_limit(api):
    assert send_endless_body(api, "/enroll", {"content-length": str(129 * MEGABYTE)}) == (413, "body_too_large", 0)
    assert send_endless_body(api, "/verify", JSON, b'{"image": "') == (413, "body_too_large", 129)
    assert send_endless_body(api, "/verify", JSON, b'{"images": [' + b'"",' * 2000) == (413, "too_many_images", 1)
    assert send_endless_body(api, "/enroll", {}, FILE_PART) == (413, "image_too_large", 65)
    assert send_endless_body(api, "/enroll", {}, (FILE_PART + b"x\r\n") * 300) == (413, "too_many_images", 1)


def test_an_upload_that_stalls_or_is_too_slow_times_out(api, monkeypatch):
    monkeypatch.setattr(body, "STALL_SECONDS", 0.05)
    assert send_endless_body(api, "/enroll", {}, before_chunk=lambda: asyncio.sleep(60)) == (408, "upload_stalled", 0)
    assert send_endless_body(api, "/enroll", {}, FILE_PART, size=1)[:2] == (408, "upload_stalled")


def test_a_slow_upload_ends_when_its_key_is_revoked(api, create_key, run_cli, monkeypatch):
    monkeypatch.setattr(body, "REAUTHORIZE_SECONDS", 0)
    headers = {"authorization": f"Bearer {create_key('enroll')}"}
    revoke = partial(asyncio.to_thread, run_cli, "keys", "revoke", "enroll")
    assert send_endless_body(api, "/enroll", headers, FILE_PART, before_chunk=revoke) == (401, "unauthorized", 1)


@pytest.mark.parametrize("constant", ["NaN", "Infinity", "-Infinity"])
def test_a_json_constant_never_takes_the_place_of_an_image(api, alice, constant):
    photo = base64.b64encode(alice[0] * 3).decode()
    for content in (f'{{"images": [{constant}, "{photo}"]}}', f'{{"images": ["{photo}"], "target_far": {constant}}}'):
        response = post_raw(api, "/compare", content)
        assert get_error(response) == (400, "malformed_body")
        assert "NaN" in response.json()["detail"]


def test_base64_applied_twice_is_named(api, alice):
    api.enroll_all(alice=alice[:1])
    once = base64.b64encode(alice[1])
    for text in (once, base64.encodebytes(alice[1]), b"data:image/jpeg;base64," + once, repr(once).encode()):
        twice = base64.b64encode(text).decode()
        for response in (
            api.call("POST", "/verify", json={"user_id": "alice", "image": twice}),
            api.call("POST", "/enroll", json={"user_id": "bob", "images": [twice]}),
            api.call("POST", "/compare", json={"images": [once.decode(), twice]}),
            api.call("POST", "/detect", files={"image": ("photo.jpg", text)}),
        ):
            assert get_error(response) == (422, "unreadable_image")
            assert "base64" in response.json()["detail"]
