"""Evaluation protocols: which photos are enrolled and which are probes."""

from dataclasses import dataclass
from pathlib import Path

from service.datasets.csv_rows import prefix_errors, read_rows
from service.datasets.names import NameRegistry
from service.datasets.photos import list_people
from service.errors import SetupError

COLUMNS = {"person": "person", "sitting": "sitting", "role": "role", "file": "file"}
"""The `sitting` column names the capture session."""


@dataclass(frozen=True)
class CaptureSession:
    """One person on one occasion. `name` is empty if the protocol does not distinguish sessions."""

    person: str
    name: str = ""

    def is_independent_of(self, other: CaptureSession) -> bool:
        return not self.name or self.name != other.name


@dataclass(frozen=True)
class Protocol:
    users: dict[CaptureSession, list[Path]]
    """The photos of each enrollment."""
    probes: list[tuple[CaptureSession, Path]]

    def __post_init__(self) -> None:
        if not self.users:
            raise SetupError("Nobody is enrolled. Provide a person with two photos, or a row with the role enroll.")
        if not self.probes:
            raise SetupError("The protocol has no probes. Add rows with the role probe.")
        if len(self.people) < 2:
            raise SetupError("Measuring the FAR requires photos of at least two people.")
        enrolled = {path: user for user, paths in self.users.items() for path in paths}
        for session, path in self.probes:
            if path in enrolled and enrolled[path].is_independent_of(session):
                raise SetupError(f"{path.name!r} would be compared with its own enrollment. Give it one role.")

    @property
    def people(self) -> set[str]:
        return {user.person for user in self.users} | {session.person for session, _ in self.probes}

    @property
    def paths(self) -> list[Path]:
        return [*(path for paths in self.users.values() for path in paths), *(path for _, path in self.probes)]


def split_directory(directory: Path, enrolled_count: int) -> Protocol:
    """Enroll each person's first `enrolled_count` photos, but never their last. The rest are probes."""
    users, probes = {}, []
    for person, paths in list_people(directory).items():
        if enrolled := paths[:-1][:enrolled_count]:
            users[CaptureSession(person)] = enrolled
        probes += [(CaptureSession(person), path) for path in paths[len(enrolled) :]]
    return Protocol(users, probes)


def read_protocol(path: Path) -> Protocol:
    """Parse the CSV at `path`, in which `role` is enroll or probe. Raise `SetupError` if it is invalid."""
    users: dict[CaptureSession, list[Path]] = {}
    probes: list[tuple[CaptureSession, Path]] = []
    session_names = NameRegistry()
    with prefix_errors(path):
        for row in read_rows(path, COLUMNS, optional=["sitting"]):
            session = CaptureSession(row.person, session_names.add(row.cells["sitting"], f"line {row.line}"))
            if not row.file:
                raise SetupError(f"line {row.line} has no file.")
            match row.cells["role"].lower():
                case "enroll":
                    users.setdefault(session, []).append(row.file)
                case "probe":
                    probes.append((session, row.file))
                case _:
                    raise SetupError(f"line {row.line} has the role {row.cells['role']!r}. Write enroll or probe.")
        # A duplicate row would count one trial twice.
        return Protocol({user: [*dict.fromkeys(files)] for user, files in users.items()}, [*dict.fromkeys(probes)])
