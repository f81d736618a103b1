"""Routes that report attendance."""

from collections.abc import AsyncIterator
from datetime import UTC
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import StreamingResponse

from service.api.requests import UserId
from service.api.routes.users import Limit, ReadContext
from service.api.runtime import run_on_database
from service.api.times import LocalSince, LocalUntil, Timezone
from service.times import to_timestamp
from service.usecases.schemas.users import AttendancePage
from service.usecases.users import attendance
from service.usecases.users.attendance import AttendanceFilter

router = APIRouter(tags=["Users"])

CSV_PAGE_SIZE = 10_000


async def _build_filter(
    since: LocalSince = None, until: LocalUntil = None, timezone: Timezone = None, user_id: UserId | None = None
) -> AttendanceFilter:
    zone = timezone or UTC
    return AttendanceFilter(to_timestamp(since, zone), to_timestamp(until, zone), zone, user_id)


Filters = Annotated[AttendanceFilter, Depends(_build_filter)]
Cursor = Annotated[str, Query(pattern=attendance.CURSOR_PATTERN)]


@router.get("/attendance")
async def list_attendance(
    request: Request, context: ReadContext, filters: Filters, cursor: Cursor = "", limit: Limit = 100
) -> AttendancePage:
    """List each user's first and last match on each local day, for as long as the audit trail is kept."""
    return await run_on_database(request, attendance.list_days, context, filters, cursor, limit)


@router.get(
    "/attendance.csv",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
async def export_attendance(request: Request, context: ReadContext, filters: Filters) -> StreamingResponse:
    """Export all pages of /attendance for a spreadsheet, with local times."""

    async def read_page(cursor: str) -> tuple[str, str | None]:
        return await run_on_database(request, attendance.format_csv_page, context, filters, cursor, CSV_PAGE_SIZE)

    async def stream_pages(text: str, cursor: str | None) -> AsyncIterator[str]:
        yield attendance.CSV_HEADER + text
        while cursor:
            text, cursor = await read_page(cursor)
            yield text

    headers = {"Content-Disposition": 'attachment; filename="attendance.csv"'}
    return StreamingResponse(stream_pages(*await read_page("")), media_type="text/csv", headers=headers)
