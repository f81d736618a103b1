"""The OpenAPI document, and the service against it."""

import subprocess
import sys

from harness import ADMIN_KEY, only_sqlite

from service.api.problems import STATUSES

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_server_error_or_schema_mismatch(database, start_server, tmp_path, alice):
    server = start_server(api_key=ADMIN_KEY)
    server.api.enroll_all(alice=alice[:1])
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--checks", CHECKS]
    options = ["--header", f"Authorization: Bearer {ADMIN_KEY}", "--seed", "0", "--max-examples", "15"]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert {event.get("route") for event in server.events} >= {"/enroll", "/verify", "/users/{user_id}/threshold"}


@only_sqlite
def test_each_body_has_one_media_type_and_a_form_that_works(api, alice):
    paths = api.get("/openapi.json").json()["paths"]
    for path in ("/enroll", "/verify", "/identify", "/compare", "/detect", "/previews"):
        [(media_type, content)] = paths[path]["post"]["requestBody"]["content"].items()
        assert media_type == "multipart/form-data"
        fields, files = {}, []
        for name, field in content["schema"]["properties"].items():
            assert field["type"] != "number", "OpenAPI Generator's Python client cannot send it"
            if field.get("items", field).get("format") == "binary":
                files = files or [(name, photo) for photo in alice[: field.get("minItems", 1)]]
            elif "examples" in field:
                fields[name] = field["examples"][0]
        assert api.call("POST", path, data=fields, files=files).is_success


@only_sqlite
def test_every_error_code_is_described(api):
    responses = api.get("/openapi.json").json()["paths"]["/verify"]["post"]["responses"]
    assert all(f"`{code}`" in responses[f"{status // 100}XX"]["description"] for code, status in STATUSES.items())


@only_sqlite
def test_each_route_accepts_exactly_its_documented_query_parameters(api):
    """The check reads FastAPI's undocumented `get_flat_params` and `scope["route"]`, so this fails if they change."""
    for path, operations in api.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            if any("key" in scheme for scheme in operation.get("security", ())):
                names = [item["name"] for item in operation.get("parameters", ()) if item["in"] == "query"]
                response = api.call(
                    method, path.format(user_id="alice", photo=0, session_id="none"), params={"unknown": "1"}
                )
                assert response.json()["detail"].endswith(f"This route takes {', '.join(names) or 'none'}.")
