"""Fit the engine's profile to photos from your own camera, and write it only if it does better than the shipped one.

Use people and lighting that are representative of the deployment: the FAR then holds for such impostors.
"""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from service.choices import ENGINE_NAMES
from service.datasets.photos import list_people, read_photo
from service.engine import FacePipeline, Pixels, UnusableImageError, write_profile
from service.errors import SetupError
from service.evaluation.tables import Table, format_percent
from service.fitting import SiteFit, fit_site_profile
from service.parallel import map_in_processes
from service.settings import PREFIX, load_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, help="a directory of <person>/<photo>")
    parser.add_argument("--out", type=Path, help="where to put the profile (default: profiles/ in the data directory)")
    parser.add_argument("--engine", choices=ENGINE_NAMES, help=f"default: {PREFIX}ENGINE")
    parser.add_argument("--normalization", help=f"for the classic engine (default: {PREFIX}NORMALIZATION)")
    parser.add_argument("--seed", type=int, default=0, help="the same photos and seed give the same profile")


def run(args: argparse.Namespace) -> int:
    settings = load_settings(engine=args.engine, normalization=args.normalization)
    config, directory = settings.build_engine_config(), (args.out or settings.data_dir / "profiles").absolute()
    person_by_path = {path: person for person, paths in list_people(args.directory).items() for path in paths}
    crops, people = [], []
    for path, crop in map_in_processes(
        _extract_crop, person_by_path, setup=partial(FacePipeline, config), label="Detecting faces"
    ):
        if isinstance(crop, UnusableImageError):
            print(f"Skipped {path}: {crop}", file=sys.stderr)
        else:
            crops.append(crop)
            people.append(person_by_path[path])
    fit = fit_site_profile(config, crops, people, settings.target_far, args.seed)
    table = _build_comparison_table(fit)
    print(f"{table.title}\n\n{table.to_markdown()}\n")
    if fit.rejection_reason:
        raise SetupError(
            f"No profile was written, because {fit.rejection_reason}. Keep the shipped one, or try with more people."
        )
    profile = write_profile(replace(config, profile_dir=directory), fit.profile)
    print(f"Fitted {profile} to {len(crops)} photos of {len(set(people))} people.")
    print(f"To use it, set {PREFIX}PROFILE_DIR={directory} and run `evenlight reindex`, then `evenlight serve`.")
    return 0


def _build_comparison_table(fit: SiteFit) -> Table:
    rows = [
        [name, format_percent(rates.far), format_percent(rates.frr), f"{rates.cllr:.3f}"]
        for name, rates in (("Shipped", fit.shipped_rates), ("New", fit.fitted_rates))
        if rates
    ]
    title = (
        f"On people held out from the fitting, at a target FAR of {format_percent(fit.target_far)} (lower is better):"
    )
    return Table(title, ["Profile", "FAR", "FRR", "Cllr"], rows)


def _extract_crop(pipeline: FacePipeline, path: Path) -> Pixels | UnusableImageError:
    try:
        return pipeline.detect_face(read_photo(path)).crop
    except UnusableImageError as error:
        return error
