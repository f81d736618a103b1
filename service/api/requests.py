"""Request bodies."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema

from service.api.profile_fields import ProfileFields
from service.engine import MAX_FRAMES
from service.errors import ErrorCode, RequestError
from service.settings import Far
from service.usecases.enrollment.drafts import MAX_PHOTOS
from service.usecases.enrollment.saving import EnrollRequest, Mode
from service.usecases.images import Upload
from service.usecases.verification.probes import Attempt
from service.user_id import MAX_USER_ID_LENGTH, is_printable, parse_user_id

IMAGE_FIELDS = ("image", "images")
_FILE_SCHEMA = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}


def _check_image(value: Any) -> Upload:
    """The body's reader has made an `Upload` of every file, and of all text that is base64."""
    if isinstance(value, Upload):
        return value
    raise ValueError("must be an uploaded file (with curl, put @ before its name) or base64, never a path or URL")


def _check_printable(text: str) -> str:
    if not is_printable(text):
        raise ValueError("must be printable text")
    return text


Image = Annotated[Upload, PlainValidator(_check_image), WithJsonSchema(_FILE_SCHEMA)]
UserId = Annotated[
    str,
    AfterValidator(parse_user_id),
    WithJsonSchema({"type": "string", "minLength": 1, "maxLength": MAX_USER_ID_LENGTH, "examples": ["alice"]}),
]
OptionalFar = Annotated[Far | None, Field(examples=[0.001])]
PassiveLiveness = Annotated[
    Literal["passive"] | None, Field(description="Refuse a print or a screen, with 422 `not_live`.")
]
ShortText = Annotated[str, Field(max_length=255), AfterValidator(_check_printable)]


class Body(BaseModel):
    """Sent as multipart/form-data or as JSON. An unknown field is rejected: it may be a misspelled `target_far`."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)
    max_images: ClassVar[int] = 0
    max_bytes: ClassVar[int | None] = None
    """A lower limit than that of all bodies."""

    @classmethod
    def build_limit_error(cls) -> RequestError:
        return RequestError(
            ErrorCode.TOO_MANY_IMAGES, f"Too many images or fields. The limit on images is {cls.max_images}."
        )


class SourcedBody(Body):
    source: ShortText | None = None
    """Names the caller behind a shared key, such as a session or an address, so that only they are rate-limited."""


class ImageBody(Body):
    max_images = 1

    image: Image


class DetectBody(ImageBody):
    all_faces: bool = False
    """Report each of up to 8 faces in `faces`."""


class AttemptBody(SourcedBody):
    max_images = MAX_FRAMES

    image: Image | None = None
    images: Annotated[list[Image], Field(max_length=MAX_FRAMES)] | None = None
    """In place of `image`: up to 8 frames of one attempt."""
    liveness: PassiveLiveness = None

    def to_attempt(self) -> Attempt:
        """Raises `RequestError` unless there is either an `image` or `images`."""
        if self.image and self.images:
            raise RequestError(ErrorCode.INVALID_REQUEST, "image: Send either this or images, and not both.")
        if not (images := [self.image] if self.image else self.images):
            raise RequestError(ErrorCode.INVALID_REQUEST, "image: Field required, or images in its place.")
        return Attempt(images, passive=bool(self.liveness))


class IdentifyBody(AttemptBody):
    all_faces: bool = False
    """Identify each of up to 8 faces of one image, in `faces`. They share the target FAR."""


class VerifyBody(AttemptBody):
    user_id: UserId


class CompareBody(Body):
    max_images = 2

    images: Annotated[list[Image], Field(min_length=2, max_length=2)]
    """The reference photo, then the photo to check against it."""
    target_far: OptionalFar = None
    """Unless the key is an admin's, it is rounded down to a power of ten."""
    liveness: PassiveLiveness = None


class EnrollOptions(ProfileFields):
    mode: Mode = "create"
    target_far: OptionalFar = None
    """Gives the user their own target FAR. Leave it out to follow the service's, or to keep the one they have."""
    unique: bool = False
    """Reject a face that another user has. This is a 1:N search, and is rate-limited as one."""
    force: bool = False
    """Take any usable face, even one that does not match the user's others. For an admin key only."""

    def to_enroll_request(self, user_id: str) -> EnrollRequest:
        return EnrollRequest(user_id, self.mode, self.target_far, self.unique, self.force, self.to_profile_changes())


class EnrollBody(EnrollOptions, SourcedBody):
    max_images = MAX_PHOTOS

    user_id: UserId
    images: Annotated[list[Image], Field(min_length=1, max_length=MAX_PHOTOS)]
    """Photos of the user. Three to five, taken on different occasions, work best."""
    liveness: PassiveLiveness = None


class ThresholdBody(Body):
    target_far: OptionalFar
    """The user's own target FAR. Null returns them to the service's."""
