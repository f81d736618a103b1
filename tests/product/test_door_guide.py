"""docs/door.md, run as it is printed."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from harness import only_sqlite

GUIDE = Path(__file__).resolve().parents[2] / "docs" / "door.md"


@only_sqlite
def test_badge_photos_become_a_door_that_greets_people(database, start_server, tmp_path, alice, bob, carol):
    (tmp_path / "badges").mkdir()
    for name, photos in {"alice": alice, "bob": bob}.items():
        (tmp_path / "badges" / f"{name}.jpg").write_bytes(photos[0])

    def run(page, visitor, url=""):
        """Its shell blocks, with a visitor at the camera. Keys carry over, as they do in one terminal."""
        for number in (1, 2, 3):
            (tmp_path / f"frame{number}.jpg").write_bytes(visitor[number])
        blocks = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
        script = f"touch keys; . ./keys\n{blocks}declare -p DOOR_KEY ADMIN_KEY > keys"
        variables = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "EVENLIGHT_URL": url}
        command = ["bash", "-e", "-c", script.replace("http://127.0.0.1:8000", url)]
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables, text=True)

    before, greeting, after = re.split(r"## [35]\. ", GUIDE.read_text("utf-8"))
    assert "Enrolled: 2." in run(before, alice)
    url = start_server().url
    assert run(greeting, carol, url) == ""
    assert run(greeting, alice, url) == "Hello, alice\n"
    *enrolling, log = run(after, alice, url).splitlines()
    assert any(line.startswith("Enrolled alice: 3 photos") for line in enrolling)
    assert [(entry["user_id"], entry["key_name"]) for entry in json.loads(log)["entries"]] == [("alice", "front-door")]
