"""Attendance: one row for each user and local day on which they matched."""

import csv
import io
import math
import re
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from service.errors import ErrorCode, RequestError
from service.store import attendance, profiles
from service.store.attendance import Presence, Span
from service.usecases.context import Context
from service.usecases.schemas.users import AttendanceDay, AttendancePage

CURSOR_PATTERN = r"^([12][0-9]{3}-[0-9]{2}-[0-9]{2}/[^/\x00]{1,255})?$"
"""The last row's date and user id."""
CSV_HEADER = "\ufeff" + ",".join(AttendanceDay.model_fields) + "\r\n"
"""Without the byte order mark, Excel does not read UTF-8."""

_EXACT_INTEGER = re.compile(r"0|[1-9][0-9]{0,10}")
"""A spreadsheet shows a longer one in scientific notation."""
_CONVERTED_TEXT = re.compile(
    r"[\W\d]|(true|false)\s*$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d", re.IGNORECASE
)
"""What a spreadsheet may parse as a formula, number, date or boolean: =1+1, 007, 1e5, MAR1, true."""


class AttendanceFilter(NamedTuple):
    since: float | None
    until: float | None
    zone: tzinfo
    user_id: str | None


def list_days(context: Context, filters: AttendanceFilter, cursor: str, limit: int) -> AttendancePage:
    """Return up to `limit` rows after `cursor` that pass `filters`, newest date first. Raises `RequestError`."""
    user = context.find_user(filters.user_id) if filters.user_id else None
    if filters.user_id and not user:
        return AttendancePage(days=[], next=None)
    zone, (cursor_day, cursor_id) = filters.zone, _parse_cursor(cursor)
    until = math.inf if filters.until is None else filters.until
    if cursor_day:
        until = min(until, _compute_day_start(cursor_day + timedelta(1), zone))
    span, rows = Span(context.tenant, user and user.ref, filters.since or 0.0, until), list[AttendanceDay]()
    while len(rows) <= limit and (last_at := attendance.find_last_match(context.database, span)) is not None:
        day = datetime.fromtimestamp(last_at, zone).date()
        start, end = _compute_day_start(day, zone), _compute_day_start(day + timedelta(1), zone)
        day_span = span._replace(since=max(span.since, start), until=min(span.until, end))
        after = cursor_id if day == cursor_day else ""
        presences = attendance.list_presences(context.database, day_span, after=after, limit=limit + 1 - len(rows))
        rows += (_build_row(context, presence, day, zone) for presence in presences)
        span = span._replace(until=min(start, last_at))
    last = rows[limit - 1] if len(rows) > limit else None
    return AttendancePage(days=rows[:limit], next=f"{last.date}/{last.user_id}" if last else None)


def format_csv_page(context: Context, filters: AttendanceFilter, cursor: str, limit: int) -> tuple[str, str | None]:
    """Return the page that `list_days` does as CSV rows, and the next cursor."""
    page, text = list_days(context, filters, cursor, limit), io.StringIO()
    # Quoting all text keeps it whole where a spreadsheet also splits at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_STRINGS)
    for row in page.days:
        times = (moment.replace(tzinfo=None, microsecond=0) for moment in (row.first_at, row.last_at))
        writer.writerow([_escape_cell(row.user_id), _escape_cell(row.name or ""), row.date, *times, row.match_count])
    return text.getvalue(), page.next


def _parse_cursor(cursor: str) -> tuple[date | None, str]:
    day, _, user_id = cursor.partition("/")
    try:
        return date.fromisoformat(day) if cursor else None, user_id
    except ValueError:
        raise RequestError(ErrorCode.INVALID_REQUEST, "cursor: Send the `next` of the previous page.") from None


def _compute_day_start(day: date, zone: tzinfo) -> float:
    return datetime.combine(day, time.min, zone).timestamp()


def _build_row(context: Context, presence: Presence, day: date, zone: tzinfo) -> AttendanceDay:
    return AttendanceDay(
        user_id=presence.user_id,
        name=profiles.decrypt_name(context.cipher, presence, presence.sealed_name),
        date=day,
        first_at=datetime.fromtimestamp(presence.first_at, zone),
        last_at=datetime.fromtimestamp(presence.last_at, zone),
        match_count=presence.match_count,
    )


def _escape_cell(text: str) -> str | int:
    if _EXACT_INTEGER.fullmatch(text):
        return int(text)
    return f"'{text}" if _CONVERTED_TEXT.match(text) else text
