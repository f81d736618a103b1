"""Compare the shipped network with its teachers on scenes of people that neither training nor calibration used."""

import numpy as np

from service.engine.network import SHIPPED_DIRECTORY, Network
from service.evaluation.tables import Table, format_percent
from training.liveness.corpus import load_corpus
from training.liveness.scenes import SceneKind, compose_scene
from training.paths import SHARED_DIRECTORY

SCENE_COUNT = 4000


def print_report() -> None:
    """Print the fraction of development scenes that pass, by kind of scene and by FairFace's race label."""
    corpus, rng = load_corpus("development"), np.random.default_rng(1)
    views, kinds, races = map(np.array, zip(*(compose_scene(corpus, rng) for _ in range(SCENE_COUNT)), strict=True))
    student = Network(SHIPPED_DIRECTORY / "liveness.onnx")
    teachers = [Network(path) for path in sorted((SHARED_DIRECTORY / "models").glob("MiniFASNet*.onnx"))]
    planes = views.transpose(0, 3, 1, 2)
    odds = np.exp([[teacher(view.astype(np.float32)) for teacher in teachers] for view in planes])
    passes = [np.array([student(view)[0] >= 0 for view in planes]), (odds[..., 1] / odds.sum(2)).mean(1) >= 0.5]
    subsets = {kind.name.lower(): kinds == kind for kind in SceneKind}
    for name, is_member in ("live", kinds == SceneKind.LIVE), ("attack", kinds != SceneKind.LIVE):
        subsets |= {f"{name}, {race or 'LFW'}": is_member & (races == race) for race in np.unique(races)}
    rows = [
        [name, str(subset.sum()), *(format_percent(is_passed[subset].mean()) for is_passed in passes)]
        for name, subset in subsets.items()
    ]
    print(Table("", ["Scenes", "Count", "Pass", "Pass the teachers"], rows).to_markdown())
