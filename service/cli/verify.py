"""Ask a running service whether a photo, or a burst of frames, shows a user.

Exits with 0 for a match, 1 for a mismatch, 2 for an error, 3 if no photo can be used, and 4 if the user must wait or
the service is busy.
"""

import argparse

from service.cli.client import (
    ExitCode,
    add_client_arguments,
    add_frames_argument,
    parse_user_id_argument,
    post_photos,
    print_frame_advice,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_client_arguments(parser)
    parser.add_argument("user_id", type=parse_user_id_argument)
    add_frames_argument(parser)


def run(args: argparse.Namespace) -> int:
    body, exit_code = post_photos(args, "/verify", args.photos, user_id=args.user_id)
    if exit_code is not ExitCode.DONE:
        return exit_code
    if not args.json:
        score_text = f"score {body['score']:.2f}, threshold {body['threshold']:.2f}, " if "score" in body else ""
        decision = "Match" if body["match"] else "No match"
        print(f"{decision} for {body['user_id']}: {score_text}target FAR {body['target_far']:g}.")
        print_frame_advice(body, args.photos)
    return ExitCode.DONE if body["match"] else ExitCode.MISMATCH
