"""Deliver the outbox at least once. Every worker runs a dispatcher, and leases keep them from sending duplicates."""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import NamedTuple

from service.errors import DatabaseUnavailableError, SetupError
from service.logs import describe_exception, log_event
from service.store import outbox
from service.store.cipher import RecordCipher
from service.store.database import Database
from service.store.outbox import Message, Queue
from service.store.webhooks import EventType

POLL_SECONDS = 1
SEND_TIMEOUT_SECONDS = 10
LEASE_SECONDS = 15
MAX_SENDERS_PER_QUEUE = 4


class RetryPolicy(NamedTuple):
    lifetime_seconds: float
    first_delay_seconds: float
    max_delay_seconds: float

    def compute_delay(self, attempt_count: int) -> float:
        """Return the exponential backoff after `attempt_count` failures, with jitter."""
        delay = min(self.first_delay_seconds * 2.0 ** min(attempt_count - 1, 32), self.max_delay_seconds)
        return delay * random.uniform(0.8, 1)


DEFAULT_POLICY = RetryPolicy(lifetime_seconds=3 * 86_400, first_delay_seconds=2, max_delay_seconds=3600)
MATCH_POLICY = RetryPolicy(lifetime_seconds=5, first_delay_seconds=0.25, max_delay_seconds=1)
"""A late match would open a door for whoever stands there then."""


class Dispatcher:
    """It has threads of its own for the database, so that it never occupies one that requests need."""

    def __init__(self, database: Database, cipher: RecordCipher) -> None:
        self._database, self._cipher = database, cipher
        self._executor = ThreadPoolExecutor(2, "outbox")
        self._loop: asyncio.AbstractEventLoop | None = None
        self._wakeup = asyncio.Event()
        self._sender_counts = Counter[Queue]()

    def notify(self) -> None:
        """Poll the outbox now. Thread-safe."""
        if loop := self._loop:
            loop.call_soon_threadsafe(self._wakeup.set)

    async def run(self) -> None:
        """Deliver messages until cancelled. One that is in flight then is sent again after its lease."""
        self._loop = asyncio.get_running_loop()
        try:
            with self._executor:
                async with asyncio.TaskGroup() as senders:
                    while True:
                        await self._poll_outbox(senders)
        finally:
            self._loop = None

    async def _poll_outbox(self, senders: asyncio.TaskGroup) -> None:
        self._wakeup.clear()
        try:
            for queue in await self._run_in_thread(partial(outbox.list_due_queues, self._database)):
                self._start_sender(senders, queue)
        except Exception as error:
            _log_exception(error)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._wakeup.wait(), POLL_SECONDS)

    def _start_sender(self, senders: asyncio.TaskGroup, queue: Queue) -> None:
        if self._sender_counts[queue] < MAX_SENDERS_PER_QUEUE:
            senders.create_task(self._drain_queue(senders, queue))
            self._sender_counts[queue] += 1

    async def _drain_queue(self, senders: asyncio.TaskGroup, queue: Queue) -> None:
        try:
            await self._run_in_thread(_load_sender)
            claim = partial(outbox.claim_message, self._database, queue, LEASE_SECONDS)
            while message := await self._run_in_thread(claim):
                self._start_sender(senders, queue)
                retry_at = await self._deliver_message(message)
                await self._run_in_thread(partial(outbox.finish_attempt, self._database, message, retry_at=retry_at))
                if retry_at is not None and (delay := retry_at - time.time()) < POLL_SECONDS:
                    asyncio.get_running_loop().call_later(delay + 0.01, self._wakeup.set)
        except Exception as error:
            _log_exception(error)
        finally:
            self._sender_counts[queue] -= 1

    async def _deliver_message(self, message: Message) -> float | None:
        """Send `message` unless it has expired. Return when to retry, or None if it is delivered or dropped."""
        from service.webhooks.sender import build_payload, send_message

        policy = MATCH_POLICY if message.event_type == EventType.ATTEMPT_MATCHED else DEFAULT_POLICY
        expires_at = message.created_at + policy.lifetime_seconds
        cause: str | None = "expired"
        try:
            decrypt = lambda: (message.webhook.decrypt_endpoint(self._cipher), message.decrypt_data(self._cipher))  # noqa: E731
            endpoint, data = await self._run_in_thread(decrypt)
            if (timeout_seconds := min(expires_at - time.time(), SEND_TIMEOUT_SECONDS)) > 0:
                payload = build_payload(message.event_type, message.created_at, data)
                cause = await send_message(endpoint, message.message_id, payload, timeout_seconds)
        except SetupError as error:
            cause = type(error).__name__
        retry_at = time.time() + policy.compute_delay(message.attempt_count)
        log = partial(
            log_event,
            webhook_id=message.webhook.id,
            message_id=message.message_id,
            type=message.event_type,
            attempt=message.attempt_count,
        )
        if cause is None:
            log(logging.INFO, "webhook_delivered")
        elif retry_at < expires_at:
            log(logging.WARNING, "webhook_failed", cause=cause)
            return retry_at
        else:
            log(logging.ERROR, "webhook_dropped", cause=cause)
        return None

    async def _run_in_thread[Result](self, function: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._executor.submit(function))


def _load_sender() -> None:
    """Load the HTTP client and the CA certificates on first use, and off the event loop."""
    import_module("service.webhooks.sender").load_ssl_context()


def _log_exception(error: Exception) -> None:
    if not isinstance(error, DatabaseUnavailableError):  # Maintenance logs an outage.
        log_event(logging.ERROR, "outbox_failed", **describe_exception(error))
