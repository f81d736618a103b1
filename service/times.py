"""Parse the dates and times that callers and CSV files give."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo

EXAMPLES = ["2027-01-04", "2027-01-04T08:30", "2027-01-04T08:30:00+01:00"]

_UNENCODED_PLUS = re.compile(r"(:\d\d(?:\.\d+)?) +(?=\d)")
"""A "+" that was not percent-encoded arrives as a space."""


def parse_time(text: str, *, time_of_day: time) -> datetime | None:
    """Return `text`, naive unless it has an offset, or None if it is blank. Raises `ValueError`.

    A date alone means `time_of_day` on it.
    """
    if not (text := _UNENCODED_PLUS.sub(r"\1+", text.strip().upper())):
        return None
    if re.fullmatch(r"\d{10}(\.\d+)?", text):
        return datetime.fromtimestamp(float(text), UTC)
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text), time_of_day)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    raise ValueError(f"must be a date or a time, such as {' or '.join(EXAMPLES)}")


def to_timestamp(moment: datetime | None, zone: tzinfo = UTC) -> float | None:
    """Return `moment` as a Unix time. A naive one is local to `zone`."""
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp() if moment else None
