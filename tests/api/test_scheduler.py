"""The scheduler's batching, time slicing and cancellation."""

import asyncio
import threading
import time
from contextlib import closing
from functools import partial

import pytest
from harness import TIMEOUT_SECONDS

from service.api import scheduler as scheduler_module
from service.api.scheduler import Scheduler
from service.errors import ErrorCode
from service.usecases.batch import Batch


@pytest.fixture
def scheduler(monkeypatch):
    monkeypatch.setattr(scheduler_module, "TIME_SLICE_SECONDS", 0)
    with closing(Scheduler("engine", thread_count=1, capacity=16, timeout_seconds=TIMEOUT_SECONDS)) as scheduler:
        yield scheduler


def run_queued(scheduler, *coroutines):
    """Return each coroutine's result or exception. A first job blocks the thread until all of them are queued."""

    async def run_all():
        unblocked = threading.Event()
        tasks = [asyncio.create_task(coroutine) for coroutine in (scheduler.run(unblocked.wait), *coroutines)]
        await asyncio.sleep(0)
        unblocked.set()
        return (await asyncio.gather(*tasks, return_exceptions=True))[1:]

    return asyncio.run(run_all())


def run_steps(scheduler, trace, name, step_count):
    for step in range(1, step_count + 1):
        if step > 1:
            scheduler.checkpoint()
        trace.append(f"{name}{step}")
    return name


def run_two_stages(trace, names):
    batch = Batch(names)
    batch.run_each(lambda name: trace.append(f"{name}1"))
    return batch.run_each(lambda name: trace.append(f"{name}2") or name)


def test_waiting_jobs_go_through_each_stage_together(scheduler):
    function = partial(run_two_stages, trace := [])
    assert run_queued(scheduler, *(scheduler.run_batched(function, name) for name in "abcdef")) == list("abcdef")
    assert " ".join(trace) == "a1 b1 c1 d1 a2 b2 c2 d2 e1 f1 e2 f2"


def test_a_lone_job_does_not_wait_for_a_batch(scheduler):
    assert asyncio.run(scheduler.run_batched(partial(run_two_stages, []), "a")) == "a"


def test_only_batchable_jobs_of_one_function_share_a_batch(scheduler):
    trace = []
    first, second = partial(run_two_stages, trace), partial(run_two_stages, trace)
    jobs = [("a", first, True), ("b", first, False), ("c", second, True), ("d", first, True)]
    run_queued(scheduler, *(scheduler.run_batched(function, name, is_batchable=flag) for name, function, flag in jobs))
    assert " ".join(trace) == "a1 d1 a2 d2 b1 b2 c1 c2"


def test_long_jobs_alternate_and_yield_to_short_ones_at_each_checkpoint(scheduler):
    trace, step_counts = [], {"a": 4, "b": 2, "c": 1}
    jobs = [scheduler.run(partial(run_steps, scheduler, trace, *item)) for item in step_counts.items()]
    assert run_queued(scheduler, *jobs) == list("abc")
    assert " ".join(trace) == "a1 b1 c1 a2 b2 a3 a4"


def test_a_job_keeps_the_thread_until_its_time_slice_ends(scheduler, monkeypatch):
    monkeypatch.setattr(scheduler_module, "TIME_SLICE_SECONDS", TIMEOUT_SECONDS)
    trace = []
    run_queued(scheduler, *(scheduler.run(partial(run_steps, scheduler, trace, name, 2)) for name in "ab"))
    assert " ".join(trace) == "a1 a2 b1 b2"


def test_preempted_jobs_never_run_concurrently(scheduler):
    engine_lock = threading.Lock()

    def use_engine():
        for _ in range(20):
            assert engine_lock.acquire(blocking=False)
            time.sleep(0.0001)
            engine_lock.release()
            scheduler.checkpoint()

    assert run_queued(scheduler, *(scheduler.run(use_engine) for _ in range(8))) == [None] * 8


def test_a_job_that_reaches_checkpoints_may_outlast_the_timeout(monkeypatch):
    monkeypatch.setattr(scheduler_module, "COMMIT_MARGIN_SECONDS", 0)

    def run_long_job():
        ends_at = time.monotonic() + 1.2
        while time.monotonic() < ends_at:
            time.sleep(0.01)
            scheduler.checkpoint()
        return "done"

    with closing(Scheduler("engine", thread_count=1, capacity=1, timeout_seconds=0.5)) as scheduler:
        assert asyncio.run(scheduler.run(run_long_job)) == "done"


def test_an_exception_fails_only_its_own_job(scheduler):
    def invert_together(numbers):
        batch = Batch(numbers)
        batch.run_together(lambda items: [1 / item for item in items])
        return batch.run_each(lambda number: number)

    jobs = [scheduler.run(lambda: 1 / 0), *(scheduler.run_batched(invert_together, number) for number in (1, 0, 2))]
    assert list(map(type, run_queued(scheduler, *jobs))) == [ZeroDivisionError, int, ZeroDivisionError, int]


def test_an_abandoned_job_stops_at_its_next_checkpoint(scheduler):
    trace = []
    [error] = run_queued(scheduler, scheduler.run(partial(run_steps, scheduler, trace, "a", 5), lambda: len(trace) > 1))
    assert (error.code, trace) == (ErrorCode.UPLOAD_STALLED, ["a1", "a2"])


def test_a_job_whose_caller_was_cancelled_never_starts(scheduler):
    trace, unblocked = [], threading.Event()

    async def cancel_second_job():
        jobs = unblocked.wait, partial(trace.append, "a")
        first, second = (asyncio.create_task(scheduler.run(job)) for job in jobs)
        await asyncio.sleep(0)
        second.cancel()
        unblocked.set()
        await first
        await scheduler.run(partial(trace.append, "b"))

    asyncio.run(cancel_second_job())
    assert trace == ["b"]
