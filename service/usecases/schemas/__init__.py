"""The use cases' results. The API sends them unchanged, so their docstrings are the OpenAPI reference."""

from pydantic import BaseModel, ConfigDict, Field

OMIT_IF_NONE = Field(exclude_if=lambda value: value is None)


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True, use_attribute_docstrings=True)
