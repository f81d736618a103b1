"""The parts of the OpenAPI document that FastAPI cannot infer: streamed request bodies, and error responses."""

from http import HTTPStatus
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from service.api.problems import MEDIA_TYPE, STATUSES, Problem
from service.api.requests import Body


def build_request_schema(model: type[Body]) -> dict[str, Any]:
    """Return a route's `openapi_extra` for `model`. It has one media type, because generated clients confuse two."""
    if not model.max_images:
        schema = model.model_json_schema()
        return {"requestBody": {"required": "required" in schema, "content": {"application/json": {"schema": schema}}}}
    schema = model.model_json_schema(schema_generator=_FormSchema)
    description = "The same fields can be sent as `application/json`, with each image in base64."
    content = {"multipart/form-data": {"schema": schema}}
    return {"requestBody": {"required": True, "description": description, "content": content}}


def build_error_responses() -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {f"{digit}XX": {"model": Problem, "description": _list_codes(digit), "content": content} for digit in (4, 5)}


def _list_codes(first_digit: int) -> str:
    lines = ["`code` says why, and `detail` what to do. 429 and 503 carry `Retry-After`.\n"]
    for status in sorted({status for status in STATUSES.values() if status // 100 == first_digit}):
        codes = ", ".join(f"`{code}`" for code in STATUSES if STATUSES[code] == status)
        lines.append(f"- {status} {HTTPStatus(status).phrase}: {codes}")
    return "\n".join(lines)


class _FormSchema(GenerateJsonSchema):
    """A form has no null: an optional field is left out."""

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        """OpenAPI Generator's Python client cannot put a float in a form, but serializes this format as text."""
        return super().float_schema(schema) | {"type": "string", "format": "number"}

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return {name: value for name, value in super().default_schema(schema).items() if value is not None}
