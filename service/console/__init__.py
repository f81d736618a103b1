"""The console, the API docs, the hosted capture page and the SDK: static files that call only the public API."""

import mimetypes
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Browsers revalidate on each load, so that an upgrade never mixes old modules with new ones.
    "Cache-Control": "no-cache",
}
_PAGES = {"/": "index.html", "/docs": "docs.html", "/capture": "capture.html"}


class _ConsoleFiles(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


class _SdkFiles(_ConsoleFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers["Access-Control-Allow-Origin"] = "*"  # Browsers fetch modules in CORS mode.
        return response


def mount_console(app: FastAPI) -> None:
    """Add unauthenticated routes to `app`: the pages /, /docs and /capture, assets under /console, and /sdk."""
    # Windows may have registered .js as plain text, which browsers refuse to run as a module.
    mimetypes.add_type("text/javascript", ".js")
    files = _ConsoleFiles(packages=[(__name__, "static"), ("fastapi_swagger", "resources")])

    async def serve_page(request: Request) -> Response:
        return await files.get_response(_PAGES[request.scope["route"].path], request.scope)

    for path in _PAGES:
        app.add_api_route(path, serve_page, methods=["GET", "HEAD"], include_in_schema=False)
    app.mount("/console", files)
    app.mount("/sdk", _SdkFiles(packages=[(__name__, "sdk")]))
