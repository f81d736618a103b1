"""Call a running service, for `evenlight enroll`, `verify` and `identify`."""

import argparse
import json
import os
import re
import sys
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any

import httpx2

from service.cli import EXIT_FAILURE
from service.errors import SetupError
from service.user_id import parse_user_id

DEFAULT_URL = "http://127.0.0.1:8000"
TIMEOUT = httpx2.Timeout(300, connect=10)
"""Seconds. Enrolling 200 large photos on a busy service takes minutes."""
MAX_UPLOAD_BYTES = 80 * 2**20
"""Between the service's limits on a photo and on a body, so the service rejects a huge file by name."""

ResponseBody = dict[str, Any]


class ExitCode(IntEnum):
    DONE = 0
    MISMATCH = 1
    ERROR = EXIT_FAILURE
    UNUSABLE_PHOTO = 3
    TRY_LATER = 4


_USAGE_ERROR_CODES = ("invalid_request", "too_many_images")
_EXIT_CODE_BY_STATUS = {
    413: ExitCode.UNUSABLE_PHOTO,
    422: ExitCode.UNUSABLE_PHOTO,
    429: ExitCode.TRY_LATER,
    503: ExitCode.TRY_LATER,
}


def add_client_arguments(parser: argparse.ArgumentParser) -> None:
    url, key = os.environ.get("EVENLIGHT_URL") or DEFAULT_URL, os.environ.get("EVENLIGHT_API_KEY", "")
    parser.add_argument("--url", default=url, help=f"default: EVENLIGHT_URL, or else {DEFAULT_URL}")
    parser.add_argument("--key", default=key, help="default: EVENLIGHT_API_KEY, which other users cannot see in ps")
    parser.add_argument("--json", action="store_true", help="print the response body unchanged")


def add_frames_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="+", type=Path, metavar="photo", help="up to 8 frames of one attempt")


def post_photos(
    args: argparse.Namespace, route: str, photos: Sequence[Path], **fields: Any
) -> tuple[ResponseBody, ExitCode]:
    """POST `photos` and `fields` to `route`, and return the body and exit code. Print an error, or the JSON."""
    response = _send_request(args, route, photos, fields)
    match body := _parse_json(response):
        case {"user_id": _, "target_far": _} if response.is_success:
            exit_code = ExitCode.DONE
        case {"code": code, "detail": str(detail)} if code != "not_found":
            hint = " Use --mode add or --mode replace." if code == "user_exists" else ""
            print(f"evenlight: {detail}{hint}", file=sys.stderr)
            exit_code = (
                ExitCode.ERROR
                if code in _USAGE_ERROR_CODES
                else _EXIT_CODE_BY_STATUS.get(response.status_code, ExitCode.ERROR)
            )
        case _:
            raise SetupError(
                f"{args.url} answered {response.status_code}, with no decision. Check --url and any proxy."
            )
    if args.json:
        print(json.dumps(body))
    return body, exit_code


def parse_user_id_argument(text: str) -> str:
    try:
        return parse_user_id(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def print_frame_advice(body: ResponseBody, photos: Sequence[Path]) -> None:
    """Print the unused frames in `body` by their names in `photos`, then the advice for the reported face."""
    for frame in body.get("images", ()):
        if not frame["used"]:
            print(f"{sanitize_filename(photos[frame['index']])}: not used.", frame["detail"])
    for advice in body["face"]["advice"]:
        print(advice["detail"])


def sanitize_filename(path: Path | str) -> str:
    """Return `path` with unprintable characters replaced, for a terminal or a header."""
    return "".join(character if character.isprintable() else "?" for character in str(path))


def _send_request(
    args: argparse.Namespace, route: str, photos: Sequence[Path], fields: ResponseBody
) -> httpx2.Response:
    if not re.fullmatch(r"[!-~]+", key := args.key.strip()):
        raise SetupError("Give the API key that `evenlight serve` printed, in EVENLIGHT_API_KEY or with --key.")
    base = args.url if "://" in args.url else f"http://{args.url}"
    try:
        return httpx2.post(
            f"{base.rstrip('/')}{route}",
            headers={"Authorization": f"Bearer {key}"},
            data={name: value for name, value in fields.items() if value is not None},
            files=[("images", (sanitize_filename(photo.name), _read_upload(photo))) for photo in photos],
            timeout=TIMEOUT,
            trust_env=False,  # An environment proxy must not receive API keys and photos.
        )
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise SetupError(f"No answer from {base}: {error}. Start `evenlight serve`, or give its --url.") from None


def _read_upload(photo: Path) -> bytes:
    try:
        with photo.open("rb") as file:
            return file.read(MAX_UPLOAD_BYTES)
    except OSError as error:
        raise SetupError(f"Cannot read {sanitize_filename(photo)}: {error.strerror}.") from None


def _parse_json(response: httpx2.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return None
