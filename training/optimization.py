"""The training loop of every network: seeded and resumable, on a GPU if there is one."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.data import DataLoader

from training.paths import BUILD_DIRECTORY

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
HAS_BFLOAT16 = DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
"""Emulated bfloat16 is slower than float32."""
PRECISION = torch.bfloat16 if HAS_BFLOAT16 else torch.float32
CHECKPOINT_INTERVAL_SECONDS = 30
WARMUP_STEPS = 100

LossGenerator = Callable[[range], Iterator[Tensor]]
"""Yields a loss on a new batch for each step in the range: a scalar, or a vector whose sum is minimized."""


@dataclass(frozen=True)
class Schedule:
    step_count: int
    batch_size: int
    muon_rate: float = 0.02
    adam_rate: float = 0.002
    """For biases, depthwise filters and narrow output layers."""
    weight_decay: float = 0.02

    def compute_rate_factor(self, step: int) -> float:
        """Return the learning rates' factor at `step`: a warm-up, a plateau, then a linear decay over the last 80%."""
        return min((step + 1) / WARMUP_STEPS, 1, (1 - step / self.step_count) / 0.8)


def generate_batches(
    generate_example: Callable[[np.random.Generator], Sequence[NDArray[np.floating]]],
    batch_size: int,
    steps: range,
    worker_count: int,
) -> Iterator[list[Tensor]]:
    """Yield a batch of `generate_example`'s results for each of `steps`, seeded by the step and made in workers."""

    def generate_batch(step: int) -> list[Tensor]:
        cv2.setNumThreads(0)
        rng = np.random.default_rng(step)
        examples = [generate_example(rng) for _ in range(batch_size)]
        return [torch.tensor(np.array(field, np.float32)) for field in zip(*examples, strict=True)]

    loader = DataLoader(
        steps, None, collate_fn=generate_batch, num_workers=worker_count, multiprocessing_context="fork"
    )
    for fields in loader:
        yield [field.to(DEVICE) for field in fields]


def optimize_network(
    name: str,
    network: nn.Module,
    generate_losses: LossGenerator,
    schedule: Schedule,
    rate_scales: Mapping[nn.Module, float] | None = None,
) -> None:
    """Train `network` in place, resuming from the checkpoint `name` if it exists.

    `rate_scales` splits `network` into submodules, each with a factor on both learning rates.
    """
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    network.to(DEVICE, memory_format=torch.channels_last).train()
    muon_groups: dict[tuple[float, torch.Size], list[Tensor]] = defaultdict(list)
    adam_groups: dict[float, list[Tensor]] = defaultdict(list)
    for module, scale in (rate_scales or {network: 1}).items():
        for layer in module.modules():
            for weight in layer.parameters(recurse=False):
                # Orthogonalization suits neither depthwise filters nor a few outputs with separate meanings.
                is_dense = weight.ndim > 1 and len(weight) >= 16 and getattr(layer, "groups", 1) == 1
                (muon_groups[scale, weight.shape] if is_dense else adam_groups[scale]).append(weight)
    momenta = [
        torch.zeros(len(weights), shape[0], shape[1:].numel(), device=DEVICE)
        for (_, shape), weights in muon_groups.items()
    ]
    adam_parameters = [{"params": weights} for weights in adam_groups.values()]
    adam = torch.optim.AdamW(adam_parameters, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
    path, first_step = BUILD_DIRECTORY / f"{name}.pt", 0
    if path.exists():
        first_step, state, momenta, adam_state = torch.load(path, DEVICE)
        network.load_state_dict(state)
        adam.load_state_dict(adam_state)

    torch.manual_seed(first_step + 1)
    steps, recent_losses = range(first_step, schedule.step_count), []
    deadline = time.monotonic() + CHECKPOINT_INTERVAL_SECONDS
    # With no steps left, zip never starts the generator, so no data is prepared.
    for step, loss in zip(steps, generate_losses(steps), strict=False):
        loss.sum().backward()
        factor = schedule.compute_rate_factor(step)
        for ((scale, _), weights), momentum in zip(muon_groups.items(), momenta, strict=True):
            _apply_muon(weights, momentum, schedule.muon_rate * scale * factor, schedule.weight_decay)
        for scale, group in zip(adam_groups, adam.param_groups, strict=True):
            group["lr"] = schedule.adam_rate * scale * factor
        adam.step()
        network.zero_grad()
        recent_losses.append(loss.detach().flatten())
        if time.monotonic() > deadline or step + 1 == schedule.step_count:
            torch.save((step + 1, network.state_dict(), momenta, adam.state_dict()), path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
            means = map("{:.4f}".format, torch.stack(recent_losses[-50:]).mean(0).tolist())
            print(time.strftime("%X"), name, f"{step + 1}/{schedule.step_count}", *means, flush=True)
            recent_losses, deadline = [], time.monotonic() + CHECKPOINT_INTERVAL_SECONDS
    network.eval()


def _apply_muon(weights: Sequence[Tensor], momentum: Tensor, rate: float, weight_decay: float) -> None:
    """Apply one step of Muon (Jordan and others 2024) to `weights` of one shape. PyTorch's takes no convolutions."""
    with torch.no_grad():
        gradient = torch.stack([weight.grad for weight in weights]).flatten(2)
        update = gradient.lerp(momentum.lerp_(gradient, 0.07), 0.93)
        update = (update / (update.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(PRECISION)
        is_tall = update.shape[1] > update.shape[2]
        update = update.mT if is_tall else update
        for _ in range(5):
            gram = update @ update.mT
            update = update.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445)
        for weight, change in zip(weights, update.mT if is_tall else update, strict=True):
            weight.mul_(1 - rate * weight_decay).sub_(change.reshape(weight.shape), alpha=rate)
