"""Yale B's frontal crops, and the light that each was taken under."""

import re
from pathlib import Path
from typing import NamedTuple

from service.datasets.photos import list_people

EYES = (0.202, 0.245, 0.780, 0.245)
"""Where the eyes lie in every 168x192 crop, as fractions of its size."""


class Light(NamedTuple):
    """Degrees from the camera."""

    azimuth: int
    elevation: int


class YaleImage(NamedTuple):
    person: str
    light: Light
    path: Path


def list_images(directory: Path) -> list[YaleImage]:
    """The photos named like yaleB01_P00A-035E+15.png, in order of person."""
    return [
        YaleImage(person, Light(*map(int, angles.groups())), path)
        for person, paths in list_people(directory).items()
        for path in paths
        if (angles := re.search(r"P00A([+-]\d+)E([+-]\d+)", path.name))
    ]
