"""Residual layers for the small networks."""

from collections.abc import Sequence

from torch import Tensor, nn


def build_convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


def build_downsampling(inputs: int, outputs: int, size: int = 3) -> nn.Sequential:
    return nn.Sequential(*build_convolution(inputs, outputs, size, 2), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *build_convolution(width, width), nn.ReLU(inplace=True), *build_convolution(width, width)
        )
        nn.init.constant_(self.branch[-1].weight, 0.3)

    def forward(self, planes: Tensor) -> Tensor:
        return (self.branch(planes) + planes).relu_()


def build_trunk(inputs: int, widths: Sequence[int], depths: Sequence[int]) -> nn.Sequential:
    """Return a 5x5 stem, then a convolution and `depths` residual blocks for each of `widths`, all at stride 2."""
    layers: list[nn.Module] = [build_downsampling(inputs, widths[0], 5)]
    for before, width, depth in zip(widths, widths[1:], depths, strict=False):
        layers += [build_downsampling(before, width), *(Residual(width) for _ in range(depth))]
    return nn.Sequential(*layers)
