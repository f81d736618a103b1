"""One worker: an engine, the application and a uvicorn server."""

import gc
import sys

import uvicorn
from fastapi import FastAPI

from service.api.app import create_app
from service.server.connection import KEEP_ALIVE_SECONDS, Connection, raise_connection_limit
from service.settings import Settings
from service.usecases.context import open_context

GRACEFUL_TIMEOUT_SECONDS = 25
"""How long a shutdown waits for requests in progress."""


def load_app(settings: Settings) -> FastAPI:
    app = create_app(open_context(settings))
    gc.freeze()  # These objects live as long as the worker, so exclude them from garbage collection.
    return app


def create_server(app: FastAPI) -> uvicorn.Server:
    Connection.limit = raise_connection_limit()
    config = uvicorn.Config(
        app,
        http=Connection,
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=GRACEFUL_TIMEOUT_SECONDS,
        timeout_notify=-sys.maxsize,  # Every second, even after the clock has been set back.
    )
    return uvicorn.Server(config)
