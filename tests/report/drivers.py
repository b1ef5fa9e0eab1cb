"""One way to use a page in both browsers. Playwright cannot steer the Firefox that people have."""

import gc
import json
import time
import warnings
from contextlib import contextmanager

from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

_LISTENER = """<head><script>
const faults = [];
for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
  addEventListener(kind, (event) => faults.push(`${kind}: ${event.message ?? event.reason}`));
}</script>"""
_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Driver:
    """A subclass gives `load`, `resize`, `run`, `keys`, `drag` and `touch`."""

    def open(self, html, path):
        path.write_text(html.replace("<head>", _LISTENER, 1), encoding="utf-8")
        self.resize(1280, 900)
        self.load(path.as_uri())
        return self

    def settled(self, expression):
        """The value of JavaScript, once the browser has drawn what it owes."""
        return self.run(f"{_FRAMES}.then(() => ({expression}))")

    def each(self, selector, expression):
        """The expression for each visible `node`."""
        nodes = f"all({json.dumps(selector)}).filter(node => node.checkVisibility())"
        return self.settled(f"{nodes}.map(node => ({expression}))")

    def texts(self, selector):
        return self.each(selector, "node.textContent")

    def wait_for(self, expression):
        deadline = time.monotonic() + 30
        while not self.settled(expression):
            assert time.monotonic() < deadline, expression

    def is_in_view(self, selector):
        (box,) = self.each(selector, "node.getBoundingClientRect().toJSON()")
        return box["bottom"] > 0 and box["top"] < self.run("innerHeight")

    def point(self, selector, across=0.5, down=0.5):
        self.run(f"{_first(selector)}.scrollIntoView({{block: 'center'}})")
        box = self.settled(f"{_first(selector)}.getBoundingClientRect().toJSON()")
        return round(box["x"] + across * box["width"]), round(box["y"] + down * box["height"])

    def click(self, selector, across=0.5, down=0.5):
        self.drag([self.point(selector, across, down)])

    def press(self, selector, *keys):
        self.run(f"{_first(selector)}.focus()")
        self.keys(keys)

    def has_focus(self, selector):
        return self.settled(f"document.activeElement === {_first(selector)}")


def _first(selector):
    return f"all({json.dumps(selector)}).find(node => node.checkVisibility())"


class Chromium(Driver):
    def __init__(self, page):
        self._page, self.load, self.run = page, page.goto, page.evaluate

    def resize(self, width, height):
        self._page.set_viewport_size({"width": width, "height": height})

    def keys(self, keys):
        for key in keys:
            self._page.keyboard.press(key)

    def drag(self, points):
        self._page.mouse.move(*points[0])
        self._page.mouse.down()
        for point in points[1:]:
            self._page.mouse.move(*point)
        self._page.mouse.up()

    def touch(self, *fingers):
        session = self._page.context.new_cdp_session(self._page)
        for moment, places in enumerate([*zip(*fingers, strict=True), ()]):
            kind = "touchEnd" if not places else "touchMove" if moment else "touchStart"
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


class Firefox(Driver):
    def __init__(self, client):
        self._client, self.load = client, client.navigate

    @classmethod
    @contextmanager
    def started(cls, program, folder):
        prefs = {"network.dns.disabled": True, "dom.w3c_touch_events.enabled": 1}
        log = str(folder / "firefox.log")
        with warnings.catch_warnings():  # It drops a socket whenever Firefox is not up yet.
            warnings.simplefilter("ignore", ResourceWarning)
            client = Marionette(bin=program, port=0, headless=True, prefs=prefs, gecko_log=log)
            gc.collect()
        try:
            client.start_session()
            yield cls(client)
        finally:
            client.cleanup()

    def resize(self, width, height):
        self._client.set_window_rect(width=width, height=height)

    def run(self, expression):
        return self._client.execute_script(
            "return window.eval(arguments[0])", [expression], sandbox=None
        )

    def keys(self, keys):
        names = (key.replace("Arrow", "Arrow_").upper() for key in keys)
        codes = [getattr(Keys, name, key) for name, key in zip(names, keys, strict=True)]
        self._client.actions.sequence("key", "keyboard").send_keys(codes).perform()

    def drag(self, points):
        self._client.actions.perform([self._stroke("mouse", 0, points)])

    def touch(self, *fingers):
        self._client.actions.perform([self._stroke("touch", *one) for one in enumerate(fingers)])

    def _stroke(self, kind, number, points):
        stroke = self._client.actions.sequence("pointer", f"{kind}{number}", {"pointerType": kind})
        stroke.pointer_move(*points[0], duration=0).pointer_down()
        for point in points[1:]:
            stroke.pointer_move(*point, duration=0)
        return stroke.pointer_up().dict
