"""The query parameters `since`, `until` and `timezone`."""

from datetime import datetime, time
from functools import cache, partial
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from fastapi import Query
from pydantic import AfterValidator, PlainValidator, WithJsonSchema

from service.times import EXAMPLES, parse_time, to_timestamp

_SCHEMA = WithJsonSchema({"type": "string", "examples": EXAMPLES})

_PARSE_START = PlainValidator(partial(parse_time, time_of_day=time.min))
_PARSE_END = PlainValidator(partial(parse_time, time_of_day=time.max))
_TO_TIMESTAMP = AfterValidator(to_timestamp)
_UNTIL = Query(description="Before this time, or to the end of this date.")


@cache
def _index_timezones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _parse_timezone(text: str) -> ZoneInfo:
    if name := _index_timezones().get(text.lower()):
        return ZoneInfo(name)
    raise ValueError("must be an IANA time zone, such as Europe/Berlin or UTC")


Since = Annotated[
    float | None,
    Query(description="From this date or time on. UTC, unless it has an offset."),
    _PARSE_START,
    _TO_TIMESTAMP,
    _SCHEMA,
]
Until = Annotated[float | None, _UNTIL, _PARSE_END, _TO_TIMESTAMP, _SCHEMA]
LocalSince = Annotated[
    datetime | None,
    Query(description="From this date or time on. In `timezone`, unless it has an offset."),
    _PARSE_START,
    _SCHEMA,
]
LocalUntil = Annotated[datetime | None, _UNTIL, _PARSE_END, _SCHEMA]
Timezone = Annotated[
    ZoneInfo | None,
    Query(description="The IANA time zone in which a day starts and ends. UTC by default."),
    PlainValidator(_parse_timezone),
    WithJsonSchema({"type": "string", "examples": ["Europe/Berlin"]}),
]
