"""Run blocking jobs off the event loop: admission control, batching, time slicing and cancellation.

Batching follows cohort scheduling (Larus and Parkes 2002): jobs that are already waiting share each stage, with warm
caches. A job never waits for a batch to fill.

Use cases are plain functions. A long one calls `checkpoint` between its steps. If its time slice is over and others are
waiting, its thread blocks at the back of the queue and a new thread serves the queue, so no more than `thread_count`
threads ever run. A short job never switches threads.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from threading import Condition, Event, Thread
from typing import Any

from service.errors import ErrorCode, OverloadedError, RequestError
from service.store.database import COMMIT_DEADLINE

TIME_SLICE_SECONDS = 0.02
MAX_BATCH_SIZE = 4
"""Larger batches are no faster, and each member holds a decoded image."""
COMMIT_MARGIN_SECONDS = 1

type BatchFunction[Item, Result] = Callable[[list[Item]], Sequence[Result | Exception]]


@dataclass(eq=False)
class _Job:
    function: BatchFunction[Any, Any]
    item: Any
    is_batchable: bool
    is_abandoned: Callable[[], bool]
    deadline: float
    """The monotonic time at which the caller gets a 503. Each new time slice extends it."""
    future: asyncio.Future[Any] = field(default_factory=asyncio.Future)
    timer: asyncio.TimerHandle | None = None


class _JobAborted(BaseException):
    """Unwinds a job from `checkpoint`. Like `asyncio.CancelledError`, it passes through `except Exception`."""


_CURRENT_SLICE = ContextVar[tuple[list[_Job], float]]("current_slice", default=([], math.inf))
"""This thread's batch, and the monotonic time at which its time slice ends."""


class Scheduler:
    """A FIFO queue of at most `capacity` jobs, served by `thread_count` threads.

    A time slice starts within `timeout_seconds` or never, and its caller waits as long again. It cannot commit after
    that, so a caller who gets a 503 leaves no job behind that could still write.
    """

    def __init__(self, name: str, *, thread_count: int, capacity: int, timeout_seconds: float) -> None:
        self.free_slots = capacity
        self._name, self._timeout_seconds = name, timeout_seconds
        self._queue = deque[_Job | Event]()  # An event resumes a preempted thread.
        self._condition = Condition()
        self._is_closed = False
        self._serving_count = thread_count
        self._slice_started_at = math.inf
        for _ in range(thread_count):
            self._start_thread()

    def is_hung(self) -> bool:
        """Return True if the current time slice has run longer than `2 * timeout_seconds`."""
        return time.monotonic() - self._slice_started_at > 2 * self._timeout_seconds

    def check_capacity(self) -> None:
        """Raise `OverloadedError` if the queue is full."""
        if not self.free_slots:
            raise OverloadedError

    async def run[Result](
        self, function: Callable[[], Result], is_abandoned: Callable[[], bool] = lambda: False
    ) -> Result:
        """Return `function()`, or raise its exception. No time slice starts once `is_abandoned()` is true."""
        return await self.run_batched(lambda _: [function()], None, is_abandoned, is_batchable=False)

    async def run_batched[Item, Result](
        self,
        function: BatchFunction[Item, Result],
        item: Item,
        is_abandoned: Callable[[], bool] = lambda: False,
        *,
        is_batchable: bool = True,
    ) -> Result:
        """Like `run`, but call `function` on a list of `item` and other batchable items that are waiting for it."""
        self.check_capacity()
        self.free_slots -= 1
        job = _Job(function, item, is_batchable, is_abandoned, time.monotonic() + 2 * self._timeout_seconds)
        try:
            self._enqueue(job)
            _watch_deadline(job)
            result: Result = await job.future
            return result
        finally:
            self.free_slots += 1
            if job.timer:
                job.timer.cancel()

    def checkpoint(self) -> None:
        """If the calling job's time slice is over, run the waiting jobs first. Abort it if its caller is gone."""
        batch, slice_ends_at = _CURRENT_SLICE.get()
        if (now := time.monotonic()) < slice_ends_at:
            return
        if now > COMMIT_DEADLINE.get():
            raise _JobAborted(OverloadedError())
        for job in batch:
            job.deadline = now + 2 * self._timeout_seconds
        if self._queue:
            self._start_thread(resumed := Event())
            resumed.wait()
        errors = [self._find_abort_reason(job) for job in batch]
        if all(errors):
            raise _JobAborted(errors[0])
        self._start_slice(batch)

    def close(self) -> None:
        """Finish the queued jobs, and stop the threads."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
            self._condition.wait_for(lambda: not self._serving_count)

    def _start_thread(self, preempted: Event | None = None) -> None:
        Thread(target=self._serve_queue, args=[preempted], name=self._name, daemon=True).start()

    def _enqueue(self, entry: _Job | Event) -> None:
        with self._condition:
            self._queue.append(entry)
            self._condition.notify()

    def _serve_queue(self, preempted: Event | None) -> None:
        if preempted:
            self._enqueue(preempted)
        while self._serve_next():
            pass

    def _serve_next(self) -> bool:
        """Run the next batch, and return False if this thread must exit."""
        with self._condition:
            while not self._queue:
                if self._is_closed:
                    self._serving_count -= 1
                    self._condition.notify_all()
                    return False
                self._condition.wait()
            if isinstance(first := self._queue.popleft(), Event):
                first.set()  # The resumed thread serves the queue from here on.
                return False
            batch = [first, *self._take_batch_members(first)]
        errors = {job: self._find_abort_reason(job) for job in batch}
        runnable = [job for job in batch if not errors[job]]
        results = errors | dict(zip(runnable, self._run_batch(runnable), strict=True)) if runnable else errors
        first.future.get_loop().call_soon_threadsafe(_deliver_results, results)
        return True

    def _take_batch_members(self, first: _Job) -> list[_Job]:
        if not first.is_batchable:
            return []
        jobs = (job for job in self._queue if isinstance(job, _Job) and job.is_batchable)
        members = list(islice((job for job in jobs if job.function is first.function), MAX_BATCH_SIZE - 1))
        for job in members:
            self._queue.remove(job)
        return members

    def _run_batch(self, batch: list[_Job]) -> Sequence[Any]:
        self._start_slice(batch)
        try:
            return batch[0].function([job.item for job in batch])
        except _JobAborted as aborted:
            return [aborted.args[0]] * len(batch)
        except Exception as error:
            return [error] * len(batch)
        finally:
            self._slice_started_at = math.inf
            _CURRENT_SLICE.set(([], math.inf))

    def _start_slice(self, batch: list[_Job]) -> None:
        self._slice_started_at = now = time.monotonic()
        _CURRENT_SLICE.set((batch, now + TIME_SLICE_SECONDS))
        COMMIT_DEADLINE.set(min(job.deadline for job in batch) - COMMIT_MARGIN_SECONDS)

    def _find_abort_reason(self, job: _Job) -> RequestError | None:
        if job.future.done() or job.is_abandoned():
            return RequestError(ErrorCode.UPLOAD_STALLED, "The connection closed before the work was done.")
        return OverloadedError() if time.monotonic() > job.deadline - self._timeout_seconds else None


def _watch_deadline(job: _Job) -> None:
    if (remaining_seconds := job.deadline - time.monotonic()) > 0:
        job.timer = job.future.get_loop().call_later(remaining_seconds, _watch_deadline, job)
    else:
        _deliver_results({job: OverloadedError()})


def _deliver_results(results: dict[_Job, Any]) -> None:
    for job, result in results.items():
        if job.future.done():
            continue
        if isinstance(result, Exception):
            job.future.set_exception(result)
        else:
            job.future.set_result(result)
