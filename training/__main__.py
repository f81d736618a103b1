"""Rebuild or check the files that ship in the wheel. An interrupted step resumes from its last checkpoint."""

import argparse
import pkgutil

NETWORK_STEPS = {
    "detection": "training.detection.export:build_detection_networks",
    "corpus": "training.embedding.preparation:write_corpus",
    "embedding": "training.embedding.recipe:train_networks",
    "export": "training.embedding.export:export_networks",
}
PROFILE_STEPS = {"profiles": "training.profiles:fit_profile", "check": "training.check:check_profile"}
"""Steps are imported on demand: profiles need no PyTorch, and `embedding` does not need the service."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("step", choices=NETWORK_STEPS | PROFILE_STEPS)
    parser.add_argument("--only", nargs="+", metavar="PROFILE", help="for profiles and check, such as builtin or full")
    args = parser.parse_args()
    run_step = pkgutil.resolve_name((NETWORK_STEPS | PROFILE_STEPS)[args.step])
    if args.step in NETWORK_STEPS:
        run_step()
    else:
        for name in args.only or pkgutil.resolve_name("training.profiles:ENGINES"):
            run_step(name)


if __name__ == "__main__":
    main()
