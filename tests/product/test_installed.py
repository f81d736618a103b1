"""The product as users install it: outside the checkout, with its runtime dependencies alone."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import build_environment

CHECKOUT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return tmp_path_factory.mktemp("installed") / "venv"


@pytest.fixture(scope="module")
def uv(environment, skip_or_fail):
    """Runs uv on a new virtual environment, which starts with the locked runtime dependencies."""
    if not (program := os.environ.get("UV") or shutil.which("uv")):
        skip_or_fail("needs uv")
    target = {"UV_PROJECT_ENVIRONMENT": str(environment), "VIRTUAL_ENV": str(environment)}

    def uv(*arguments):
        subprocess.run([program, *arguments], cwd=environment.parent, env=os.environ | target, check=True)

    uv("sync", "--project", CHECKOUT, "--frozen", "--no-dev", "--no-install-project", "--no-compile-bytecode")
    return uv


@pytest.fixture(params=["wheel", "git"])
def installed(request, uv, environment, skip_or_fail, tmp_path):
    """The installed command."""
    if request.param == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path / "dist", CHECKOUT)
        [source] = (tmp_path / "dist").glob("*.whl")
    else:
        if not (CHECKOUT / ".git").exists() or not shutil.which("git"):
            skip_or_fail("needs git, and a checkout made by it")
        source = f"git+{CHECKOUT.as_uri()}"
    uv("pip", "install", "--reinstall-package", "evenlight", source)
    return environment / "bin" / "evenlight"


def test_it_migrates_serves_and_verifies(installed, start_server, alice, bob, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    photos = dict(zip(("1", "2", "3", "today"), alice, strict=False)) | {"stranger": bob[0]}
    for name, photo in photos.items():
        Path(name).write_bytes(photo)
    server = start_server(command=[installed], data_dir=tmp_path / "data")

    def run(*arguments):
        settings = build_environment(url=server.url, api_key=server.key)
        return subprocess.run([installed, *arguments], env=os.environ | settings).returncode

    assert run("enroll", "alice", "1", "2", "3") == 0
    assert run("verify", "alice", "today") == 0
    assert run("verify", "alice", "stranger") == 1
    pages = "".join(server.api.http.get(path).raise_for_status().text for path in ("/", "/docs"))
    files = re.findall(r'"(console/[^"]+)"', pages)
    assert {server.api.http.get(file).status_code for file in files} == {200}
