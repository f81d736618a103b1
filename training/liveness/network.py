"""The student: inverted bottlenecks whose outputs have the shapes of the teachers', and a head with two outputs."""

import copy

from torch import Tensor, nn

from training.layers import build_convolution, build_downsampling

HEAD_WIDTH = 512


def scale_levels(views: Tensor) -> Tensor:
    return (views.float() - 128) / 64


def _build_depthwise(width: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(width, width, 3, stride, 1, groups=width, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True))


def _build_bottleneck(inputs: int, hidden: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        *build_convolution(inputs, hidden, 1),
        nn.ReLU(inplace=True),
        *_build_depthwise(hidden, stride),
        *build_convolution(hidden, outputs, 1),
    )


class _Residual(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.branch = _build_bottleneck(width, hidden, width)
        nn.init.constant_(self.branch[-1].weight, 0.3)

    def forward(self, planes: Tensor) -> Tensor:
        return planes + self.branch(planes)


class Student(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential(
            nn.Sequential(build_downsampling(3, 48), _build_depthwise(48), _build_bottleneck(48, 112, 64, 2)),
            nn.Sequential(_Residual(64, 32), _Residual(64, 32)),
            _build_bottleneck(64, 240, 128, 2),
            _Residual(128, 240),
            nn.Sequential(_Residual(128, 64), _Residual(128, 32)),
            nn.Sequential(_Residual(128, 96), _Residual(128, 64)),
            _build_bottleneck(128, 320, 128, 2),
            _Residual(128, 64),
            nn.Sequential(
                *build_convolution(128, HEAD_WIDTH, 1),
                nn.ReLU(inplace=True),
                nn.Conv2d(HEAD_WIDTH, HEAD_WIDTH, 5, groups=HEAD_WIDTH),
                nn.Flatten(),
            ),
        )
        self.adapter = nn.Linear(HEAD_WIDTH, 128)
        """To the teacher's last vector, for training only."""
        self.hidden = nn.Sequential(nn.Linear(HEAD_WIDTH, 96), nn.ReLU(inplace=True))
        self.output = nn.Linear(96, 2)
        """Two log odds of live: the first imitates the teachers, and the second predicts the scene's true label."""

    def forward(self, views: Tensor) -> Tensor:
        """Return the outputs for Nx3x80x80 BGR `views`, 0 to 255."""
        return self.output(self.hidden(self.blocks(scale_levels(views))))

    def select_imitation_output(self) -> nn.Module:
        """Return a copy whose one output predicts the teachers' log odds.

        The output that predicts the scenes' labels also learns the compositor, and refuses real live faces.
        """
        selected = copy.deepcopy(self).eval()
        selected.output = nn.Linear(self.output.in_features, 1)
        selected.output.load_state_dict({name: values[:1] for name, values in self.output.state_dict().items()})
        return selected
