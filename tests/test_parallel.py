import operator
import os
import signal
import subprocess
import sys
from functools import partial
from itertools import count, islice

import pytest

from service import parallel
from service.errors import SetupError
from service.parallel import BUFFER_SIZE_PER_WORKER, count_usable_cores, map_in_processes, split_batches

ENDLESS_JOB = """
import itertools, operator, os
from service.parallel import map_in_processes
try:
    for item, _ in map_in_processes(operator.add, itertools.count(), setup=os.getpid, label="test"):
        if item == 2000:
            print("working", flush=True)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_results_come_in_order_with_their_items():
    results = map_in_processes(operator.mul, range(100), setup=partial(int, "3"), label="test")
    assert list(results) == [(item, 3 * item) for item in range(100)]


def test_each_worker_sets_up_once():
    states = {
        state for _, state in map_in_processes(operator.add, [b""] * 100, setup=partial(os.urandom, 16), label="test")
    }
    assert 1 <= len(states) <= count_usable_cores()


def test_the_input_buffer_is_bounded():
    items = count()
    list(islice(map_in_processes(operator.add, items, setup=int, label="test"), 5))
    assert next(items) <= 5 + BUFFER_SIZE_PER_WORKER * count_usable_cores()


@pytest.mark.parametrize("weights", [[], [3], [1] * 1000, [4, 0, 200, 1] * 50])
def test_batches_keep_every_item_in_order_and_end_small(weights):
    batches = list(split_batches(weights, 32, int))
    assert [weight for batch in batches for weight in batch] == weights
    assert all(batch and sum(batch[:-1]) < 32 for batch in batches)
    assert all(len(batch) == 1 for batch in batches[-1:])
    assert len(batches) < 120


def test_a_failed_setup_is_raised_as_itself():
    with pytest.raises(ValueError, match="three"):
        list(map_in_processes(operator.add, [1], setup=partial(int, "three"), label="test"))


def test_a_dead_worker_ends_the_job():
    with pytest.raises(SetupError, match="worker process died"):
        list(map_in_processes(operator.add, [1], setup=partial(os._exit, 1), label="test"))


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize("ctrl_c", [True, False], ids=["ctrl-c", "kill"])
def test_no_worker_outlives_the_job(ctrl_c):
    command = [sys.executable, "-c", ENDLESS_JOB]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, text=True, start_new_session=True, preexec_fn=restore_sigint, **pipes) as job:
        assert job.stdout.readline() == "working\n"
        if ctrl_c:
            os.killpg(job.pid, signal.SIGINT)
        else:
            job.kill()
        # The pipes close only when the last worker has gone.
        output, errors = job.communicate(timeout=30)
    assert output == ("interrupted\n" if ctrl_c else "")
    assert "Traceback" not in errors


@pytest.mark.parametrize(("quota", "limit"), [("50000 100000", 1), ("max 100000", 64), ("250000 100000", 3)])
def test_a_container_quota_limits_the_cores(tmp_path, monkeypatch, quota, limit):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(parallel, "CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    assert count_usable_cores() == limit
