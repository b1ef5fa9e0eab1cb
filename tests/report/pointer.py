"""Using the page as a person would."""

CANVAS, MOMENT = ".scene canvas", ".moment b"
# Tests wait for conditions. This many seconds only end a wait that would never end.
PATIENCE = 120
# The page draws in the frame after an action, and in the next if that has changed a size.
# A task that is queued in a frame runs after all that the frame draws.
DRAWN = """new Promise(done =>
    requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))"""


def settle(page):
    """Wait until the browser has drawn what it owes."""
    page.evaluate(DRAWN)


def picture(page):
    """The main cloud."""
    settle(page)
    return page.locator(CANVAS).first.evaluate("canvas => canvas.toDataURL()")


def point_at(page, selector, across, down=0.5):
    target = page.locator(selector).first
    settle(page)  # An earlier action may still scroll the page.
    target.scroll_into_view_if_needed()
    settle(page)
    box = target.bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def click(page, selector, across, down=0.5):
    page.mouse.click(*point_at(page, selector, across, down))
    settle(page)


def lit_rows(page):
    """The rows that stand out in the first cloud."""
    return set(page.evaluate("litRows(DATA.runs[0]).filter(row => clouds[0].indexOf.has(row))"))


def number(text):
    return float(text.replace(",", "").replace("−", "-"))


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    settle(page)
    return page.evaluate("document.documentElement.scrollWidth") <= 360
