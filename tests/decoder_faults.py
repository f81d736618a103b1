"""Fault injection for the decoder processes that a command's workers start."""

import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from service.engine.decoding import formats

KILL_DECODER = f"import os, sys\nif sys.orig_argv[-1] == {formats.__file__!r}: os.kill(os.getpid(), 9)"


@contextmanager
def crash_decoder():
    """Every decoder process that starts in this context dies of SIGKILL, as it would under the OOM killer."""
    with TemporaryDirectory() as directory, patch.dict(os.environ, PYTHONPATH=directory):
        Path(directory, "sitecustomize.py").write_text(KILL_DECODER)
        yield
