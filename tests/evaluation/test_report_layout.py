"""The HTML report in Chromium, at a phone's width."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from service.engine import EngineConfig, ImageErrorCode, UnusableImageError
from service.evaluation.findings import build_answers
from service.evaluation.matchers import Method
from service.evaluation.report import Evaluation, render_report
from service.evaluation.summary import summarize_trials
from service.evaluation.trials import Trials

LONG_NAME = "unbroken_name_" * 10
FIND_OVERFLOW = """() => [...document.querySelectorAll("html, body *:not(svg *)")]
  .filter((e) => e.getBoundingClientRect().right > innerWidth + 0.5
    || (e.clientWidth && e.scrollWidth > e.clientWidth + 1))
  .map((e) => e.tagName)"""
LIST_TEXT_COLOURS = """() => [...document.querySelectorAll("body *")]
  .filter((element) => [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim()))
  .flatMap((element) => {
    let backdrop = element;
    while (getComputedStyle(backdrop).backgroundColor === "rgba(0, 0, 0, 0)") backdrop = backdrop.parentElement;
    const style = getComputedStyle(element);
    const textColour = element instanceof SVGElement ? style.fill : style.color;
    const colours = [textColour, getComputedStyle(element, "::before").color];
    return colours.map((colour) => [colour, getComputedStyle(backdrop).backgroundColor]);
  })
  .map((pair) => pair.map((colour) => colour.match(/\\d+/g).map(Number)))"""


@pytest.fixture(scope="module")
def page(skip_or_fail):
    """A report with a recommendation, long names and a rejected photo."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        skip_or_fail("needs chromium on the PATH")
    method = Method(EngineConfig("classic", "fourier-real"), 0.001)
    claimed, actual = np.indices((60, 60)).reshape(2, -1)
    scores = np.random.default_rng(0).normal(np.where(claimed == actual, 6.0, -4.0))
    thresholds = {far: np.full(len(scores), -np.log10(far)) for far in method.fars}
    rejections = {LONG_NAME: UnusableImageError(ImageErrorCode.NO_FACE, "No face.")}
    summary = summarize_trials(
        method, Trials([LONG_NAME] * 60, claimed, actual, scores, thresholds, [], 60, rejections, 0)
    )
    evaluation = Evaluation("0", LONG_NAME, 60, 120, 0.001, build_answers([(method, summary)]), [summary])
    crop = np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"]).new_page()
        page.set_content(render_report(evaluation, crop))
        page.click("summary")
        yield page


@pytest.mark.parametrize("width", [320, 412])
def test_nothing_overflows_or_scrolls_horizontally(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    assert "EVENLIGHT_NORMALIZATION" in page.inner_text("pre")
    assert page.evaluate(FIND_OVERFLOW) == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_the_wcag_aa_contrast_ratio(page, scheme):
    page.emulate_media(color_scheme=scheme)
    srgb = np.array(page.evaluate(LIST_TEXT_COLOURS)) / 255
    luminance = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4) @ (0.2126, 0.7152, 0.0722)
    assert ((luminance.max(axis=1) + 0.05) / (luminance.min(axis=1) + 0.05)).min() >= 4.5
