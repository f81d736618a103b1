"""The report's charts."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist

import numpy as np

from service.evaluation.plot import Axis, Plot, compute_ticks
from service.evaluation.summary import Summary
from service.evaluation.tables import format_percent

COLOUR_COUNT, DASH_COUNT = 8, 3
"""The number of classes that report.css defines."""
DET_TICKS = (0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8)


def get_series_style(index: int) -> str:
    """Return the CSS classes of the method at `index`."""
    return f"colour{index % COLOUR_COUNT} dash{index // COLOUR_COUNT % DASH_COUNT}"


def plot_roc(summaries: Sequence[Summary]) -> Plot:
    points = [point for summary in summaries if summary.separation for point in summary.separation.curve]
    worst = max(0.01, *(frr for _, frr in points))
    accepted = _build_rate_axis("True accept rate", [1 - tick for tick in compute_ticks(0, worst)])
    plot = Plot(_build_log_axis("False accept rate", [far for far, _ in points]), accepted)
    _draw_curves(plot, summaries, lambda frr: 1 - frr)
    return plot


def plot_det(summaries: Sequence[Summary]) -> Plot:
    probit = NormalDist().inv_cdf
    plot = Plot(
        _build_rate_axis("False accept rate", DET_TICKS, probit),
        _build_rate_axis("False reject rate", DET_TICKS, probit),
    )
    plot.draw_line([(0, 0), (1, 1)], "guide")
    _draw_curves(plot, summaries, float)
    return plot


def plot_far_calibration(summaries: Sequence[Summary]) -> Plot:
    rates = [[(point.target_far, point.far) for point in s.operating_points if point.far] for s in summaries]
    targets = [target for series in rates for target, _ in series]
    span = [min(targets) / 10]
    plot = Plot(_build_log_axis("Target FAR", span), _build_log_axis("Measured FAR", span))
    plot.draw_line([(0, 0), (1, 1)], "guide")
    for index, series in enumerate(rates):
        # Offset each series, so that the intervals do not overlap.
        shift = 1.6 ** ((index + 0.5) / len(rates) - 0.5)
        plot.draw_line([(target * shift, rate.value) for target, rate in series], get_series_style(index))
        for target, rate in series:
            plot.draw_line(
                [(target * shift, rate.low), (target * shift, rate.high)], f"interval {get_series_style(index)}"
            )
            plot.draw_dot((target * shift, rate.value), get_series_style(index))
    return plot


def plot_histogram(summary: Summary) -> Plot:
    bins, has_threshold = summary.histogram, bool(summary.operating_points)
    span = [*bins.edges, 0] if has_threshold else bins.edges
    ticks = {tick: f"{tick:g}" for tick in compute_ticks(min(span), max(span))}
    y_axis = _build_rate_axis("Fraction of trials", compute_ticks(0, max(0.01, *bins.genuine, *bins.impostor)))
    plot = Plot(Axis("Score minus threshold" if has_threshold else "Correlation", ticks), y_axis)
    for style, heights in (("impostor", bins.impostor), ("genuine", bins.genuine)):
        plot.draw_line(zip(np.repeat(bins.edges, 2), [0, *np.repeat(heights, 2), 0], strict=True), style)
    if has_threshold:
        plot.draw_line([(0, 0), (0, math.inf)], "guide")
    return plot


def _draw_curves(plot: Plot, summaries: Sequence[Summary], height: Callable[[float], float]) -> None:
    for index, summary in enumerate(summaries):
        if summary.separation:
            plot.draw_line([(far, height(frr)) for far, frr in summary.separation.curve], get_series_style(index))


def _build_rate_axis(title: str, ticks: Iterable[float], scale: Callable[[float], float] = float) -> Axis:
    return Axis(title, {tick: format_percent(tick) for tick in ticks}, scale)


def _build_log_axis(title: str, rates: Iterable[float]) -> Axis:
    """Ticks are the powers of ten from below the minimum of `rates` up to 1."""
    minimum = math.floor(math.log10(min(0.1, *rates)))
    return _build_rate_axis(title, [10.0**power for power in range(minimum, 1)], math.log10)
