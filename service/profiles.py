"""Validation of a user's profile: their name, metadata, suspension and expiry."""

import json
import unicodedata
from datetime import UTC, datetime, time
from typing import Any, TypedDict

from service.times import parse_time, to_timestamp
from service.user_id import is_printable

MAX_NAME_LENGTH = 200
MAX_METADATA_BYTES = 4096
MAX_METADATA_DEPTH = 16
MAX_EXPIRY = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()

type Metadata = dict[str, Any]


class ProfileChanges(TypedDict, total=False):
    """An absent field stays unchanged, and None clears it."""

    name: str | None
    metadata: Metadata | None
    suspended: bool
    expires_at: float | None


def parse_name(text: str) -> str | None:
    """Return `text` trimmed and in NFC, or None if it is blank. Raises `ValueError`."""
    name = unicodedata.normalize("NFC", text).strip()
    if len(name) > MAX_NAME_LENGTH or not is_printable(name):
        raise ValueError(f"must be printable text of at most {MAX_NAME_LENGTH} characters")
    return name or None


def parse_metadata(value: object) -> Metadata:
    """Return the JSON object that `value` is or, as text, encodes. Raises `ValueError`."""
    try:
        metadata = json.loads(value) if isinstance(value, str) else value
        is_valid = len(serialize_metadata(metadata)) <= MAX_METADATA_BYTES and _is_shallow(metadata, MAX_METADATA_DEPTH)
    except RecursionError, TypeError, ValueError:
        is_valid = False
    if is_valid and isinstance(metadata, dict):
        return metadata
    raise ValueError(f"must be a JSON object of at most {MAX_METADATA_BYTES} bytes and {MAX_METADATA_DEPTH} levels")


def parse_expiry(value: object) -> float | None:
    """Return `value` as a Unix time, or None if it is blank. A date alone means its end in UTC. Raises `ValueError`."""
    timestamp = None if value is None else to_timestamp(parse_time(str(value), time_of_day=time(23, 59, 59)))
    return None if timestamp is None else min(max(timestamp, 0.0), MAX_EXPIRY)


def serialize_metadata(metadata: object) -> bytes:
    return json.dumps(metadata, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def _is_shallow(value: object, max_depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    children = value.values() if isinstance(value, dict) else value
    return max_depth > 0 and all(_is_shallow(child, max_depth - 1) for child in children)
