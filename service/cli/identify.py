"""Ask a running service who is in a photo, or a burst of frames. Only the user's id goes to standard output.

Exits with 0 if a user is named, 1 if nobody is, 2 for an error, 3 if no photo can be used, and 4 if the caller must
wait or the service is busy.
"""

import argparse
import sys
from contextlib import redirect_stdout

from service.cli.client import ExitCode, add_client_arguments, add_frames_argument, post_photos, print_frame_advice


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_client_arguments(parser)
    add_frames_argument(parser)


def run(args: argparse.Namespace) -> int:
    body, exit_code = post_photos(args, "/identify", args.photos)
    if exit_code is not ExitCode.DONE:
        return exit_code
    user_id = body["user_id"]
    if not args.json:
        print(user_id or "Nobody was recognized.", file=sys.stdout if user_id else sys.stderr)
        with redirect_stdout(sys.stderr):
            print_frame_advice(body, args.photos)
    return ExitCode.DONE if user_id else ExitCode.MISMATCH
