"""One way to use a page in both browsers. Playwright cannot steer the Firefox that people have."""

import json
import os
import time
from contextlib import ExitStack, contextmanager
from subprocess import Popen

from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.report.pointer import DRAWN, PATIENCE

_LISTENER = """<head><script>
const faults = [];
for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
  addEventListener(kind, (event) => faults.push(`${kind}: ${event.message ?? event.reason}`));
}</script>"""
_FIREFOX_SETTINGS = f"""
user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("browser.backup.enabled", false);
user_pref("dom.w3c_touch_events.enabled", 1);
// On a busy machine, a tap must not become a long press.
user_pref("ui.click_hold_context_menus.delay", {1000 * PATIENCE});
user_pref("apz.max_tap_time", {1000 * PATIENCE});
"""


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.02)
    return value


class Driver:
    """A subclass gives `load`, `resize`, `run`, `keys`, `drag` and `touch`."""

    def open(self, html, path):
        path.write_text(html.replace("<head>", _LISTENER, 1), encoding="utf-8")
        self.load(path.as_uri())
        self.resize(1280, 900)
        return self

    def settled(self, expression):
        """The value of JavaScript, once the browser has drawn what it owes."""
        return self.run(f"{DRAWN}.then(() => ({expression}))")

    def each(self, selector, expression):
        """The expression for each visible `node`."""
        nodes = f"all({json.dumps(selector)}).filter(node => node.checkVisibility())"
        return self.settled(f"{nodes}.map(node => ({expression}))")

    def texts(self, selector):
        return self.each(selector, "node.textContent")

    def wait_for(self, expression):
        wait_until(lambda: self.settled(expression), expression)

    def wait_in_view(self, selector):
        box = f"{_first(selector)}?.getBoundingClientRect()"
        self.wait_for(f"{box}?.bottom > 0 && {box}.top < innerHeight")

    def point(self, selector, across=0.5, down=0.5):
        self.settled(f"{_first(selector)}.scrollIntoView({{block: 'center'}})")
        box = self.settled(f"{_first(selector)}.getBoundingClientRect().toJSON()")
        return round(box["x"] + across * box["width"]), round(box["y"] + down * box["height"])

    def click(self, selector, across=0.5, down=0.5):
        self.drag([self.point(selector, across, down)])

    def press(self, selector, *keys):
        self.settled(f"{_first(selector)}.focus()")
        self.keys(keys)

    def has_focus(self, selector):
        return self.settled(f"document.activeElement === {_first(selector)}")


def _first(selector):
    return f"all({json.dumps(selector)}).find(node => node.checkVisibility())"


class Chromium(Driver):
    def __init__(self, page):
        self._page, self.load, self.run = page, page.goto, page.evaluate
        page.set_default_timeout(1000 * PATIENCE)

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
        if [*map(len, fingers)] == [1]:  # In one call, or a delay would make it a long press.
            self._page.touchscreen.tap(*fingers[0][0])
            return
        session = self._page.context.new_cdp_session(self._page)
        for moment, places in enumerate([*zip(*fingers, strict=True), ()]):
            kind = "touchEnd" if not places else "touchMove" if moment else "touchStart"
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.detach()


class Firefox(Driver):
    def __init__(self, client):
        self._client, self.load = client, client.navigate

    @classmethod
    @contextmanager
    def started(cls, program, folder):
        """Firefox picks its own port, since one that is picked for it may be taken by then."""
        (folder / "user.js").write_text(_FIREFOX_SETTINGS, encoding="utf-8")
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", folder]
        environment = os.environ | {"HOME": str(folder), "TMPDIR": str(folder)}
        noted = folder / "MarionetteActivePort"

        def port():
            assert process.poll() is None, f"Firefox has ended; see {log.name}"
            return noted.exists() and noted.read_text(encoding="utf-8")

        with ExitStack() as stack:
            log = stack.enter_context((folder / "firefox.log").open("wb"))
            process = stack.enter_context(Popen(command, stdout=log, stderr=log, env=environment))
            stack.callback(process.kill)  # Its other processes end with it.
            client = Marionette(port=wait_until(port, "Firefox to start"))
            stack.callback(client.cleanup)
            client.start_session({"timeouts": {"script": 1000 * PATIENCE}})
            yield cls(client)

    def resize(self, width, height):
        """The window has a least width, and the page learns of its new size later."""
        window = self._client.set_window_rect(width=width, height=height)
        self.wait_for(f"innerWidth === {window['width']}")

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
