"""Prune the starting checkpoint, and train the three networks on one stream of examples.

Both embedding networks regress the teacher's embedding of the clean face. They therefore share one output space, and
an output is shorter when the photo shows less.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from training.embedding.distillation import ExampleGenerator, Examples
from training.embedding.networks import (
    FIRST_STAGE_MARGIN,
    WINDOW_SIZE,
    Normalization,
    build_distortion_classifier,
    build_embedding_network,
    build_first_stage_network,
    build_hint_adapters,
    remove_margin,
)
from training.embedding.pruning import prune_blocks
from training.embedding.sampling import SITE_SIZE
from training.optimization import DEVICE, HAS_BFLOAT16, PRECISION, Schedule, optimize_network
from training.paths import BUILD_DIRECTORY, SHARED_DIRECTORY

SCHEDULE = Schedule(step_count=20_000, batch_size=512, muon_rate=0.005, adam_rate=0.0012)
BATCH_NORM_RATE_SCALE = 4
PRUNED_FRACTION = 0.29
INITIAL_HINT_WEIGHT = 0.4
"""Of the feature maps' loss. It decays to 0 halfway through, which frees all capacity for the embedding."""
IMPOSTOR_WEIGHT = 4
WEIGHTS_PATH = BUILD_DIRECTORY / "recognition.safetensors"


class RecognitionNetworks(nn.Module):
    def __init__(self, hidden_widths: Sequence[int]) -> None:
        super().__init__()
        self.embedding, self.classifier = build_embedding_network(hidden_widths), build_distortion_classifier()
        self.first_stage, self.adapters = build_first_stage_network(), build_hint_adapters()
        self.normalization = Normalization(WINDOW_SIZE, WINDOW_SIZE)
        self.narrow_normalization = Normalization(
            WINDOW_SIZE - FIRST_STAGE_MARGIN, WINDOW_SIZE - 2 * FIRST_STAGE_MARGIN
        )

    def forward(self, examples: Examples, hint_weight: Tensor) -> Tensor:
        """Return the loss terms: three of the embedding network, three of the first-stage one, and the classifier's."""
        planes = self.normalization(examples.windows).to(PRECISION, memory_format=torch.channels_last)
        narrow = self.narrow_normalization(remove_margin(examples.windows))
        with torch.autocast(DEVICE.type, PRECISION, enabled=HAS_BFLOAT16):
            outputs, logits = self.embedding(planes), self.classifier(planes)
            *hints, first_stage = self.first_stage(narrow.to(PRECISION, memory_format=torch.channels_last))
            hints = [adapter(hint) for adapter, hint in zip(self.adapters, hints, strict=True)]
        *feature_maps, embeddings = examples.targets
        return torch.stack(
            [
                *_compute_losses(outputs, examples.targets, hint_weight),
                *_compute_losses([*hints, first_stage], [*map(remove_margin, feature_maps), embeddings], hint_weight),
                functional.binary_cross_entropy_with_logits(logits.float(), examples.labels),
            ]
        )


def _compute_losses(outputs: list[Tensor], targets: list[Tensor], hint_weight: Tensor) -> list[Tensor]:
    """Return the embedding's error, the feature maps' error, and the similarity that impostors gain at one site.

    Errors are each example's root mean square: squared, degraded photos would outweigh ordinary ones.
    """
    *hint_errors, error = (
        ((output.float() - target).square().flatten(1).mean(1) + 1e-3).sqrt().mean()
        for output, target in zip(outputs, targets, strict=True)
    )
    student, teacher = (functional.normalize(x[-1].float()).unflatten(0, (-1, SITE_SIZE)) for x in (outputs, targets))
    excess = (student @ student.mT - teacher @ teacher.mT).relu()
    return [error, hint_weight * torch.stack(hint_errors).mean(), IMPOSTOR_WEIGHT * excess.square().mean()]


def load_networks(state: dict[str, Tensor]) -> RecognitionNetworks:
    """Return networks with the weights in `state`. Those that it lacks start from random values."""
    names = ["embedding.0.4", *(f"embedding.{index}" for index in range(1, 15))]
    networks = RecognitionNetworks([len(state[f"{name}.branch.0.bias"]) for name in names])
    networks.load_state_dict(state, strict=False)
    return networks


def train_networks(schedule: Schedule = SCHEDULE) -> None:
    """Train on the corpus for `schedule`, and write WEIGHTS_PATH."""
    generator, pruned_path = ExampleGenerator(), BUILD_DIRECTORY / "pruned.safetensors"
    if not pruned_path.exists():
        start = load_file(SHARED_DIRECTORY / "models" / "student-checkpoint.safetensors")
        networks = load_networks({f"embedding.{name}": weight for name, weight in start.items()}).to(DEVICE)
        batches = (networks.normalization(batch.windows) for batch in islice(generator.generate_batches(64), 16))
        prune_blocks(nn.Sequential(*networks.embedding), batches, PRUNED_FRACTION)
        save_file(_copy_state(networks), pruned_path)
    networks = load_networks(load_file(pruned_path))
    compute_losses = torch.compile(networks, dynamic=False, disable=DEVICE.type != "cuda")

    def generate_losses(steps: range) -> Iterator[Tensor]:
        for step, examples in zip(steps, generator.generate_batches(schedule.batch_size), strict=False):
            hint_weight = INITIAL_HINT_WEIGHT * max(1 - 2 * step / schedule.step_count, 0)
            yield compute_losses(examples, torch.full((), hint_weight, device=DEVICE))

    from_scratch = networks.first_stage, networks.adapters, networks.classifier
    rate_scales = {networks.embedding: 1} | dict.fromkeys(from_scratch, BATCH_NORM_RATE_SCALE)
    optimize_network("recognition", networks, generate_losses, schedule, rate_scales)
    save_file(_copy_state(networks), WEIGHTS_PATH)


def _copy_state(network: nn.Module) -> dict[str, Tensor]:
    return {name: weight.cpu().contiguous() for name, weight in network.state_dict().items()}
