import csv
import glob
import random
import shutil

import pytest
import tomli_w
from playwright.sync_api import sync_playwright

from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.outcome import Histogram
from oddfellows.coordinator.report.page import Pages
from oddfellows.coordinator.report.view import View
from support.commands import oddfellows

SCRIPT = "<script>alert(1)</script>"
IMAGE = '"><img src=x onerror=alert(2)>'
FORMULA = "=1+1"
HEADING = "<b>病房</b> $x^{$"
JOB = {
    "algorithm": "hbos",
    "id": "id",
    "top": 4,
    "epsilon": 8.0,
    "columns": {
        HEADING: {"values": ["cardiac", "renal", SCRIPT, FORMULA]},
        "age": {"range": [0, 120]},
        "<i>place": {
            "cluster": "dbscan",
            "of": {SCRIPT: [0, 100], "$y^{$": [0, 100]},
            "radius": 5,
            "min_samples": 10,
            "epsilon": 4,
        },
    },
}
ODD_ROWS = {"north": {IMAGE: SCRIPT, FORMULA: FORMULA}, "south": {"south-odd": SCRIPT}}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "job.toml").write_text(tomli_w.dumps(JOB), encoding="utf-8")
    for site, odd in ODD_ROWS.items():
        draw = random.Random(site)
        with (folder / f"{site}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", HEADING, "age", SCRIPT, "$y^{$"])
            for row in range(2000):
                ward, age = draw.choice(["cardiac", "renal"]), draw.randrange(40, 60)
                writer.writerow([f"{site}-{row}", ward, age, draw.gauss(30, 2), draw.gauss(60, 2)])
            writer.writerows([row, ward, 115, 95, 5] for row, ward in odd.items())
    parties = [f"--party={site}={site}.csv" for site in ODD_ROWS]
    oddfellows("simulate", "job.toml", *parties, "--out", "out", cwd=folder)
    return folder / "out"


def chromium():
    names = ["chromium", "chromium-browser", "google-chrome"]
    names += glob.glob("/Applications/Google Chrome.app/Contents/MacOS/*")  # noqa: PTH207
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, "Chromium is missing; `make test` installs it"
    return found


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--disable-gpu", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=chromium(), args=flags)


@pytest.fixture
def visit(browser):
    """Open a report, which must draw every chart, run no script and ask for nothing else."""
    page = browser.new_page(offline=True)
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))

    def visit(path):
        page.goto(path.as_uri())
        assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]
        assert page.locator("script, b, i, td img").count() == 0
        assert page.evaluate("[...document.images].every(i => i.naturalWidth && i.height > 15)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield visit
    page.close()


def test_a_sites_page_shows_its_own_outliers_as_text(out, visit):
    page = visit(out / "north/report.html")
    answer = page.inner_text("#answer")
    assert IMAGE in answer
    assert f"{HEADING} = {SCRIPT}" in answer
    assert "south-" not in page.content()
    assert page.locator("#counts h3").all_inner_texts() == [*JOB["columns"], "Clusters of <i>place"]
    assert SCRIPT in page.locator("#counts .labels span").all_inner_texts()
    assert page.locator(".clusters img").count() == 1
    assert "ε 8, 1 exact job" in page.inner_text("#spent")
    assert "which of its own rows" in page.inner_text("#learned")
    assert "select" in page.inner_text("#phases")


def test_the_coordinators_files_name_no_row(out, visit):
    page = visit(out / "report.html")
    assert page.locator("#counts img").count() == 4
    assert page.locator("#answer table").count() == 0
    files = {path.name: path.read_text(encoding="utf-8") for path in out.glob("*.*")}
    assert set(files) == {"report.html", "counts.csv"}
    assert not any(
        row in text for text in files.values() for row in ("north-", "south-", "onerror")
    )


def test_a_formula_stays_text_in_every_csv_file(out):
    for name in ("counts.csv", "north/counts.csv", "north/outliers.csv", "north/scores.csv"):
        with (out / name).open(encoding="utf-8", newline="") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        assert f"'{FORMULA}" in cells
        assert not any(cell.startswith("=") for cell in cells)


def test_the_page_of_a_very_wide_job_stays_small(tmp_path, visit):
    columns = {f"{'long' * 40}{number}": {"range": [0, 1]} for number in range(500)}
    job = load_job({"epsilon": 1.0, "columns": {"hashed": {"buckets": 50_000}, **columns}})

    def histogram(column, *shape):
        cells = range(shape[0] * shape[-1] if len(shape) == 2 else shape[0])
        counts = [cell % 50 - 9 for cell in cells]
        labels = [f"{cell} to {cell + 1}" for cell in cells]
        return Histogram(column=column, labels=labels, counts=counts, noise_scale=9, shape=shape)

    histograms = [histogram("hashed", 50_002), histogram("a × b", 12, 9)]
    histograms += [histogram(name, 24 if place else 9_000) for place, name in enumerate(columns)]
    view = View("north", "job", job, {}, {}, {}, {}, histograms)
    (tmp_path / "report.html").write_text(Pages().render(view), encoding="utf-8")
    assert (tmp_path / "report.html").stat().st_size < 2e6
    assert "these and 453 more" in visit(tmp_path / "report.html").inner_text("#counts")
