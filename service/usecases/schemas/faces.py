"""Responses of the routes that take images."""

from typing import Annotated, Literal, Self

from pydantic import Field

from service.engine import Advice, Face, UnusableImageError
from service.usecases.schemas import OMIT_IF_NONE, Schema


class Quality(Schema):
    """Measurements of the aligned face."""

    brightness: float
    """Median grey level, 0 to 1."""
    sharpness: float
    """Near 0 when blurred, near 1 when crisp."""
    unevenness: float
    """About 0.2 in frontal light, over 0.8 in hard side light."""
    saturation: float
    """Share of the face that is blown out, 0 to 1."""


class FoundFace(Schema):
    """Positions are pixels of the photo at full size, turned upright."""

    box: tuple[float, float, float, float]
    """Left, top, width, height."""
    landmarks: list[tuple[float, float]]
    """(x, y) of the eyes, the nose tip and the mouth corners, each pair from the image's left to its right."""
    turn: float = 0.0
    """Yaw in degrees, positive to the person's own right if the photo is not mirrored."""
    quality: Quality
    advice: tuple[Advice, ...]
    """What would improve the photo."""

    @classmethod
    def from_face(cls, face: Face) -> Self:
        return cls.model_validate({**vars(face), "turn": face.yaw, "landmarks": face.landmarks.tolist()})


class PhotoVerdict(Schema):
    index: int
    """The image's index in the request, from 0."""
    filename: str | None
    used: bool
    code: str | None = None
    """Why the photo was not used."""
    detail: str | None = None
    face: FoundFace | None = None
    match: Annotated[bool | None, OMIT_IF_NONE] = None
    """In a burst that matched, whether this frame matches on its own."""
    lenient: Annotated[bool, Field(json_schema_extra={"deprecated": True})] = False
    """Always false."""

    @classmethod
    def from_result(cls, index: int, filename: str | None, result: Face | UnusableImageError) -> Self:
        if isinstance(result, Face):
            return cls(index=index, filename=filename, used=True, face=FoundFace.from_face(result))
        return cls(index=index, filename=filename, used=False).with_error(result)

    def with_error(self, error: UnusableImageError) -> Self:
        return self.model_copy(update={"used": False, "code": error.code.value, "detail": error.detail})


class Lockout(Schema):
    """The wait or lock that a failed attempt has just started."""

    code: Literal["user_waiting", "user_locked"]
    retry_after: int
    """Seconds."""


class DecisionReport(Schema):
    match: bool
    """Exactly `score >= threshold`. For a search, whether a user is named."""
    score: Annotated[float | None, OMIT_IF_NONE] = None
    """The natural log of the likelihood ratio. Only an admin key sees it."""
    threshold: Annotated[float | None, OMIT_IF_NONE] = None
    """Only an admin key sees it."""
    target_far: float
    """For the whole attempt, and the whole search."""
    extrapolated: bool
    """Whether the threshold is extrapolated beyond the calibration's impostor trials."""
    face: FoundFace
    frame: int
    """The index in the request, from 0, of the image that `face` is from. For a match, the best-scoring one."""
    images: Annotated[list[PhotoVerdict] | None, OMIT_IF_NONE] = None
    """Each frame's verdict, for a burst."""
    liveness_score: Annotated[float | None, OMIT_IF_NONE] = None
    """The passive check's log odds of a live face, if it ran. Only an admin key sees it."""


class DetectedFace(Schema):
    """One of a photo's faces."""

    box: tuple[float, float, float, float]
    """Left, top, width, height."""
    face: FoundFace | None
    """Null if the face is unusable."""
    code: str | None = None
    """The error that this face alone would get."""
    detail: str | None = None


class IdentifiedFace(DetectedFace):
    """`score`, `threshold` and `liveness_score` are listed only to an admin key."""

    match: bool = False
    user_id: str | None = None
    name: Annotated[str | None, OMIT_IF_NONE] = None
    score: Annotated[float | None, OMIT_IF_NONE] = None
    threshold: Annotated[float | None, OMIT_IF_NONE] = None
    liveness_score: Annotated[float | None, OMIT_IF_NONE] = None


class Verification(DecisionReport):
    user_id: str
    name: Annotated[str | None, OMIT_IF_NONE] = None
    """The user's name, only on a match."""
    lockout: Annotated[Lockout | None, OMIT_IF_NONE] = None


class Identification(DecisionReport):
    """`score` and `threshold` are those of the user closest to a match."""

    user_id: str | None
    """Null if nobody matches, or two users do."""
    name: Annotated[str | None, OMIT_IF_NONE] = None
    faces: Annotated[list[IdentifiedFace] | None, OMIT_IF_NONE] = None
    """With `all_faces`, most prominent first. The other fields are then those of the first face without a `code`."""
    users: Annotated[int | None, OMIT_IF_NONE] = None
    """How many users were searched. Only an admin key sees it."""


class Comparison(DecisionReport):
    """`face` is the second image's."""

    reference_face: FoundFace


class Detection(Schema):
    face: FoundFace
    faces: Annotated[list[DetectedFace] | None, OMIT_IF_NONE] = None
    """With `all_faces`, most prominent first. `face` is then the first usable one."""


class Enrollment(Schema):
    user_id: str
    name: str | None = None
    threshold: float
    target_far: float
    """The user's effective target FAR."""
    own_target_far: float | None = None
    """The user's own target FAR. Null if they follow the service's."""
    photos: int
    """How many photos the user now has."""
    removed: int = 0
    """How many stored photos these replaced."""
    images: list[PhotoVerdict]
    advice: tuple[Advice, ...]
    """Says when more, or more varied, photos would help."""
    liveness_score: Annotated[float | None, OMIT_IF_NONE] = None
    """The passive check's log odds of a live face, if it ran. Only an admin key sees it."""


class Previews(Schema):
    """Images are PNG data URIs."""

    face: FoundFace
    crop: str
    """The aligned face."""
    normalizations: dict[str, str]
    """The face as each normalization sees it."""
