"""Measure passive liveness on directories of live and attack photos, in the terms of ISO/IEC 30107-3."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from pathlib import Path

from service import __version__
from service.datasets.photos import list_files, read_photo
from service.engine import EngineConfig, FacePipeline, UnusableImageError
from service.engine.liveness.passive import decide_passive_liveness
from service.errors import SetupError
from service.evaluation.tables import Table, format_percent
from service.parallel import map_in_processes


@dataclass(frozen=True)
class ScoredPhoto:
    file: str
    group: str
    """The first-level subdirectory, such as a camera or a kind of attack. Empty for a photo outside any."""
    is_attack: bool
    score: float
    live: bool

    @property
    def is_error(self) -> bool:
        return self.live == self.is_attack


@dataclass(frozen=True)
class UnscoredPhoto:
    file: str
    code: str


@dataclass(frozen=True)
class LivenessEvaluation:
    """Also the schema of the JSON file. A rate is None if its directory was not given."""

    version: str
    source: str
    apcer: float | None
    bpcer: float | None
    scored: list[ScoredPhoto]
    unscored: list[UnscoredPhoto]


def evaluate_liveness(config: EngineConfig, live: Path | None, attack: Path | None) -> LivenessEvaluation:
    """Score each photo under `live` and `attack` as one attempt. Raise `SetupError` if either has no usable photo."""
    roots = [root.resolve() for root in (live, attack) if root]
    if any(inner.is_relative_to(outer) for inner, outer in permutations(roots, 2)):
        raise SetupError(f"{live} and {attack} overlap. Keep live and attack photos in separate directories.")
    listings = [(root, _list_photos(root), is_attack) for root, is_attack in ((live, False), (attack, True)) if root]
    scored, unscored, rates = [], [], {}
    for root, paths, is_attack in listings:
        results = list(_score_photos(config, root, paths, is_attack=is_attack))
        photos = [result for result in results if isinstance(result, ScoredPhoto)]
        failures = [result for result in results if isinstance(result, UnscoredPhoto)]
        if not photos:
            raise SetupError(f"No photo in {root} can be used. The first is {failures[0].file!r}: {failures[0].code}")
        rates[is_attack] = sum(photo.is_error for photo in photos) / len(photos)
        scored += photos
        unscored += failures
    source = " and ".join(str(root) for root, _, _ in listings)
    return LivenessEvaluation(__version__, source, rates.get(True), rates.get(False), scored, unscored)


def build_rate_table(evaluation: LivenessEvaluation) -> Table:
    """Return the BPCER and the APCER of `evaluation`, each followed by its groups' if there are several."""
    rows = []
    for is_attack, name, metric in (False, "Live", "BPCER"), (True, "Attack", "APCER"):
        groups = defaultdict(list)
        for photo in (photos := [photo for photo in evaluation.scored if photo.is_attack == is_attack]):
            groups[f"{name}: {photo.group or '.'}"].append(photo)
        for label, members in ({name: photos} | (groups if len(groups) > 1 else {})).items():
            if members:
                error_count = sum(photo.is_error for photo in members)
                counts = f"{error_count:,} of {len(members):,}"
                rows.append([label, metric, format_percent(error_count / len(members)), counts])
    notes = (
        "BPCER, the bona fide presentation classification error rate: live photos refused as not_live.",
        "APCER, the attack presentation classification error rate: attacks that passed. Plan for the worst kind.",
        f"Photos that the service would reject before this check are excluded: {len(evaluation.unscored):,}.",
    )
    return Table("Passive liveness", ["Photos", "Metric", "Rate", "Errors"], rows, notes)


def build_file_tables(evaluation: LivenessEvaluation) -> list[Table]:
    """Return the misclassified photos of `evaluation`, then the excluded ones."""
    errors = [[x.file, "passed" if x.live else "not_live", f"{x.score:.1f}"] for x in evaluation.scored if x.is_error]
    return [
        Table("Misclassified photos", ["File", "Result", "Score"], errors),
        Table("Excluded photos", ["File", "Reason"], [[photo.file, photo.code] for photo in evaluation.unscored]),
    ]


def _list_photos(root: Path) -> list[Path]:
    if not root.is_dir():
        raise SetupError(f"{root} is not a directory.")
    if not (paths := list_files(root)):
        raise SetupError(f"{root} contains no photos. For a video, save its frames as images.")
    return paths


def _score_photos(
    config: EngineConfig, root: Path, paths: Sequence[Path], *, is_attack: bool
) -> Iterator[ScoredPhoto | UnscoredPhoto]:
    job = partial(_score_photo, root=root, is_attack=is_attack)
    return (result for _, result in map_in_processes(job, paths, setup=partial(FacePipeline, config), label="Scoring"))


def _score_photo(pipeline: FacePipeline, path: Path, *, root: Path, is_attack: bool) -> ScoredPhoto | UnscoredPhoto:
    try:
        decision = decide_passive_liveness([pipeline.detect_face(read_photo(path), score_liveness=True)])
    except UnusableImageError as error:
        return UnscoredPhoto(str(path), error.code)
    group = "".join(path.relative_to(root).parent.parts[:1])
    return ScoredPhoto(str(path), group, is_attack, decision.score, decision.live)
