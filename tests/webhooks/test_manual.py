"""docs/webhooks.md, run against a local receiver that evaluates the Home Assistant automation."""

import json
import re
import shlex
import time
from datetime import UTC, datetime
from pathlib import Path

import yaml
from harness import only_sqlite, wait_until
from jinja2.nativetypes import NativeEnvironment

from service.engine.liveness.passive import LivenessNetwork

PAGE = (Path(__file__).parents[2] / "docs" / "webhooks.md").read_text("utf-8")


def get_code_block(language):
    [block] = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
    return block


def run_automation(delivery, *, delay_seconds=0):
    """Return the actions that the page's automation takes for `delivery`, if it is handled `delay_seconds` late."""
    [automation] = yaml.safe_load(get_code_block("yaml"))
    [trigger], [condition] = automation["triggers"], automation["conditions"]
    assert delivery.path == f"/api/webhook/{trigger['webhook_id']}"
    assert delivery.headers["content-type"] == "application/json"
    template = NativeEnvironment().from_string(condition["value_template"])
    passes = template.render(
        trigger={"json": delivery.event},
        now=lambda: datetime.fromtimestamp(delivery.received_at + delay_seconds, UTC),
        as_timestamp=lambda moment: datetime.fromisoformat(str(moment)).timestamp(),
    )
    return [step.get("action", "delay") for step in automation["actions"]] if passes else []


@only_sqlite
def test_the_relay_opens_only_for_a_recent_live_match_at_the_door(
    api, database, run_cli, receiver, monkeypatch, alice, bob
):
    monkeypatch.setattr(LivenessNetwork, "score_face", lambda *_: 5.0)
    api.enroll_all(alice=alice[:3])
    door = api.with_key(run_cli("keys", "create", "front-door", "--scope", "identify").split()[0])
    _, *arguments = shlex.split(get_code_block("sh").replace("http://homeassistant.local:8123", receiver.url))
    secret = run_cli(*arguments).split()[0]

    run_cli("webhooks", "test", database.execute_sql("SELECT id FROM webhooks")[0][0])
    door.post_images("/identify", bob[:1], liveness="passive").raise_for_status()
    door.post_images("/identify", alice[3:4]).raise_for_status()
    api.post_images("/identify", alice[3:4], liveness="passive").raise_for_status()
    receiver.wait_for_events(3)
    door.post_images("/identify", alice[3:4], liveness="passive").raise_for_status()
    wait_until(lambda: not database.execute_sql("SELECT * FROM outbox"))
    assert [*map(run_automation, receiver.deliveries)] == [[], [], [], ["switch.turn_on", "delay", "switch.turn_off"]]
    _, headers, body, _ = match = receiver.deliveries[-1]
    assert run_automation(match, delay_seconds=5) == []
    assert match.event["data"].keys() == json.loads(get_code_block("json"))["data"].keys()

    exec(get_code_block("python"), namespace := {})
    assert namespace["is_authentic"](secret, headers, body)
    assert not namespace["is_authentic"](secret, headers, body.replace(b"alice", b"carol"))
    monkeypatch.setattr(time, "time", lambda: match.received_at + 301)
    assert not namespace["is_authentic"](secret, headers, body)
