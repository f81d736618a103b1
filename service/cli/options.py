"""Options that several commands share."""

import argparse
import re

from service.choices import ENGINE_NAMES


def add_engine_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--engine", choices=ENGINE_NAMES, help="default: EVENLIGHT_ENGINE, or else builtin")


def add_tenant_option(parser: argparse.ArgumentParser, *, default_description: str = "the default tenant") -> None:
    """Add `--tenant` to `parser`. Its default is None, whose meaning `default_description` gives in the help."""
    parser.add_argument("--tenant", type=parse_tenant_name, metavar="NAME", help=f"default: {default_description}")


def parse_tenant_name(text: str) -> str:
    """Validate `text` against a narrow alphabet, so that no two tenant names are confusable."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", text):
        raise argparse.ArgumentTypeError("use 1 to 64 of a-z 0-9 . _ - and start with a letter or digit")
    return text


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be an integer, 1 or more")
    return int(text)
