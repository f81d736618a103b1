import numpy as np
import pytest

from service.engine import EngineConfig, FacePipeline, load_engine


@pytest.fixture(scope="session", params=["builtin", "full"])
def engine(request):
    directory = request.getfixturevalue("full_model_directory") if request.param == "full" else None
    return load_engine(EngineConfig(request.param, model_dir=directory))


@pytest.fixture(scope="session")
def pipeline():
    return FacePipeline(EngineConfig())


@pytest.fixture(scope="session")
def embed_photos():
    def embed(engine, photos):
        return engine.embed([face.crop for face in engine.detect_faces(photos)])

    return embed


@pytest.fixture(scope="session")
def measure_error_rates():
    def measure(engine, people, target_far):
        """Return the FRR and the FAR among the embeddings of `people`, each enrolled from their first three."""
        false_rejects, false_accepts = [], []
        for genuine in people:
            template = engine.build_template(genuine[:3])
            threshold = engine.compute_threshold(template, target_far).value
            impostors = [photo for other in people if other is not genuine for photo in other]
            false_rejects += list(engine.score_probes(template, genuine[3:]) < threshold)
            false_accepts += list(engine.score_probes(template, impostors) >= threshold)
        return np.mean(false_rejects), np.mean(false_accepts)

    return measure
