"""Train the student: each block alone on the teacher's input and output, then end to end with the true labels.

The teachers' losses stay to the end. They hold what was learned from real attacks, which composed scenes cannot teach.
"""

from collections.abc import Iterator

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from training.liveness.distillation import generate_examples
from training.liveness.network import Student, scale_levels
from training.optimization import Schedule, optimize_network
from training.paths import BUILD_DIRECTORY

BLOCK_SCHEDULE = Schedule(step_count=1900, batch_size=12, muon_rate=0.03, adam_rate=0.02)
END_TO_END_SCHEDULE = Schedule(step_count=1350, batch_size=16, muon_rate=0.004, adam_rate=0.002, weight_decay=0)
BLOCK_BATCH_DIVISORS = (3, 4, 3, 2, 2, 2, 1, 1, 1)
"""A block with more cells in each image learns from a smaller part of the batch."""
BATCH_NORM_FREEZE_FRACTION = 0.5
"""Of the block phase. From there on the running statistics are used, since a small batch's are too noisy to fit."""
FEATURE_WEIGHTS = (0, 1, 0, 0, 0, 2, 0, 2, 0.5)
LOG_ODDS_WEIGHT, LABEL_WEIGHT = 0.15, 0.4
WEIGHTS_PATH = BUILD_DIRECTORY / "liveness.safetensors"


def train_student(blocks: Schedule = BLOCK_SCHEDULE, end_to_end: Schedule = END_TO_END_SCHEDULE) -> None:
    """Train on the corpus for the schedules `blocks` and `end_to_end`, and write WEIGHTS_PATH."""
    torch.manual_seed(0)
    student = Student()
    optimize_network("liveness-blocks", student, lambda steps: _generate_block_losses(student, blocks, steps), blocks)

    def generate_losses(steps: range) -> Iterator[Tensor]:
        new_steps = range(blocks.step_count + steps.start, blocks.step_count + steps.stop)
        return _generate_end_to_end_losses(student, end_to_end, new_steps)

    optimize_network("liveness", student, generate_losses, end_to_end)
    save_file({name: weight.cpu().contiguous() for name, weight in student.state_dict().items()}, WEIGHTS_PATH)


def _generate_block_losses(student: Student, schedule: Schedule, steps: range) -> Iterator[Tensor]:
    """Yield each block's error on the teacher's previous feature map, then the error of the imitated log odds."""
    for step, examples in zip(steps, generate_examples(schedule.batch_size, steps), strict=True):
        student.train(step < BATCH_NORM_FREEZE_FRACTION * schedule.step_count)
        inputs = zip([scale_levels(examples.views), *examples.features[:-1]], BLOCK_BATCH_DIVISORS, strict=True)
        *outputs, head = (
            block(x[: len(x) // divisor]) for block, (x, divisor) in zip(student.blocks, inputs, strict=True)
        )
        pairs = zip([*outputs, student.adapter(head)], examples.features, strict=True)
        errors = [_compute_relative_error(output, target) for output, target in pairs]
        log_odds = student.output(student.hidden(head))[:, 0]
        yield torch.stack([*errors, LOG_ODDS_WEIGHT * functional.smooth_l1_loss(log_odds, examples.log_odds)])


def _generate_end_to_end_losses(student: Student, schedule: Schedule, steps: range) -> Iterator[Tensor]:
    """Yield the weighted errors of some feature maps, of the imitated log odds, and of the predicted labels."""
    student.eval()
    for examples in generate_examples(schedule.batch_size, steps):
        outputs = [scale_levels(examples.views)]
        for block in student.blocks:
            outputs.append(block(outputs[-1]))
        terms = zip(FEATURE_WEIGHTS, [*outputs[1:-1], student.adapter(outputs[-1])], examples.features, strict=True)
        imitated, predicted = student.output(student.hidden(outputs[-1])).unbind(1)
        yield torch.stack(
            [
                *(weight * _compute_relative_error(output, target) for weight, output, target in terms if weight),
                LOG_ODDS_WEIGHT * functional.smooth_l1_loss(imitated, examples.log_odds),
                LABEL_WEIGHT * functional.binary_cross_entropy_with_logits(predicted, examples.is_live),
            ]
        )


def _compute_relative_error(output: Tensor, target: Tensor) -> Tensor:
    """Return the mean squared error of `output` against the leading rows of `target`, over its variance."""
    rows = target[: len(output)]
    return functional.mse_loss(output, rows) / rows.var()
