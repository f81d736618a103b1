"""The published model that the `full` engine runs. Downloading it is the service's only outbound connection."""

import hashlib
import tempfile
import urllib.request
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from service.engine.errors import EngineSetupError

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class ModelFile:
    name: str
    """The path relative to the model directory, and to `base_url`."""
    base_url: str
    size: int
    """Bytes. A longer response is truncated."""
    sha256: str

    @property
    def url(self) -> str:
        return f"{self.base_url}/{self.name}"


MBF_WEIGHTS = ModelFile(
    "human_face_feat_mbf_s8_v1.espdl",
    "https://raw.githubusercontent.com/espressif/esp-dl/12c0616de145b704e1149c474b9a1e852e631d67"
    "/models/human_face_recognition/models/p4",
    3_522_832,
    "0cd2629f7111b821f419531d0d3ff33d81018391fa57039acd1022a4531cfd48",
)


def ensure_model(directory: Path, file: ModelFile = MBF_WEIGHTS) -> None:
    """Download `file` unless `directory` has it, and verify its checksum. Raises `EngineSetupError`."""
    path = directory / file.name
    if not path.exists():
        try:
            _download_file(file, path)
        except (OSError, HTTPException, ValueError) as error:
            remedy = f"Fetch {file.url} another way, save it as {path} and start again."
            raise EngineSetupError(f"Downloading {file.name} failed: {error}\n{remedy}") from None
    elif not _is_intact(file, path.read_bytes()):
        raise EngineSetupError(f"{path} has the wrong checksum. Delete it, or replace it with {file.url}")


def _download_file(file: ModelFile, path: Path) -> None:
    with urllib.request.urlopen(file.url, timeout=TIMEOUT_SECONDS) as response:
        content = response.read(file.size)
    if not _is_intact(file, content):
        raise ValueError("the response has the wrong checksum")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
        Path(temporary_directory, path.name).write_bytes(content)
        Path(temporary_directory, path.name).replace(path)


def _is_intact(file: ModelFile, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == file.sha256
