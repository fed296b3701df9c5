"""The pages in a real browser."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import ROOT, Project
from support.browser import chromium

import gapwright

pytestmark = pytest.mark.slow

MARKUP = "</title></style><img src=x onerror=\"document.title='!'\"><script>x</script>{{7*7}}&lt;"


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    project, made = Project(tmp_path_factory.mktemp("pages")), {}

    def keep(name):
        made[f"{name} run"] = Path(project.record.run_dir, "report.html")
        made[f"{name} profile"] = project.folder / f"{name}.html"
        made[f"{name} profile"].write_text(gapwright.profile(project.source).to_html(), "utf-8")

    project.impute(ROOT / "data" / "bike_rentals.csv", '"*": sample')
    keep("bikes")
    project.refusal(ROOT / "data" / "bike_rentals.csv")
    keep("failed")
    random = np.random.default_rng(0)
    wide = pd.DataFrame(random.normal(size=(200, 500))).add_prefix("sensor_")
    project.impute(wide.mask(random.random(wide.shape) < 0.1).to_csv(index=False), '"*": keep')
    keep("wide")
    hostile = pa.table({MARKUP: [MARKUP, None, "?"] * 20, "w" * 300: [1.5, None, 2] * 20})
    quoted = MARKUP.replace("'", "''")
    about = f"name: '{quoted}'\ndescription: '{quoted}'\ntags: ['{quoted}']"
    project.impute(hostile, '"*": mode', about, output="out.parquet")
    keep("hostile")
    return made


def test_pages_load_nothing_log_nothing_and_fit_the_screen(browser, pages):
    tab, requests, complaints = browser.new_page(), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", complaints.append)
    tab.on("pageerror", complaints.append)
    for name, path in pages.items():
        tab.goto(path.as_uri())
        tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for width in (1280, 740, 360):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") == width, name
        assert tab.locator(".map path").count() > 0, name
        assert path.stat().st_size < 1_000_000
    assert (requests, complaints) == ([path.as_uri() for path in pages.values()], [])


@pytest.mark.parametrize("name", ["hostile run", "hostile profile"])
def test_users_text_stays_text(browser, pages, name):
    tab = browser.new_page()
    tab.goto(pages[name].as_uri())
    assert tab.locator("img, script").count() == 0
    assert MARKUP in tab.locator(".row b").all_inner_texts()


def test_a_notebook_shows_both_and_keeps_its_own_style(browser, project):
    record = project.impute(ROOT / "data" / "penguins.csv", '"*": mode')
    cells = record._repr_html_() + gapwright.profile(project.source)._repr_html_()
    tab = browser.new_page()
    tab.set_content(f"<h1 style='font-size:medium'>Notes</h1>{cells}")
    assert [frame.inner_text("h1") for frame in tab.frames] == ["Notes", "job", "penguins.csv"]
    assert tab.evaluate(
        "[document.styleSheets.length, getComputedStyle(document.body).margin]"
    ) == [0, "8px"]
    Path(record.run_dir, "report.html").unlink()
    assert record._repr_html_() is None
