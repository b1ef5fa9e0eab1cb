"""Using the page as a person would."""

CANVAS, MOMENT = ".scene canvas", ".moment b"


def picture(page):
    """The main cloud, once the browser has drawn what it owes."""
    return page.locator(CANVAS).first.evaluate(
        "canvas => new Promise(done => requestAnimationFrame(() => done(canvas.toDataURL())))"
    )


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def point_at(page, selector, across, down=0.5):
    target = page.locator(selector).first
    target.scroll_into_view_if_needed()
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
