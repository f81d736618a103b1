"""The training sets, and their fixed split by person."""

import csv
import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from service.engine.results import Floats, Pixels
from training.paths import SHARED_DIRECTORY

Part = Literal["training", "calibration", "development"]
Source = Literal["fairface", "lfw", "yale"]

YALE_POINTS: Floats = np.array([(34, 47), (131, 47), (82, 100), (45, 150), (119, 150)], np.float32)
"""The landmarks of every Extended Yale B crop. Only the eyes are exact."""


@dataclass(frozen=True)
class Sample:
    path: Path
    source: Source
    person: str
    part: Part
    group: str = ""
    """FairFace's race and gender labels."""
    age: str = ""


def assign_part(person: str, calibration: int, development: int) -> Part:
    """A person's part, from a hash of their name, given the percentages that the two held-out parts take."""
    bucket = int.from_bytes(hashlib.sha256(person.encode()).digest()[:4]) % 100
    return (
        "calibration" if bucket < calibration else "development" if bucket < calibration + development else "training"
    )


@functools.cache
def list_samples() -> list[Sample]:
    """Every photo of the three training sets, in a fixed order. Changing the split invalidates every shipped file."""
    faces = SHARED_DIRECTORY / "faces"
    with (faces / "fairface-train.csv").open(newline="") as rows:
        results = [
            Sample(
                faces / "fairface-train" / row["file"],
                "fairface",
                row["person"],
                assign_part(row["person"], 16, 8),
                f"{row['race']} {row['gender']}".replace("_", " "),
                row["age"],
            )
            for row in csv.DictReader(rows)
        ]
    for path in sorted(faces.glob("lfw-train/*/*.jpg")):
        results.append(Sample(path, "lfw", path.parent.name, assign_part(path.parent.name, 15, 12)))
    # Eighteen people are too few for a hash, so they are assigned 8, 6 and 4 to the parts.
    yale_parts: list[Part] = ["training", "calibration", "development", "training", "calibration"]
    yale_parts += ["training", "calibration", "development", "training"]
    for index, directory in enumerate(sorted((faces / "yale-b-train").iterdir())):
        results += [
            Sample(path, "yale", directory.name, yale_parts[index % 9]) for path in sorted(directory.glob("*.png"))
        ]
    return results


def list_faceless_paths() -> list[Path]:
    """The training part of the images without faces: categories a to f."""
    return sorted((SHARED_DIRECTORY / "faces" / "no-faces").glob("[a-f]*.jpg"))


def is_frontal_light(sample: Sample) -> bool:
    """Whether a Yale B photo's lamp is within 10 degrees of the camera, by the angles in its name."""
    azimuth, elevation = sample.path.stem.split("A")[1].split("E")
    return max(abs(int(azimuth)), abs(int(elevation))) <= 10


def read_image(path: Path, flags: int = cv2.IMREAD_COLOR) -> Pixels:
    return np.asarray(cv2.imread(str(path), flags), np.uint8)
