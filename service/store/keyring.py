"""This process's encryption keys: from the settings, or else from a file in the data directory."""

import base64
import hashlib
import secrets
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from service.errors import SetupError
from service.settings import ENCRYPTION_KEY_BYTES, PREFIX, Settings, decode_encryption_key
from service.store.fsync import sync_directory, sync_file

KEY_FILE = "encryption.key"
KEY_ID_BYTES = 8


class MissingKeyError(SetupError):
    """Data is encrypted with a key that this process was not given."""


class Keyring:
    """Keys by id, which is a hash and safe to show. The file holds one key a line, newest first."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.file = None if settings.encryption_key else settings.data_dir / KEY_FILE
        self._ciphers = self._load_ciphers()

    @property
    def newest_id(self) -> str | None:
        """The id of the newest key, or None if there is none besides `old_encryption_keys`."""
        return next((_compute_key_id(decode_encryption_key(text)) for text in self._read_primary_keys()), None)

    def get_cipher(self, key_id: str) -> AESGCM:
        """Return the cipher for `key_id`. Raises `MissingKeyError` if the keyring lacks it."""
        if key_id not in self._ciphers:
            self._ciphers = self._load_ciphers()  # A rotation may have added it to the file.
        if key_id not in self._ciphers:
            source = self.file or f"{PREFIX}ENCRYPTION_KEY"
            found = f"{source} is another key ({self.newest_id})" if self.newest_id else f"{source} is missing"
            raise MissingKeyError(
                f"The data needs the encryption key with id {key_id}, but {found}. Set {PREFIX}ENCRYPTION_KEY to the "
                f"right key, add it to {PREFIX}OLD_ENCRYPTION_KEYS, or put back the data directory's {KEY_FILE}."
            )
        return self._ciphers[key_id]

    def generate_key(self) -> str:
        """Prepend a new key to the key file and return its id. Raises `SetupError` if the key is a setting."""
        if self.file is None:
            raise SetupError(
                f"{PREFIX}ENCRYPTION_KEY is already in use. Set it to a new key, and {PREFIX}OLD_ENCRYPTION_KEYS to "
                "the present one; restart every replica with both; then run this again."
            )
        key = secrets.token_bytes(ENCRYPTION_KEY_BYTES)
        _write_durably(self.file, "\n".join([base64.b64encode(key).decode(), *self._read_primary_keys(), ""]))
        self._ciphers = self._load_ciphers()
        return _compute_key_id(key)

    def _read_primary_keys(self) -> list[str]:
        if self._settings.encryption_key:
            return [self._settings.encryption_key.get_secret_value()]
        return self.file.read_text("utf-8-sig").split() if self.file and self.file.exists() else []

    def _load_ciphers(self) -> dict[str, AESGCM]:
        try:
            texts = [
                *self._read_primary_keys(),
                *(key.get_secret_value() for key in self._settings.old_encryption_keys),
            ]
            return {_compute_key_id(key): AESGCM(key) for key in map(decode_encryption_key, texts)}
        except ValueError:
            raise SetupError(f"{self.file} is damaged: each line must be an encryption key in base64.") from None


def _compute_key_id(key: bytes) -> str:
    return hashlib.sha256(b"evenlight key id" + key).digest()[:KEY_ID_BYTES].hex()


def _write_durably(path: Path, text: str) -> None:
    """Replace `path` atomically and fsync it: a key must be durable before any record that it encrypts."""
    temporary_path = path.with_suffix(".new")
    temporary_path.touch(0o600)
    with temporary_path.open("w", encoding="ascii") as file:
        file.write(text)
        file.flush()
        sync_file(file.fileno())
    temporary_path.replace(path)
    sync_directory(path.parent)
