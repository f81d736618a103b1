"""Render an evaluation as one self-contained HTML page with no script."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files

from service.engine import Pixels, pack_crop, render_previews
from service.evaluation import figures
from service.evaluation.findings import Answer
from service.evaluation.liveness import LivenessEvaluation, build_file_tables, build_rate_table
from service.evaluation.plot import Plot
from service.evaluation.summary import RejectedFile, Summary
from service.evaluation.tables import Table, build_tables


@dataclass(frozen=True)
class Evaluation:
    """Also the schema of the JSON file."""

    version: str
    source: str
    people: int
    photos: int
    target_far: float
    answers: list[Answer]
    results: list[Summary]

    @property
    def skipped(self) -> list[RejectedFile]:
        return list(dict.fromkeys(file for summary in self.results for file in summary.skipped))


def render_report(evaluation: Evaluation, crop: Pixels) -> str:
    """Return the HTML page for `evaluation`, with `crop` shown under each normalization."""
    results = evaluation.results
    rejections = [[s.method, rejection.file, rejection.code] for s in results for rejection in s.refused]
    skipped = [[file.file, file.detail] for file in evaluation.skipped]
    sections = [
        *map(_render_answer, evaluation.answers),
        *(_render_section(table.title, _render_table(table)) for table in build_tables(results)),
        _render_section("Curves", _render_curves(results)),
        _render_section("Scores", _render_histograms(results)),
        _render_section("One face under each normalization", _render_previews(crop)),
        _render_details(Table("Rejected photos", ["Method", "File", "Reason"], rejections)),
        _render_details(Table("Skipped files", ["File", "Reason"], skipped)),
    ]
    introduction = (
        f"{evaluation.people:,} people and {evaluation.photos:,} photos, measured by Evenlight {evaluation.version}. "
        "A genuine trial compares a photo with its own person's enrollment, and an impostor trial with someone else's."
    )
    return _render_page(evaluation.source, introduction, sections)


def render_liveness_report(evaluation: LivenessEvaluation) -> str:
    """Return the HTML page for a liveness `evaluation`."""
    rates = build_rate_table(evaluation)
    sections = [
        _render_section(rates.title, _render_table(rates)),
        *map(_render_details, build_file_tables(evaluation)),
    ]
    introduction = f"Each photo is one attempt, measured by Evenlight {evaluation.version}."
    return _render_page(evaluation.source, introduction, sections)


def _render_page(source: str, introduction: str, sections: Iterable[str]) -> str:
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>Evenlight evaluation of {escape(source)}</title>
<style>{files(__package__).joinpath("report.css").read_text("utf-8")}</style>
<h1>Evaluation of <code>{escape(source)}</code></h1>
<p>{escape(introduction)}</p>
{"".join(sections)}
</html>
"""


def _render_section(title: str, body: str) -> str:
    return f"<h2>{escape(title)}</h2>\n{body}\n" if body else ""


def _render_answer(answer: Answer) -> str:
    findings = "".join(f"<li>{escape(finding)}</li>" for finding in answer.findings)
    settings = f"<p>The setting to copy:</p><pre>{escape(answer.settings)}</pre>" if answer.settings else ""
    return f'<section class="answer">{_render_section(answer.title, f"<ul>{findings}</ul>{settings}")}</section>\n'


def _render_table(table: Table) -> str:
    def render_row(tag: str, cells: list[str]) -> str:
        pairs = zip(table.header, cells, strict=True)  # A narrow screen stacks the cells, each with its label.
        return "<tr>" + "".join(f'<{tag} data-label="{escape(k)}">{escape(v)}</{tag}>' for k, v in pairs) + "</tr>"

    body = "".join(render_row("td", cells) for cells in table.rows)
    grid = f"<table><thead>{render_row('th', table.header)}</thead><tbody>{body}</tbody></table>"
    return f'<div class="table">{grid}</div>' + "".join(f'<p class="note">{escape(note)}</p>' for note in table.notes)


def _render_details(table: Table) -> str:
    summary = f"<summary>{escape(table.title)} ({len(table.rows):,})</summary>"
    return f"<details>{summary}{_render_table(table)}</details>\n" if table.rows else ""


def _render_curves(results: Sequence[Summary]) -> str:
    plots = {}
    if any(summary.separation for summary in results):
        plots["ROC: higher is better"] = figures.plot_roc(results)
        plots["DET: lower is better, and the EER lies on the diagonal"] = figures.plot_det(results)
    if any(point.far for summary in results for point in summary.operating_points):
        plots["The FAR holds under the diagonal"] = figures.plot_far_calibration(results)
    legend = _render_legend((summary.method, figures.get_series_style(index)) for index, summary in enumerate(results))
    return legend + _render_charts(plots) if plots else ""


def _render_histograms(results: Sequence[Summary]) -> str:
    legend = _render_legend([("impostor", "impostor"), ("genuine", "genuine")])
    return legend + _render_charts({summary.method: figures.plot_histogram(summary) for summary in results})


def _render_legend(entries: Iterable[tuple[str, str]]) -> str:
    keys = (
        f'<li><svg viewBox="0 0 28 8"><polyline class="{style}" points="0,4 28,4"/></svg>{escape(name)}</li>'
        for name, style in entries
    )
    return f'<ul class="legend">{"".join(keys)}</ul>'


def _render_charts(plots: dict[str, Plot]) -> str:
    return _render_figures("charts", {caption: plot.to_svg() for caption, plot in plots.items()})


def _render_previews(crop: Pixels) -> str:
    def render_image(pixels: Pixels) -> str:
        return f'<img alt="" src="data:image/png;base64,{base64.b64encode(pack_crop(pixels)).decode()}">'

    return _render_figures(
        "strip", {name: render_image(pixels) for name, pixels in ({"aligned": crop} | render_previews(crop)).items()}
    )


def _render_figures(style: str, images: dict[str, str]) -> str:
    items = (f"<figure><figcaption>{escape(name)}</figcaption>{markup}</figure>" for name, markup in images.items())
    return f'<div class="{style}">{"".join(items)}</div>'
