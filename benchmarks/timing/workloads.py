"""The requests of the throughput benchmark: many people, enrolled and verified in different capture sessions."""

import io
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from pathlib import Path
from random import Random
from typing import NamedTuple
from uuid import uuid4

from PIL import Image, ImageOps

from benchmarks.environment import BenchmarkEnvironment, Server
from benchmarks.rates.evaluator import read_split
from benchmarks.timing.inputs import PHONE, list_frames

GENUINE, IMPOSTOR = "Genuine verifications, 640x480", "Impostor verifications, 640x480"
ENROLLMENT, LARGE_PHOTO = "Enrollments, 3 photos of 640x480", f"Genuine verifications, {PHONE}"
PROBES_PER_PERSON = 5

type Request = Callable[[Server], tuple[int, dict[str, object]]]
"""Sends one request, and returns the status and the body."""


class Person(NamedTuple):
    user_id: str
    enrolled: list[bytes]
    probes: list[bytes]


def prepare_workloads(environment: BenchmarkEnvironment, servers: Sequence[Server]) -> dict[str, list[Request]]:
    """Enroll the people on all `servers`, and return each workload's requests in a seeded order.

    Photos in which any server detects no face are omitted, since an error is cheaper than a decision.
    """
    people = [person for person in _load_people(environment) if _is_successful(_bind_enroll(person), servers)]
    probes = [
        (index, probe)
        for index, person in enumerate(people)
        for probe in person.probes
        if _is_successful(_bind_verify(person, probe), servers)
    ]
    Random(0).shuffle(probes)
    first, *others = (path.read_bytes() for path in list_frames(environment, PHONE))
    phone_user = Person("phone", [first], others)
    if not probes or not _is_successful(_bind_enroll(phone_user), servers):
        raise SystemExit("A server rejected the benchmark's enrollments.")
    return {
        GENUINE: [_bind_verify(people[index], probe) for index, probe in probes],
        IMPOSTOR: [_bind_verify(people[index - 1], probe) for index, probe in probes],
        ENROLLMENT: [_bind_enroll(person, new_id=True) for person in people],
        LARGE_PHOTO: [_bind_verify(phone_user, probe) for probe in others],
    }


def _load_people(environment: BenchmarkEnvironment) -> list[Person]:
    """Load caltech's protocol, and Pointing'04 with series 1 enrolled and series 2 as probes."""
    caltech, random, people = read_split(environment, "caltech"), Random(0), []

    def add_person(user_id: str, enrolled: Iterable[Path], probes: list[Path]) -> None:
        sample = random.sample(probes, min(len(probes), 1 if environment.smoke else PROBES_PER_PERSON))
        people.append(Person(user_id, [*map(_encode_frame, enrolled)], [*map(_encode_frame, sample)]))

    for name, paths in caltech.group_photos().items():
        if len(enrolled := caltech.users.get(name, [])) == 3:
            add_person(f"caltech-{name}", enrolled, paths[3:])
    for directory in sorted((environment.shared / "faces" / "pointing").glob("p*")):
        add_person(
            f"pointing-{directory.name}",
            [directory / f"s1_tilt+00_pan{pan:+03d}.jpg" for pan in (0, -15, 15)],
            [directory / f"s2_tilt{tilt:+03d}_pan{pan:+03d}.jpg" for tilt, pan in product((-15, 0, 15), repeat=2)],
        )
    return people


def _encode_frame(path: Path) -> bytes:
    output = io.BytesIO()
    with Image.open(path) as image:
        ImageOps.fit(image, (640, 480)).save(output, "JPEG", quality=92)
    return output.getvalue()


def _bind_enroll(person: Person, *, new_id: bool = False) -> Request:
    return lambda server: server.client.enroll(uuid4().hex if new_id else person.user_id, person.enrolled)


def _bind_verify(person: Person, probe: bytes) -> Request:
    return lambda server: server.client.verify(person.user_id, probe)


def _is_successful(request: Request, servers: Sequence[Server]) -> bool:
    return all(request(server)[0] < 300 for server in servers)
