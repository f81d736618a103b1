"""What is stored for a user: the template, and the crops from which any engine can rebuild it."""

from dataclasses import dataclass

import cv2
import numpy as np

from service.engine import records
from service.engine.results import Pixels
from service.engine.scoring import UserModel


@dataclass(frozen=True)
class Template:
    model_id: str
    """Identifies the networks and the profile that built it. No others may score it."""
    photo_count: int
    user_model: UserModel

    @property
    def distinct_photo_count(self) -> float:
        return self.user_model.distinct_photo_count

    def to_bytes(self) -> bytes:
        return records.pack_record(self)

    @staticmethod
    def from_bytes(data: bytes) -> Template:
        """Return the template in `data`. Raises ValueError if it is incomplete or in another record format."""
        return records.unpack_record(Template, data)


def pack_crop(crop: Pixels) -> bytes:
    """Return `crop` as a PNG file."""
    return cv2.imencode(".png", crop)[1].tobytes()


def unpack_crop(data: bytes) -> Pixels:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED), np.uint8)
