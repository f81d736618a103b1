"""Logs: one JSON object a line, on standard error. No line holds a user id, an image or a key."""

import logging
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime

import orjson

_logger = logging.getLogger("evenlight")


def log_event(level: int, event: str, **fields: object) -> None:
    """Write `event` and `fields` at `level`. It bypasses `logging.LogRecord`, which costs more than a query."""
    if _logger.isEnabledFor(level):
        entry = {"time": datetime.now(UTC), "level": logging.getLevelName(level).lower(), "event": event, **fields}
        with suppress(OSError):  # A full disk must not fail the request as well.
            sys.stderr.write(orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE).decode())


def describe_exception(error: BaseException) -> dict[str, object]:
    """Return the type and stack of `error`. Its message is omitted, since it may quote user data."""
    stack = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(error.__traceback__)]
    return {"error": type(error).__qualname__, "stack": stack}


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        log_event(
            record.levelno, record.getMessage(), source=record.name, **(describe_exception(error) if error else {})
        )


def configure_logs(level: str) -> None:
    """Set the service's log `level`. Libraries log only warnings and up, since their debug lines quote user data."""
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryHandler()], force=True)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())
