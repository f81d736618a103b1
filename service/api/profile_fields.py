"""The request fields of a user's profile."""

from typing import Annotated, Any, cast

from pydantic import AfterValidator, BaseModel, ConfigDict, PlainValidator, WithJsonSchema

from service.profiles import ProfileChanges, parse_expiry, parse_metadata, parse_name

_EXPIRY_SCHEMA = WithJsonSchema({"type": "string", "examples": ["2099-12-31T18:00:00+01:00"]})


class ProfileFields(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    name: Annotated[str, AfterValidator(parse_name)] | None = None
    """For greetings, search and attendance. Up to 200 characters, stored encrypted."""
    metadata: Annotated[dict[str, Any], PlainValidator(parse_metadata), WithJsonSchema({"type": "object"})] | None = (
        None
    )
    """A JSON object of up to 4 kB, stored encrypted. It replaces the previous one."""
    expires_at: Annotated[float, PlainValidator(parse_expiry), _EXPIRY_SCHEMA] | None = None
    """From then on the user matches nowhere. UTC, unless it has an offset. A date alone means its end."""

    def to_profile_changes(self) -> ProfileChanges:
        """Return the profile's fields that the request gave."""
        names = sorted(self.model_fields_set & ProfileChanges.__optional_keys__)
        return cast(ProfileChanges, {name: getattr(self, name) for name in names})
