"""Run a batch job in a process pool, with one worker per usable core."""

import math
import os
import pickle
import signal
from collections.abc import Callable, Collection, Iterable, Iterator, Sized
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache, partial
from itertools import tee
from multiprocessing import get_context, parent_process
from pathlib import Path
from threading import Thread
from typing import Any

from tqdm import tqdm

from service.errors import SetupError

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
"""The cgroup's CPU limit: the quota in microseconds (or "max"), then the period."""
BUFFER_SIZE_PER_WORKER = 8
"""Submitted items per worker: enough that one slow item idles no core, and few enough to bound memory."""

_pickled_setup = b""


def count_usable_cores() -> int:
    """Return the size of this process's CPU affinity set, or its cgroup quota if that is smaller."""
    core_count = os.process_cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, CPU_QUOTA.read_text().split())
        core_count = min(core_count, math.ceil(quota / period))
    return core_count


def split_batches[Item](
    items: Collection[Item], max_weight: int, get_weight: Callable[[Item], int] = lambda _: 1
) -> Iterator[list[Item]]:
    """Yield batches that end at `max_weight`, or at an eighth of the remaining weight, so workers finish together."""
    remaining_weight, batch, weight = sum(map(get_weight, items)), [], 0
    for item in items:
        batch.append(item)
        weight, remaining_weight = weight + get_weight(item), remaining_weight - get_weight(item)
        if weight >= min(max_weight, remaining_weight / 8):
            yield batch
            batch, weight = [], 0


def map_in_processes[State, Item, Result](
    function: Callable[[State, Item], Result],
    items: Iterable[Item],
    *,
    setup: Callable[[], State],
    label: str,
    total: int | None = None,
    get_size: Callable[[Item], int] = lambda _: 1,
) -> Iterator[tuple[Item, Result]]:
    """Yield `(item, function(state, item))` in order, where each worker process computes `state = setup()` once.

    `function`, `setup`, items and results must be picklable. `items` is consumed lazily, in the caller's thread.
    Exceptions from the workers propagate, and a dead worker raises `SetupError`. A terminal shows a progress bar
    named `label`, which each item advances by `get_size(item)` toward `total` (default: `len(items)`).
    """
    total = len(items) if total is None and isinstance(items, Sized) else total
    worker_count, (inputs, submitted) = count_usable_cores(), tee(items)
    # Pickled explicitly, so that a worker ignores SIGINT before it runs the slow imports that `setup` needs.
    pool = ProcessPoolExecutor(worker_count, get_context("spawn"), _initialize_worker, (pickle.dumps(setup),))
    try:
        with tqdm(desc=label, total=total, disable=None, leave=False) as progress:
            buffer_size = worker_count * BUFFER_SIZE_PER_WORKER
            results = pool.map(partial(_run_item, function), inputs, buffersize=buffer_size)
            for item, result in zip(submitted, results, strict=True):
                yield item, result
                progress.update(get_size(item))
    except BrokenProcessPool:
        raise SetupError("A worker process died, possibly out of memory.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _initialize_worker(pickled_setup: bytes) -> None:
    global _pickled_setup
    _pickled_setup = pickled_setup
    # Ctrl-C signals the whole process group. Only the parent handles it, by shutting down the pool.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A killed parent cannot shut down the pool, so its workers would block indefinitely."""
    if parent := parent_process():
        parent.join()
        os._exit(1)


@cache
def _get_worker_state() -> Any:
    """Run `setup` with the first item, so that its exception reaches the caller in place of `BrokenProcessPool`."""
    return pickle.loads(_pickled_setup)()


def _run_item[Item, Result](function: Callable[[Any, Item], Result], item: Item) -> Result:
    return function(_get_worker_state(), item)
