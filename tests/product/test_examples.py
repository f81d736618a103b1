"""The examples in the README and the manual, run as they are printed."""

import os
import re
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
PRINTED_URL = "http://127.0.0.1:8000"
INTERPRETERS = {
    "sh": ["bash", "-e", "-c"],
    "python": [sys.executable, "-c"],
    "js": [distribution("playwright").locate_file("playwright/driver/node"), "--input-type=module", "--eval"],
}


def read_examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def run_example(tmp_path, monkeypatch, alice, bob):
    """Runs an example against a server, beside the photos that it names, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(server, example, language="sh"):
        for index, name in enumerate(re.findall(r"[\w-]+\.jpg", example)):
            Path(name).write_bytes((bob if name.startswith("bob") else alice)[index % len(alice)])
        settings = {"KEY": server.key, "EVENLIGHT_URL": server.url}
        command = [*INTERPRETERS[language], example.replace(PRINTED_URL, server.url)]
        return subprocess.check_output(command, env=os.environ | settings, text=True)

    return run


def test_the_readmes_first_screen_starts_a_service_that_enrolls_verifies_and_identifies(
    run_example, start_server, monkeypatch, skip_or_fail
):
    monkeypatch.setenv("PATH", str(Path(sys.base_prefix, "bin")), prepend=os.pathsep)
    if subprocess.run(["python3", "-m", "pip", "--version"]).returncode:
        skip_or_fail("needs a Python with pip")
    start, calls, *_ = read_examples("README.md", "sh")
    # The line installs uv here, and uv then takes the checkout's environment as it is.
    monkeypatch.setenv("UV_PROJECT", str(CHECKOUT))
    monkeypatch.setenv("UV_NO_SYNC", "1")
    monkeypatch.setenv("EVENLIGHT_DATA_DIR", "data")
    server = start_server(command=["bash", "-c", start.replace(" serve\n", ' "$@"'), "bash"])
    assert run_example(server, calls).count('"match":true') == 2
    assert server.api.get_outcomes("alice") == ["done", "match", "match"]


@pytest.mark.parametrize(
    ("page", "language", "expected"),
    [
        ("docs/api.md", "sh", '"match":true.*"match":true.*"match":false.*"own_target_far":0.0001'),
        ("docs/api.md", "python", "^match$"),
        ("docs/api.md", "js", "^match$"),
        ("docs/commands.md", "sh", "Enrolled alice: 4 photos.*Come in.*Hello, alice"),
    ],
)
def test_the_manuals_examples_work(run_example, live_server, monkeypatch, page, language, expected):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for user_id in live_server.api.list_user_ids():
        live_server.api.delete_user(user_id)
    output = run_example(live_server, "".join(read_examples(page, language)), language)
    assert re.search(expected, output, re.DOTALL), output
    assert '"request_id"' not in output, "a request was refused"
