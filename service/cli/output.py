"""Output that several commands share: users, API keys and times."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from service.errors import ConflictError, DamagedRecordError
from service.store import faces, users
from service.store.api_keys import ApiKey
from service.store.cipher import RecordCipher
from service.store.database import Database
from service.store.tenants import DEFAULT_TENANT
from service.store.users import User


def format_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%F %R} UTC"


def format_key_row(key: ApiKey) -> Sequence[str]:
    challenge = "required" if key.require_challenge else key.require_liveness or "optional"
    return key.name, ",".join(key.scopes), key.tenant, challenge, format_time(key.created_at)


def print_key_table(rows: Iterable[Sequence[str]]) -> None:
    for row in (("NAME", "SCOPES", "TENANT", "CHALLENGE", "CREATED"), *rows):
        print("{:24} {:24} {:16} {:10} {}".format(*row))


def format_user(user: User) -> str:
    return user.user_id if user.tenant == DEFAULT_TENANT else f"{user.user_id} (tenant {user.tenant})"


def report_damaged_users(database: Database, cipher: RecordCipher) -> int:
    """Print each user whose crops or templates are missing or fail to decrypt with `cipher`. Return their count."""
    damaged_count = 0
    for user in users.scan_users(database):
        try:
            faces.read_crops(database, cipher, user)
            faces.read_templates(database, cipher, user)
        except ConflictError:
            continue
        except DamagedRecordError as error:
            print(f"Damaged: {format_user(user)}: {error}")
            damaged_count += 1
    return damaged_count
