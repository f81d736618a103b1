"""Enroll a user in a running service, and print each photo's verdict.

Exits with 0 if the user was enrolled, 2 for an error, 3 if no photo could be used, and 4 if the user must wait or the
service is busy.
"""

import argparse
import os
from pathlib import Path

from service.cli.client import (
    ExitCode,
    ResponseBody,
    add_client_arguments,
    parse_user_id_argument,
    post_photos,
    sanitize_filename,
)
from service.errors import SetupError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_client_arguments(parser)
    parser.add_argument("user_id", type=parse_user_id_argument)
    parser.add_argument("photos", nargs="+", type=Path, metavar="photo", help="a file, or a directory of this user's")
    parser.add_argument("--mode", choices=("create", "add", "replace"), default="create", help="default: %(default)s")
    parser.add_argument("--target-far", type=float, metavar="RATE", help="the user's own rate, such as 0.0001")
    parser.add_argument("--unique", action="store_true", default=None, help="refuse a face that another user has")
    parser.add_argument(
        "--force", action="store_true", default=None, help="with an admin key, store a face that does not match"
    )


def run(args: argparse.Namespace) -> int:
    if "." in args.user_id and os.path.isfile(args.user_id):  # noqa: PTH113 (Path.is_file raises on a long id)
        raise SetupError(f"{args.user_id} is a file. Put the user id first, as in `evenlight enroll alice photo.jpg`.")
    photos = [photo for path in args.photos for photo in (_list_directory(path) if path.is_dir() else [path])]
    options = {"mode": args.mode, "target_far": args.target_far, "unique": args.unique, "force": args.force}
    body, exit_code = post_photos(args, "/enroll", photos, user_id=args.user_id, **options)
    if not args.json:
        for verdict in body.get("images", ()):
            _print_verdict(photos[verdict["index"]], verdict)
        if exit_code is ExitCode.DONE:
            _print_enrollment(body)
    return exit_code


def _list_directory(directory: Path) -> list[Path]:
    from service.datasets.photos import list_files  # Deferred: it imports OpenCV.

    if not (files := list_files(directory)):
        raise SetupError(f"{sanitize_filename(directory)} contains no photos.")
    return files


def _print_verdict(photo: Path, verdict: ResponseBody) -> None:
    details = [advice["detail"] for advice in verdict["face"]["advice"]] if verdict["used"] else [verdict["detail"]]
    if verdict.get("code") == "near_miss":
        details.append("If so, add that photo alone with --mode add --force.")
    print(f"{sanitize_filename(photo)}: {'used' if verdict['used'] else 'not used'}.", *details)


def _print_enrollment(body: ResponseBody) -> None:
    photos = f"{body['photos']} photo{'s' * (body['photos'] != 1)}"
    rates = f"threshold {body['threshold']:.2f}, target FAR {body['target_far']:g}"
    print(f"Enrolled {body['user_id']}: {photos}, {rates}.")
    for advice in body["advice"]:
        print(advice["detail"])
