"""The state that one worker's routes share, and its background maintenance."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace
from functools import partial

from fastapi import Request

from service.api.metrics import Metrics
from service.api.scheduler import Scheduler
from service.api.state import get_state
from service.api.upload_budget import UploadBudget
from service.errors import DatabaseUnavailableError, RequestError
from service.logs import describe_exception, log_event
from service.store import maintenance
from service.usecases.context import Context
from service.usecases.identification.gallery import preload_galleries
from service.usecases.users.reindex import record_active_engine
from service.webhooks.dispatcher import Dispatcher

MAINTENANCE_INTERVAL_SECONDS = 2
EXPIRY_INTERVAL_SECONDS = 600
DATABASE_THREAD_COUNT = 4


class Runtime:
    def __init__(self, context: Context) -> None:
        capacity = context.settings.queue_size
        self.engine_scheduler = Scheduler("engine", thread_count=1, capacity=capacity, timeout_seconds=15)
        self.database_scheduler = Scheduler(
            "database", thread_count=DATABASE_THREAD_COUNT, capacity=DATABASE_THREAD_COUNT + capacity, timeout_seconds=5
        )
        self._dispatcher = Dispatcher(context.database, context.cipher)
        self.context = replace(
            context, checkpoint=self.engine_scheduler.checkpoint, notify_dispatcher=self._dispatcher.notify
        )
        self.metrics = Metrics()
        self.upload_budget = UploadBudget()

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        record_active_engine(self.context)
        self.gallery_preload = asyncio.create_task(self.engine_scheduler.run(partial(preload_galleries, self.context)))
        tasks = [self.gallery_preload, *map(asyncio.create_task, (self._run_maintenance(), self._dispatcher.run()))]
        yield
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self.engine_scheduler.close()
        self.database_scheduler.close()
        with closing(self.context.database) as database, suppress(DatabaseUnavailableError):
            database.run_maintenance(final=True)

    async def _run_maintenance(self) -> None:
        database = self.context.database
        delete_expired = partial(maintenance.delete_expired, database, audit_days=self.context.settings.audit_days)
        next_expiry_at = 0.0
        while True:
            try:
                if time.monotonic() >= next_expiry_at:
                    next_expiry_at = time.monotonic() + EXPIRY_INTERVAL_SECONDS
                    while await self.database_scheduler.run(delete_expired):
                        pass
                await self.database_scheduler.run(database.run_maintenance)
            except (DatabaseUnavailableError, RequestError) as error:
                log_event(logging.WARNING, "upkeep_postponed", cause=str(error))
            except Exception as error:
                log_event(logging.ERROR, "upkeep_failed", **describe_exception(error))
            await asyncio.sleep(MAINTENANCE_INTERVAL_SECONDS)


def get_runtime(request: Request) -> Runtime:
    """Return the worker's runtime. It is not a `Depends`, which FastAPI would resolve for every request."""
    runtime: Runtime = request.app.state.runtime
    return runtime


async def run_on_engine[**Parameters, Result](
    request: Request, function: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs
) -> Result:
    """Run a `function` that processes images or templates. It is aborted if the client of `request` disconnects."""
    job = partial(function, *args, **kwargs)
    return await get_runtime(request).engine_scheduler.run(job, get_state(request).is_abandoned)


async def run_on_database[**Parameters, Result](
    request: Request, function: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs
) -> Result:
    """Run a `function` that needs only the database, and so need not wait behind images."""
    return await get_runtime(request).database_scheduler.run(partial(function, *args, **kwargs))
