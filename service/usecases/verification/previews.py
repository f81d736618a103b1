"""Report a face as the engine sees it, without scoring it."""

from service.engine import Engine, pack_crop, render_previews
from service.usecases.images import Upload, detect_face, encode_data_uri
from service.usecases.schemas.faces import Detection, FoundFace, Previews


def build_detection(engine: Engine, image: Upload) -> Detection:
    """Return the face in `image`. Raises `UnusableImageError`."""
    return Detection(face=FoundFace.from_face(detect_face(engine, image)))


def build_previews(engine: Engine, image: Upload) -> Previews:
    """Return the face in `image` under each normalization. Raises `UnusableImageError`."""
    face = detect_face(engine, image)
    normalizations = {name: encode_data_uri(pack_crop(pixels)) for name, pixels in render_previews(face.crop).items()}
    crop = encode_data_uri(pack_crop(face.crop))
    return Previews(face=FoundFace.from_face(face), crop=crop, normalizations=normalizations)
