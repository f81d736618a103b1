"""The application factory."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from service import __version__
from service.api.middleware import RequestMiddleware
from service.api.openapi import build_error_responses
from service.api.problems import handle_error
from service.api.routes import attendance, faces, operations, rate_limits, sessions, users
from service.api.runtime import Runtime
from service.console import mount_console
from service.usecases.context import Context

DESCRIPTION = """Face verification with a per-user threshold for a target false accept rate (FAR).

Send the key as `Authorization: Bearer KEY`. If it lacks a route's scope, the 403 names those that would do.
A different person is a 200 with `match: false`. Errors are `application/problem+json` with a stable `code`."""


def create_app(context: Context) -> FastAPI:
    """Return the ASGI application, which takes ownership of `context` and closes its database at shutdown."""
    runtime = Runtime(context)
    app = FastAPI(
        title="Evenlight",
        version=__version__,
        description=DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=build_error_responses(),
        generate_unique_id_function=lambda route: route.name,
        lifespan=runtime.lifespan,
        # Traces would carry paths, and so user ids, off the machine.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        # Other exceptions reach `RequestMiddleware`, which handles them in the same way.
        exception_handlers={HTTPException: handle_error, RequestValidationError: handle_error},
    )
    for router in (
        faces.router,
        sessions.router,
        users.router,
        attendance.router,
        rate_limits.router,
        operations.router,
    ):
        app.include_router(router)
    mount_console(app)
    app.state.runtime = runtime
    app.add_middleware(RequestMiddleware, metrics=runtime.metrics)
    return app
