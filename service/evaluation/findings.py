"""Summarize each engine's results in sentences, and recommend at most one engine and target FAR."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from service.evaluation.matchers import Method
from service.evaluation.metrics import Rate
from service.evaluation.summary import OperatingPoint, Summary
from service.evaluation.tables import format_percent
from service.settings import PREFIX

MIN_PEOPLE = 10
"""In the impostor trials. One person's trials are correlated, so many trials of fewer people measure no FAR."""
MIN_GENUINE_TRIALS = 30
MAX_RECOMMENDED_FRR = 0.2


@dataclass(frozen=True)
class Answer:
    title: str
    findings: list[str]
    settings: str | None
    """Environment variables. None unless this is the recommended engine."""


def build_answers(results: Sequence[tuple[Method, Summary]]) -> list[Answer]:
    """Return an answer for each engine in `results`. At most one has `settings`."""
    choices = {method: _choose_operating_point(method, summary) for method, summary in results}
    frrs = {method: point.frr for method, (point, _) in choices.items() if point and point.frr}
    recommended, answers = _choose_method(frrs), []
    for method, summary in results:
        (point, advice), settings = choices[method], None
        findings = [*_describe_verification(_get_point(summary, method), summary), *_describe_identification(summary)]
        if point and recommended:
            if method == recommended:
                settings = _format_settings(method, point.target_far)
            if len(results) > 1:
                comparison = f"Use {recommended.name}: no other engine that met the target had a clearly lower FRR."
                advice = f"{comparison} {advice}" if settings else comparison
        title = f"{method.name}, at a target false accept rate (FAR) of {format_percent(method.target_far)}"
        answers.append(Answer(title, [*findings, advice], settings))
    return answers


def _choose_method(frrs: dict[Method, Rate]) -> Method | None:
    """Prefer the default engine, or else the first, unless its FRR lies above another's whole interval."""
    if not frrs:
        return None
    preferred = min(frrs, key=lambda method: method.config.name != "builtin")
    best = min(frrs, key=lambda method: frrs[method].value)
    return best if frrs[best].high < frrs[preferred].value else preferred


def _choose_operating_point(method: Method, summary: Summary) -> tuple[OperatingPoint | None, str]:
    """Return the point to recommend, if any, and why. It is never above the target: impostors may be more alike."""
    current, target = _get_point(summary, method), format_percent(method.target_far)
    if current.frr and current.frr.low > MAX_RECOMMENDED_FRR:
        return None, _explain_high_frr(current.frr, summary)
    if shortfall := _find_shortfall(method, summary):
        return None, f"No setting is recommended: that requires at least {shortfall}."
    points = summary.operating_points
    passing = [p for p in points if p.target_far <= method.target_far and p.far and p.far.value <= method.target_far]
    if not passing:
        return None, f"No setting is recommended: no tested target keeps the measured FAR under {target}."
    chosen = passing[0]
    if chosen.frr and chosen.frr.value > MAX_RECOMMENDED_FRR:
        return None, _explain_high_frr(chosen.frr, summary)
    if chosen != current:
        advice = f"To keep the measured FAR under {target}, set the target to {format_percent(chosen.target_far)}."
        return chosen, f"{advice} {_describe_point(chosen)}"
    return chosen, " ".join([f"Keep {target}.", *_suggest_alternative(current, summary)])


def _find_shortfall(method: Method, summary: Summary) -> str | None:
    """Describe the first sample size that is too small to support a recommendation."""
    for actual, required, noun in (
        (summary.impostor_trials, _compute_required_trials(method.target_far), "impostor trials"),
        (summary.impostor_people, MIN_PEOPLE, "people"),
        (summary.genuine_trials, MIN_GENUINE_TRIALS, "genuine trials"),
    ):
        if actual < required:
            return f"{required:,} {noun}, and this run has {actual:,}"
    return None


def _explain_high_frr(frr: Rate, summary: Summary) -> str:
    remedy = (
        "Most false rejects come from unusable photos: correct the causes that the report lists."
        if 2 * summary.unscored_genuine_trials > frr.errors
        else "Check the photos' labels, and enroll more photos per person from the same camera as the probes."
    )
    return f"No setting is recommended: an FRR of {format_percent(frr.value)} is too high for use. {remedy}"


def _suggest_alternative(current: OperatingPoint, summary: Summary) -> Iterator[str]:
    """Yield the adjacent higher target if it lowers the FRR, or else a lower one that the trials show to be free."""
    points = summary.operating_points
    index, reject_counts = points.index(current), [point.frr.errors if point.frr else 0 for point in points]
    if index and reject_counts[index - 1] < reject_counts[index]:
        looser = points[index - 1]
        yield f"Loosen it only if you can accept {format_percent(looser.target_far)}. {_describe_point(looser)}"
    elif index + 1 < len(points) and reject_counts[index + 1] == reject_counts[index]:
        stricter = points[index + 1]
        if stricter.far and stricter.far.high <= stricter.target_far:
            yield f"You could tighten it to {format_percent(stricter.target_far)}, which added no false rejects here."


def _describe_verification(point: OperatingPoint, summary: Summary) -> Iterator[str]:
    if point.far:
        yield f"Impostors were accepted in {_format_rate(point.far)}."
    if point.frr:
        unscored = summary.unscored_genuine_trials
        cause = f" In {unscored:,} of those, the photo or the enrollment could not be used." if unscored else ""
        yield f"Genuine users were rejected in {_format_rate(point.frr)}.{cause}"
    else:
        yield "There were no genuine trials: those require a second photo of an enrolled person."
    if point.far:
        yield _describe_target(point.far, point.target_far)
        if (pair := summary.most_confused) and pair.accepts > 1 and 2 * pair.accepts >= point.far.errors:
            yield (
                f"{pair.accepts:,} of the false accepts are between {pair.people[0]!r} and {pair.people[1]!r}. "
                "Check that they are two people, and that no photo is mislabelled."
            )


def _describe_target(far: Rate, target_far: float) -> str:
    if far.low > target_far:
        return "The target did not hold."
    if far.value > target_far:
        return "The target did not hold on these photos, though with so few people that may be chance."
    if far.high <= target_far:
        return "The target held."
    return f"The measured FAR is within the target, but these photos cannot rule out {format_percent(far.high)}."


def _describe_identification(summary: Summary) -> Iterator[str]:
    if (rates := summary.identification) and rates.owners_missed and rates.owners_misnamed and rates.strangers_named:
        yield (
            f"In 1:N identification among {rates.users:,} users, genuine users were missed in "
            f"{_format_rate(rates.owners_missed)}, of which {rates.owners_misnamed.errors:,} returned another user. "
            f"Impostors were identified as a user in {_format_rate(rates.strangers_named)}."
        )


def _describe_point(point: OperatingPoint) -> str:
    clauses = {"impostors were accepted": point.far, "genuine users were rejected": point.frr}
    return f"At that rate, {' and '.join(f'{text} in {_format_rate(r)}' for text, r in clauses.items() if r)}."


def _get_point(summary: Summary, method: Method) -> OperatingPoint:
    return next(point for point in summary.operating_points if point.target_far == method.target_far)


def _compute_required_trials(far: float) -> int:
    """The rule of three: the fewest error-free trials that bound a rate below `far` with 95% confidence."""
    return math.ceil(3 / far)


def _format_settings(method: Method, target_far: float) -> str:
    settings = {"ENGINE": method.config.name, "TARGET_FAR": f"{target_far:.12f}".rstrip("0")}
    if method.config.name == "classic":
        settings["NORMALIZATION"] = method.config.normalization
    return " ".join(f"{PREFIX}{name}={value}" for name, value in settings.items())


def _format_rate(rate: Rate) -> str:
    return f"{rate.errors:,} of {rate.trials:,} trials ({format_percent(rate.value)})"
