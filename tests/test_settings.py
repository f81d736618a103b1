"""Settings from the environment."""

import re
from pathlib import Path

import pytest

from service.errors import SetupError
from service.settings import Settings, load_settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ENGINE", "fastest"),
        ("NORMALIZATION", "lbp10"),
        ("TARGET_FAR", "0.5"),
        ("TARGET_FAR", "0,001"),
        ("EYES", "0.2,0.3,0.8"),
        ("EYES", "34,47,131,47"),
        ("EYES", "0.8,0.3,0.2,0.3"),
        ("LOCKOUT_AFTER", "0"),
        ("API_KEY", "secret with spaces"),
        ("ENCRYPTION_KEY", "secret"),
        ("OLD_ENCRYPTION_KEYS", "secret,secret"),
        ("LOG_LEVEL", "loud"),
    ],
)
def test_a_wrong_value_is_named_but_not_shown(monkeypatch, name, value):
    monkeypatch.setenv(f"EVENLIGHT_{name}", value)
    with pytest.raises(SetupError, match=f"^EVENLIGHT_{name}: ") as caught:
        load_settings().build_engine_config()
    assert "secret" not in str(caught.value)


def test_an_empty_variable_is_unset_and_an_option_wins(monkeypatch):
    monkeypatch.setenv("EVENLIGHT_API_KEY", "")
    monkeypatch.setenv("EVENLIGHT_ENGINE", "full")
    monkeypatch.setenv("EVENLIGHT_EYES", "0.2, 0.25, 0.78, 0.25")
    settings = load_settings(engine="classic")
    assert (settings.api_key, settings.engine, settings.eyes) == (None, "classic", (0.2, 0.25, 0.78, 0.25))


@pytest.mark.parametrize(
    ("typed", "suggestion"), [("TARGETFAR", "TARGET_FAR"), ("FAR", "TARGET_FAR"), ("DB_URL", "DATABASE_URL")]
)
def test_a_misspelled_variable_stops_the_start(monkeypatch, typed, suggestion):
    monkeypatch.setenv(f"EVENLIGHT_{typed}", "secret")
    with pytest.raises(SetupError, match=f"^EVENLIGHT_{typed}: .* EVENLIGHT_{suggestion}\\?$"):
        load_settings()


def test_what_orchestrators_set_is_passed_over_and_other_variables_are_logged(monkeypatch, capsys):
    injected = {"SERVICE_HOST": "10.0.0.1", "SERVICE_PORT_HTTP": "80", "PORT_80_TCP_ADDR": "10.0.0.1"}
    injected |= {"PORT": "tcp://10.0.0.1:80", "NAME": "/app/evenlight", "ENV_LANG": "C"}
    for service in ("EVENLIGHT", "EVENLIGHT_DATABASE"):
        for name, value in injected.items():
            monkeypatch.setenv(f"{service}_{name}", value)
    monkeypatch.setenv("EVENLIGHT_URL", "http://127.0.0.1:8000")
    monkeypatch.setenv("EVENLIGHT_VERSION", "latest")
    load_settings()
    assert re.findall(r"EVENLIGHT_\w+", capsys.readouterr().err) == ["EVENLIGHT_VERSION"]


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[1] / "docs/configuration.md").read_text("utf-8")
    assert set(re.findall(r"^\| `([A-Z_]+)` \|", manual, re.MULTILINE)) == set(map(str.upper, Settings.model_fields))
