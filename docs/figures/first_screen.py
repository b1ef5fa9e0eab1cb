"""Save the first screen of a report as a picture: python first_screen.py REPORT.html PICTURE.png"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

WIDTH, MARGIN = 1280, 24


def save_first_screen(report: Path, picture: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 1000}, device_scale_factor=1.5)
        page.goto(report.resolve().as_uri())
        bottom = page.locator(".verdict").evaluate("part => part.getBoundingClientRect().bottom")
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": bottom + MARGIN - 1}
        page.screenshot(path=picture, clip=clip)


if __name__ == "__main__":
    save_first_screen(*map(Path, sys.argv[1:]))
