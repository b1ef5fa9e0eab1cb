import shutil

import pytest
from playwright.sync_api import Error, sync_playwright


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
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def open_page(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        assert not faults
        return page

    yield open_page
    page.close()
    assert not faults
