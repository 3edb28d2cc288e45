import os
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from playwright.sync_api import sync_playwright

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="module")
def browser():
    """Real Chromium. Without one the tests fail: they are never skipped."""
    script = Path(__file__).parents[2] / "scripts" / "browser.sh"
    path = subprocess.check_output(["bash", script], text=True, env=os.environ | {"PYTHON": sys.executable}).strip()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML as a local file. The test fails on any console message, script error, dialog or request."""
    faults, pages = [], []

    def visit(html, width=1100, **options):
        file = tmp_path / f"page-{len(pages)}.html"
        file.write_text(html, encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        pages.append(page)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
        page.goto(file.as_uri())
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults
