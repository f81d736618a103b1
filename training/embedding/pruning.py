"""Structured pruning of the blocks' hidden channels, by error per unit of cost (after Hassibi and Stork 1993).

The remaining channels are refitted by least squares.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from training.embedding.networks import Block

GROUP_SIZE = 16
"""Channels are removed in groups, since ONNX Runtime's fast 8-bit filters need a multiple of this."""
EXPANSION_COST, FILTER_COST = 12, 40
"""Estimated costs of requantizing and of filtering one hidden value, in multiplications."""


class BlockStatistics(NamedTuple):
    """Measured on one block over a sample of inputs."""

    mean: Tensor
    covariance: Tensor
    """Of its hidden values."""
    sensitivity: Tensor
    """The quadratic form that turns an error in its output into the embedding's squared error."""
    cost: int
    """Multiplications for each hidden channel."""


class PruningStep(NamedTuple):
    error: float
    """What removing one more group adds to the embedding's squared error."""
    kept: Tensor
    weights: Tensor
    """Of the block's last layer, refitted."""


def prune_blocks(network: nn.Module, batches: Iterable[Tensor], fraction: float) -> None:
    """Remove `fraction` of the blocks' cost from `network`, in place, measuring it on the inputs in `batches`."""
    blocks = [module for module in network.modules() if isinstance(module, Block)]
    statistics = dict(zip(blocks, _measure_blocks(network, blocks, batches), strict=True))
    candidates = {block: list(_generate_steps(block, stats)) for block, stats in statistics.items()}
    remaining_cost, chosen = fraction * sum(len(stats.mean) * stats.cost for stats in statistics.values()), {}
    while remaining_cost > 0:
        block = min(
            filter(candidates.get, blocks), key=lambda block: candidates[block][0].error / statistics[block].cost
        )
        chosen[block], remaining_cost = candidates[block].pop(0), remaining_cost - GROUP_SIZE * statistics[block].cost
    for block, step in chosen.items():
        expansion, _, depthwise, _, projection = block.branch
        projection.bias.data += (projection.weight.data.flatten(1) - step.weights * step.kept) @ statistics[block].mean
        projection.weight, depthwise.groups = nn.Parameter(step.weights[:, step.kept, None, None]), int(step.kept.sum())
        for layer in (expansion, depthwise):
            layer.weight, layer.bias = (nn.Parameter(values.data[step.kept]) for values in (layer.weight, layer.bias))


def _measure_blocks(
    network: nn.Module, blocks: Sequence[Block], batches: Iterable[Tensor]
) -> Iterator[BlockStatistics]:
    activations: dict[nn.Module, tuple[Tensor, Tensor]] = {}
    layers, moments = [block.branch[-1] for block in blocks], list[list[tuple[Tensor, ...]]]()
    hooks = [
        layer.register_forward_hook(lambda entry, x, y: activations.update({entry: (x[0].detach(), y)}))
        for layer in layers
    ]
    for planes in batches:
        embeddings = network(planes)
        hidden, outputs = zip(*map(activations.get, layers), strict=True)
        gradients = torch.autograd.grad(embeddings, outputs, torch.randn_like(embeddings))
        rows = ([planes.transpose(0, 1).flatten(1) for planes in pair] for pair in zip(hidden, gradients, strict=True))
        moments.append([(values.mean(1), values.cov(), gradient @ gradient.T) for values, gradient in rows])
    for hook in hooks:
        hook.remove()
    for block, entry in zip(blocks, zip(*moments, strict=True), strict=True):
        expansion, _, depthwise, _, projection = block.branch
        cost = (
            depthwise.stride[0] ** 2 * (expansion.in_channels + EXPANSION_COST) + projection.out_channels + FILTER_COST
        )
        mean, covariance, sensitivity = (torch.stack(parts).mean(0) for parts in zip(*entry, strict=True))
        yield BlockStatistics(mean, covariance, sensitivity, cost * activations[projection][1][0, 0].numel())


def _generate_steps(block: Block, stats: BlockStatistics) -> Iterator[PruningStep]:
    """Yield successively smaller blocks, each without the previous one's least important group."""
    covariance, sensitivity = stats.covariance.double(), stats.sensitivity.double()
    inverse = (covariance + torch.full_like(covariance[0], 1e-4 * covariance.diag().mean()).diag()).inverse()
    weights, kept = block.branch[-1].weight.data.flatten(1).double(), torch.ones_like(stats.mean, dtype=torch.bool)
    while kept.sum() > GROUP_SIZE:
        total = 0.0
        for _ in range(GROUP_SIZE):
            error, channel = ((weights * (sensitivity @ weights)).sum(0) / inverse.diag()).where(kept, torch.inf).min(0)
            coefficients = inverse[channel] / inverse[channel, channel]
            weights, inverse = (matrix - matrix[:, channel].outer(coefficients) for matrix in (weights, inverse))
            kept[channel], total = False, total + float(error)
        yield PruningStep(total, kept.clone(), weights.float())
