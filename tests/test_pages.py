"""The pages, opened in a real headless Chromium."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from runs_support import essays, graded, model, score

import aes_triage
from aes_triage.inference.model import load_model
from aes_triage.reporting.pages import write_model_page

MARKUP = "</script><img src=x onerror=alert(1)>'\"{{7*7}}&amp;"
LIMIT = 3_000_000


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("There is no chromium on PATH.")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Open a page with every fold unfolded. The test fails on any console message, dialog or request."""
    context, faults = browser.new_context(offline=True, viewport={"width": 1280, "height": 720}), []

    def open_page(path):
        page = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('.fold').forEach(fold => fold.open = true)")
        page.wait_for_function("() => [...document.querySelectorAll('canvas')].every(c => Chart.getChart(c))")
        assert not re.search(r"\b(nan|NaN|None|null)\b", page.inner_text("body"))
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    data = essays(1200).with_columns(
        group=pl.Series(["few"] * 4 + ["north", "north", "south", "south"] * 299)
    )
    return score(data, tmp_path_factory.mktemp("pages") / "run", defer_below=0.7)


def share(value):
    return f"{value:.1%}"


def chart(page, title, index=0):
    """What the chart library holds for each series of a chart."""
    canvas = page.locator(f'canvas[aria-label="{title}"]').nth(index)
    return dict(canvas.evaluate("c => Chart.getChart(c).data.datasets.map(d => [d.label, d.data])"))


def test_the_first_screen_has_the_numbers_of_report_json(visit, run):
    page, report = visit(run.folder / "report.html"), json.loads((run.folder / "report.json").read_bytes())
    for count in ("items", "accepted", "deferred", "audit", "to_review"):
        assert page.inner_text(f"#{count}") == f"{report[count]:,}"
    for rate in ("coverage", "expected_risk", "observed_risk"):
        assert page.inner_text(f"#{rate}") == share(report[rate])
    assert page.inner_text("#certified") == "–"
    assert sum(map(int, page.locator("#reasons td + td").all_inner_texts())) == report["deferred"]
    assert page.evaluate("document.querySelector('.cards').getBoundingClientRect().bottom < innerHeight")
    for name, figures in report["prompts"].items():
        row = page.locator(".overview tr", has_text=name).inner_text()
        assert all(share(figures[rate]) in row for rate in ("coverage", "expected_risk", "observed_risk"))


def test_the_slider_shows_the_curve_of_report_json(visit, run):
    page, curve = visit(run.folder / "report.html"), run.report["curve"]
    assert page.inner_text("[data-stop=accepted]") == page.inner_text("#accepted")
    page.press("#threshold", "ArrowRight")
    assert page.inner_text("#command").endswith("--defer-below 0.71")
    for step in (0, 55, 90):
        page.fill("#threshold", str(step))
        assert page.inner_text("[data-stop=accepted]") == f"{curve['accepted'][step]:,}"
        assert page.inner_text("[data-stop=deferred]") == f"{1200 - curve['accepted'][step]:,}"
        for rate in ("expected_risk", "observed_risk"):
            assert page.inner_text(f"[data-stop={rate}]") == share(curve[rate][step])
        handle = chart(page, "Error rate against the share accepted")["Slider"]
        assert handle == [[curve["coverage"][step], curve["expected_risk"][step]]]


@pytest.mark.skipif(not shutil.which("sh"), reason="It needs a POSIX shell.")
def test_the_sliders_command_does_what_the_slider_shows(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = score(
        essays(200, ("wide",)), "-a b'$(touch x);`touch x`", review_budget="20%", tolerance={"wide": 5}
    )
    page = visit(run.folder.resolve() / "report.html")
    page.fill("#threshold", "75")
    command = page.inner_text("#command").replace(
        "aes-triage", f"{shlex.quote(sys.executable)} -m aes_triage", 1
    )
    subprocess.run(["sh", "-c", command], check=True, capture_output=True)
    report = json.loads((run.folder / "report.json").read_bytes())
    assert page.inner_text("[data-stop=accepted]") == str(report["accepted"]) != "0"
    assert page.inner_text("[data-stop=expected_risk]") == share(report["expected_risk"])
    assert not (tmp_path / "x").exists()


def test_charts_and_tables_match_the_scores_file(visit, run):
    page = visit(run.folder / "report.html")
    scores = run.scores.filter(pl.col("prompt") == "rivers").drop_nulls("score")
    given = np.bincount(scores["score"], minlength=5)[1:] / len(scores)
    assert chart(page, "Scores against training")["This batch"] == pytest.approx(given, abs=1e-4)
    assert list(chart(page, "Does doubt find the errors?")) == ["Total", "Data", "Model"]
    agreed = page.locator(".matrix").first.locator(".same").all_inner_texts()
    assert sum(map(int, agreed)) == (scores["score"] == scores["human_score"]).sum()
    assert f"{aes_triage.evaluate(run.folder)['qwk']:.3f}" in page.locator(".explained").first.inner_text()
    groups = page.locator(".groups").first
    assert (
        share(run.report["groups"]["north"]["deferral_rate"])
        in groups.locator("tr", has_text="north").inner_text()
    )
    assert groups.locator("tr", has_text="few").inner_text().split() == [
        "few",
        "under",
        "10",
        *["masked"] * 3,
    ]


def test_printing_opens_and_draws_every_prompt(visit, tmp_path):
    run = score(essays(30, ("rivers", "trains", "wide")), tmp_path / "run")
    page = visit(run.folder / "report.html")
    page.reload()
    count = "() => Object.keys(Chart.instances).length"
    assert page.evaluate(count) < page.locator("canvas").count()
    assert page.pdf().startswith(b"%PDF")
    assert page.evaluate(count) == page.locator("canvas").count()


def test_no_student_text_or_id_unless_asked(tmp_path):
    data = essays(60).with_columns(id=pl.format("pupil-{}", "id"))
    plain = (score(data, tmp_path / "run", defer_below=1).folder / "report.html").read_text("utf-8")
    assert "pupil-" not in plain and not any(text[:30] in plain for text in data["text"])


def test_markup_stays_text(visit, tmp_path):
    data = essays(160, ("rivers",), seed=0).with_columns(
        prompt=pl.lit(f"p{MARKUP}"), label=pl.format("{}{}", pl.col("score") > 2, pl.lit(MARKUP))
    )
    aes_triage.train(data.drop("score"), out=tmp_path / "model", method="bayes", encoder="none")
    data = (
        data.drop("score")
        .head(25)
        .with_columns(
            id=pl.lit(f"i{MARKUP}"), group=pl.lit(f"g{MARKUP}"), text=pl.col("text") + f" t{MARKUP}"
        )
    )
    run = aes_triage.score(
        data,
        model=tmp_path / "model",
        out=tmp_path / "run",
        review_budget=20,
        report_text=True,
        no_guards=True,
    )
    page = visit(run.folder / "report.html")
    for start in ("p", "i", "g", " t", "true"):
        assert f"{start}{MARKUP}" in page.inner_text("main")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert "holds student text" in page.inner_text("footer")


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, run, tmp_path):
    html = (run.folder / "report.html").read_text("utf-8")
    (tmp_path / "forged.html").write_text(
        html.replace("<main>", "<main><script>window.ran = 1</script>"), "utf-8"
    )
    with browser.new_page() as page:
        page.goto((tmp_path / "forged.html").as_uri())
        assert page.evaluate("[typeof window.ran, typeof Chart]") == ["undefined", "function"]


def test_a_certificate_is_told_apart_from_the_forecast(visit, tmp_path):
    run = score(essays(200).drop("score"), tmp_path / "run", max_error=0.25)
    page = visit(run.folder / "report.html")
    shown = [page.inner_text(f"#{name}") for name in ("expected_risk", "certified", "observed_risk")]
    assert shown == [share(run.report["expected_risk"]), "≤ 25.0%", "–"]
    assert "give up the certified guarantee" in page.inner_text("#choice")


@pytest.mark.parametrize(
    ("data", "kind", "said"),
    [
        (essays(3), "points", "too few to rely on"),
        (essays(60, ("wide",)), "points", "Nearly all answers to prompt wide are deferred"),
        (essays(60, ("noise",)), "points", "No threshold would accept"),
        (essays(4).with_columns(text=pl.lit("")), "points", "Blank"),
        (essays(4).with_columns(prompt=pl.lit("other")), "points", "Unknown prompt"),
        (essays(300, ("rivers",), qualities=(0.8, 1)), "points", "Needs attention\nDrift"),
        (
            essays(300, ("rivers",)).with_columns(pl.col("score").shuffle(0)),
            "points",
            "clearly above the expected",
        ),
        *(
            (graded(kind, essays(60, ("rivers",))), kind, "Where they differ")
            for kind in ("labels", "continuous")
        ),
    ],
    ids=["three", "wide", "unfit", "blank", "unknown", "drift", "misjudged", "labels", "continuous"],
)
def test_odd_runs_open_cleanly_and_say_what_happened(visit, tmp_path, data, kind, said):
    run = score(data, tmp_path / "run", kind)
    page = visit(run.folder / "report.html")
    assert said in page.inner_text("main")
    assert page.inner_text("#deferred") == str(run.report["deferred"])


def test_the_model_card_shows_the_held_out_quality(visit, tmp_path):
    trained = load_model(model())
    write_model_page(trained, tmp_path / "card.html")
    page = visit(tmp_path / "card.html")
    assert page.inner_text("#qwk") == f"{np.mean([q['qwk'] for q in trained.graphs[0].quality]):.3f}"
    assert "clearly fail the criteria for use on prompt noise" in page.inner_text(".status")


def test_hundreds_of_prompts_and_groups_make_a_small_page(browser, tmp_path):
    random, rows = np.random.default_rng(0), np.arange(150_000)
    human = random.integers(61, size=len(rows))
    frame = pl.DataFrame(
        {"prompt": rows % 300, "group": rows // 300 % 25 + rows % 20 * 25, "human": human}
    ).with_columns(
        pl.format("{} {}", "prompt", pl.lit("<長>" * 40)).alias("prompt"),
        pl.format("{} {}", "group", pl.lit("<長>" * 40)).alias("group"),
        machine=human + random.normal(0, 9, len(rows)),
        confidence=random.random(len(rows)),
    )
    result = aes_triage.evaluate(frame, html=tmp_path / "page.html", resamples=100)
    assert (tmp_path / "page.html").stat().st_size < LIMIT
    with browser.new_page() as page:
        page.goto((tmp_path / "page.html").as_uri())
        assert page.inner_text("#qwk") == f"{result['qwk']:.3f}"
        assert "400 more rows are not shown" in page.inner_text("main")
