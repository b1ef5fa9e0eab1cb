import shutil

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.report.pointer import PATIENCE, settle

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(
                executable_path=next(found, None), args=["--disable-gpu", "--disable-3d-apis"]
            )
        except Error as error:
            pytest.skip(f"Chromium is not installed, or does not start: {error.message[:200]}")
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Open HTML as a file. The test fails if the page logs an error or asks for anything."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 900}), []
    path = tmp_path / "report.html"
    page.set_default_timeout(1000 * PATIENCE)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    own = (path.as_uri(), "blob:")  # A blob is made by the page from its own data.
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))

    def open_page(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        settle(page)
        assert not faults
        return page

    yield open_page
    page.close()
    assert not faults
