"""The decoder process, which runs `formats.py`. It is restarted on the first request after it exits."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache

from service.engine.decoding import formats
from service.engine.errors import DecoderProcessError


def decode_in_child(photo: bytes, *, colour: bool, min_side: int) -> formats.Decoded:
    """Decode `photo` as `decode_image` does, in the child. Raises `DecodeError` or `DecoderProcessError`."""
    response = _get_decoder(os.getpid()).send_request((photo, colour, min_side))
    if len(response) == 2:
        raise formats.DecodeError(*response)
    return response


class _DecoderProcess:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def send_request(self, request: formats.Request) -> formats.Response:
        with self._lock:
            process = self._process if self._process and self._process.poll() is None else self._start()
            assert process.stdin and process.stdout
            try:
                pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
                process.stdin.flush()
                response: formats.Response = pickle.load(process.stdout)
            except BrokenPipeError, EOFError, pickle.UnpicklingError:
                raise _build_exit_error(process.wait()) from None
            except BaseException:  # The pending response must not be read as the next request's.
                self._stop()
                raise
            return response

    def _start(self) -> subprocess.Popen[bytes]:
        self._stop()
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", formats.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # Warnings about a user's file do not belong in the operator's log.
                # Memory that stays reserved after one file would count against the next file's limit.
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"},
            )
        except OSError as error:
            raise DecoderProcessError(f"The decoder process could not start: {error.strerror}.") from error
        return self._process

    def _stop(self) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()


@cache
def _get_decoder(_pid: int) -> _DecoderProcess:
    """Cached by process id, since a forked process cannot share its parent's pipes."""
    return _DecoderProcess()


def _build_exit_error(return_code: int) -> Exception:
    if return_code >= 0:
        return DecoderProcessError(f"The decoder process exited with code {return_code}.")
    if return_code == -signal.SIGPROF:
        return formats.build_resource_error()
    return DecoderProcessError(f"The decoder process was killed by signal {-return_code}.")
