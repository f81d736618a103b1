"""Every command's time and memory, and the bulk commands' rates against the first selected engine's own."""

import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.environment import (
    EVENLIGHT_COMMAND,
    BenchmarkEnvironment,
    SiteSettings,
    build_variables,
    measure_milliseconds,
)
from benchmarks.timing.inputs import PHONE, POSES, WEBCAM, render_poses
from service.datasets.photos import list_people
from service.engine import Engine, EngineConfig, load_engine
from service.evaluation.tables import Table
from service.parallel import count_usable_cores, map_in_processes
from service.store.keyring import KEY_FILE
from service.store.location import SQLITE_FILE
from service.usecases.enrollment.drafts import Draft, build_draft, extract_candidates
from service.usecases.images import Upload
from service.usecases.templates import rebuild_template

PHOTOS_PER_PERSON = 4
PEOPLE = {WEBCAM: 2500, PHONE: 300}
FACES = {WEBCAM: 10, PHONE: 1}
"""Real people, whose photos are linked under as many names as it takes."""
FITTED_PEOPLE = 200
ENGINE_SECONDS = 1.5
MEASURING_SCRIPT = """import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
sys.exit(status)"""
"""A small process in between, because a child's peak memory starts from its parent's."""


class Cost(NamedTuple):
    seconds: float
    memory_megabytes: float
    """The peak of its largest process."""


def build_tables(environment: BenchmarkEnvironment) -> Iterator[Table]:
    bulk, others = [], {}
    for size, people in PEOPLE.items():
        people = max(environment.scale_count(people), 2)
        faces = [
            render_poses(environment, person + 1, POSES[:PHOTOS_PER_PERSON], size) for person in range(FACES[size])
        ]
        with environment.create_site(environment.engines[0]) as site:
            directory = _link_photos(
                site["data_dir"] / "people", list(islice(cycle(_save_photos(site, faces)), people))
            )
            report = "--report", directory / "report.html"
            commands: dict[str, list[str | Path]] = {
                "import": [directory],
                "reindex": [],
                "evaluate": [directory, *report],
            }
            for name, arguments in commands.items():
                if name == "reindex":
                    if size != WEBCAM:  # It reads only the stored crops.
                        continue
                    _execute_sql(site, "DELETE FROM templates")
                before = _measure_engine_rate(environment, name, faces)
                cost = _run_command(site, name, *arguments)
                own, rate = (
                    max(before, _measure_engine_rate(environment, name, faces)),
                    PHOTOS_PER_PERSON * people / cost.seconds,
                )
                figures = f"{PHOTOS_PER_PERSON * people:,}", f"{own:.0f}", f"{rate:.0f} ({rate / own:.0%})"
                bulk.append([f"`{name}`, {size}", *figures, f"{cost.memory_megabytes:.0f}"])
            if size == WEBCAM:
                others = _measure_other_commands(environment, site, sorted((directory / "0").iterdir()))
    yield Table("Bulk commands, photos per second", ["Command", "Photos", "Engine alone", "Whole run", "Peak MB"], bulk)
    rows = [[f"`{name}`", f"{cost.seconds:.1f}", f"{cost.memory_megabytes:.0f}"] for name, cost in others.items()]
    yield Table("Other commands", ["Command", "Seconds", "Peak MB"], rows)


def _measure_other_commands(
    environment: BenchmarkEnvironment, site: SiteSettings, photos: list[Path]
) -> dict[str, Cost]:
    costs, data_directory = {}, site["data_dir"]

    def measure_command(name: str, *arguments: str | Path, site: SiteSettings = site) -> None:
        costs[name] = _run_command(site, name, *arguments)

    with environment.create_site(environment.engines[0]) as empty, environment.serve(empty) as server:
        remote = {"url": server.url, "api_key": server.key}
        measure_command("enroll", "ann", *photos, site=remote)
        measure_command("verify", "ann", photos[0], site=remote)
        measure_command("identify", photos[0], site=remote)
    real = [
        paths[:PHOTOS_PER_PERSON]
        for paths in list_people(environment.shared / "faces/lfw-train").values()
        if len(paths) >= PHOTOS_PER_PERSON
    ]
    measure_command("train", _link_photos(data_directory / "real", real[: 30 if environment.smoke else FITTED_PEOPLE]))
    measure_command("backup", data_directory / "backup")
    with environment.create_site(environment.engines[0]) as other:
        shutil.copy(data_directory / KEY_FILE, other["data_dir"])
        measure_command("restore", data_directory / "backup", site=other)
    measure_command("keys create", "door", "--scope", "verify")
    measure_command("keys rotate")
    _execute_sql(site, "UPDATE users SET enrolled_at = 0")
    measure_command("purge", "--days", "1", "--yes")
    return costs


def _run_command(site: SiteSettings, name: str, *arguments: str | Path) -> Cost:
    command = [sys.executable, "-c", MEASURING_SCRIPT, *EVENLIGHT_COMMAND, *name.split(), *arguments]
    result = subprocess.run(command, env=build_variables(site), capture_output=True, text=True)
    # `train` has done all its work when it finds the result no better.
    if result.returncode and "No profile was written" not in result.stderr:
        raise SystemExit(f"`{name}` exited with {result.returncode}: {result.stderr}")
    return Cost(*map(float, result.stdout.split()))


def _execute_sql(site: SiteSettings, statement: str) -> None:
    with closing(sqlite3.connect(site["data_dir"] / SQLITE_FILE)) as database, database:
        database.execute(statement)


def _save_photos(site: SiteSettings, faces: list[list[bytes]]) -> list[list[Path]]:
    paths = [
        [site["data_dir"] / f"{face}-{photo}.jpg" for photo in range(PHOTOS_PER_PERSON)] for face in range(len(faces))
    ]
    for own, photos in zip(paths, faces, strict=True):
        for path, photo in zip(own, photos, strict=True):
            path.write_bytes(photo)
    return paths


def _link_photos(directory: Path, people: list[list[Path]]) -> Path:
    for index, paths in enumerate(people):
        (directory / str(index)).mkdir(parents=True)
        for path in paths:
            (directory / str(index) / path.name).symlink_to(path)
    return directory


def _measure_engine_rate(environment: BenchmarkEnvironment, command: str, faces: list[list[bytes]]) -> float:
    """Return photos per second when every core does nothing but the engine's calls for that command."""
    config = EngineConfig(environment.engines[0], model_dir=environment.shared / "models")
    work = partial(_run_engine_loop, faces=faces, seconds=0.1 if environment.smoke else ENGINE_SECONDS)
    loops = map_in_processes(work, [command] * count_usable_cores(), setup=partial(load_engine, config), label=command)
    return sum(rate for _, rate in loops)


def _run_engine_loop(engine: Engine, command: str, faces: list[list[bytes]], seconds: float) -> float:
    def enroll_photos(photos: Sequence[bytes]) -> Draft:
        return build_draft(engine, extract_candidates(engine, [*map(Upload, photos)]), [], 0.001)

    def evaluate_photos(photos: Sequence[bytes]) -> None:
        *own, probe = engine.embed([engine.detect_face(p, enrolling=p is not photos[-1]).crop for p in photos])
        engine.screen(own, target_far=0.001)
        engine.decide(engine.build_template(own), [probe], 0.001)

    jobs: dict[str, Callable[[list[bytes]], object]] = {
        "import": enroll_photos,
        "reindex": partial(rebuild_template, engine),
        "evaluate": evaluate_photos,
    }
    crops = [enroll_photos(photos).crops for photos in faces]
    inputs, elapsed, done = cycle(crops if command == "reindex" else faces), 0.0, 0
    while elapsed < seconds:
        elapsed += measure_milliseconds(jobs[command], next(inputs)) / 1000
        done += PHOTOS_PER_PERSON
    return done / elapsed
