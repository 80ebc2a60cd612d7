"""Real browsers for the tests of any page. `Tab` is one interface to Chromium and to Firefox.

The fixture `open_page(html, size=(1280, 720), hash="")` gives a `Tab`, once in each browser.
"""

import base64
import contextlib
import itertools
import json
import shutil
import subprocess
import time
from pathlib import Path

import websocket

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0}

# The least contrast of any text on a page, with that text. A canvas mixes the colours.
LEAST_CONTRAST = """() => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const light = (layers) => {
    for (const [colour, alpha] of [["white", 1], ...layers]) {
      Object.assign(pen, { fillStyle: colour, globalAlpha: alpha }).fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) =>
      c <= 10 ? c / 3294.6 : ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const found = [];
  const shapes = [...document.querySelectorAll("svg :is(path, polygon, ellipse, rect, circle)")];
  for (const part of document.body.querySelectorAll(":not(script, option, title)")) {
    const own = [...part.childNodes].filter((node) => node.nodeType === 3);
    const text = part.placeholder || own.map((node) => node.data).join("").trim();
    if (!text || !part.checkVisibility()) continue;
    const styles = [];
    for (let up = part; up; up = up.parentElement) styles.unshift(getComputedStyle(up));
    if (styles.some((style) => style.filter !== "none")) throw Error("a filter hides the colours");
    const behind = styles.map((style) => [style.backgroundColor, 1]);
    const isDrawn = part instanceof SVGElement, box = part.getBoundingClientRect();
    const middle = new DOMPoint(box.x + box.width / 2, box.y + box.height / 2);
    for (const shape of isDrawn ? shapes : []) {
      const { fill, fillOpacity } = getComputedStyle(shape);
      if (fill === "none" || !(shape.compareDocumentPosition(part) & 4)) continue;
      if (shape.isPointInFill(middle.matrixTransform(shape.getScreenCTM().inverse()))) {
        behind.push([fill, fillOpacity]);
      }
    }
    const style = getComputedStyle(part, part.placeholder ? "::placeholder" : null);
    const alpha = styles.reduce((product, each) => product * each.opacity, 1);
    const [a, b] = [light(behind), light([...behind, [isDrawn ? style.fill : style.color, alpha]])];
    found.push([Math.max(a / b, b / a), text]);
  }
  return found.sort(([a], [b]) => a - b)[0];
}"""


HALL, PHONE, PHONE_WITH_KEYBOARD = (1280, 720), (390, 720), (390, 380)
PATIENCE = 30  # seconds
_IS_IN_VIEW = """(selector) => {
  const part = document.querySelector(selector);
  const box = part.getBoundingClientRect();
  const frames = [new DOMRect(0, 0, visualViewport.width, visualViewport.height)];
  for (let up = part.parentElement; up; up = up.parentElement) {
    if (getComputedStyle(up).overflow !== "visible") frames.push(up.getBoundingClientRect());
  }
  const holds = ({ left, top, right, bottom }) =>
    box.left > left - 1 && box.top > top - 1 && box.right < right + 1 && box.bottom < bottom + 1;
  return part.checkVisibility() && frames.every(holds);
}"""


class Tab:
    """What a reader can do in a tab. Keys have the names of `KeyboardEvent.key`.

    Each browser supplies `goto`, `reload`, `resize`, `screenshot`, `upload`, `download`,
    `bring_to_front`, `enter_frame` and the methods that start with an underscore.
    """

    def evaluate(self, expression, *arguments):
        """Its value, through JSON. A function is called with the arguments, a promise awaited."""
        code = f"""(async (found) => {{
          if (typeof found === "function") found = found(...{json.dumps(arguments)});
          return JSON.stringify((await found) ?? null);
        }})(({expression}))"""
        return json.loads(self._run(code))

    def wait_for(self, expression):
        """Waits until it is true."""
        deadline = time.monotonic() + PATIENCE
        while not self.evaluate(expression):
            assert time.monotonic() < deadline, f"never true: {expression}"
            self.settle()

    def settle(self):
        """Waits until the page has been laid out and drawn."""
        self.evaluate("new Promise((go) => requestAnimationFrame(() => requestAnimationFrame(go)))")

    @property
    def url(self):
        return self.evaluate("location.href")

    def _of(self, selector, expression):
        return self.evaluate(f"(s) => document.querySelector(s).{expression}", selector)

    def text(self, selector):
        return self._of(selector, "textContent")

    def value(self, selector):
        return self._of(selector, "value")

    def box(self, selector):
        return self._of(selector, "getBoundingClientRect()")

    def is_visible(self, selector):
        return self._of(selector, "checkVisibility({ visibilityProperty: true })")

    def is_in_view(self, selector):
        """Whether all of it is on the screen, clear of a keyboard and of what scrolls it."""
        return self.evaluate(_IS_IN_VIEW, selector)

    def cover_with_keyboard(self):
        """As an iPhone's keyboard does: the visual viewport shrinks, and the page does not."""
        code = """(value) => {
          Object.defineProperty(visualViewport, "height", { value, configurable: true });
          visualViewport.dispatchEvent(new Event("resize"));
        }"""
        self.evaluate(code, PHONE_WITH_KEYBOARD[1])
        self.settle()

    def _middle(self, selector):
        assert self.is_visible(selector), f"{selector} is hidden"
        self._of(selector, "scrollIntoView({ block: 'nearest', inline: 'nearest' })")
        box = self.box(selector)
        return round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)

    def click(self, selector):
        self.drag(self._middle(selector))

    def click_at(self, x, y):
        self.drag((x, y))

    def drag(self, *points):
        """Presses the mouse at the first point, and lets go at the last."""
        self._drag([(round(x), round(y)) for x, y in points])

    def tap(self, selector):
        self._tap(*self._middle(selector))
        self.settle()

    def press(self, *keys):
        """Such as `press("PageDown", " ", "Shift+Tab")`."""
        self._press([[key] if len(key) == 1 else key.split("+") for key in keys])

    def type(self, text):
        """Into whatever has the focus. A new line is Enter."""
        self.press(*("Enter" if character == "\n" else character for character in text))

    def fill(self, selector, text):
        """Clicks a field, erases it, and types."""
        self.click(selector)
        self._of(selector, "select()")
        self.press("Backspace")
        self.type(text)

    def choose(self, selector, value):
        """As by mouse. No driver reaches into an open list, so this sends that list's events."""
        code = """(selector, value) => {
          const list = document.querySelector(selector);
          const send = (type) => list.dispatchEvent(new Event(type, { bubbles: true }));
          send("pointerdown");
          list.focus();
          list.value = value;
          ["input", "change"].forEach(send);
          return list.value;
        }"""
        assert self.evaluate(code, selector, str(value)) == str(value)


class ChromiumTab(Tab):
    """Driven by Playwright, whose own page is `self.page`."""

    browser = "chromium"

    def __init__(self, context, logged):
        self.page = self._frame = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            self.page.on(event, logged.append)

    def goto(self, url):
        self.page.goto(url)
        self.settle()

    def reload(self):
        self.page.reload()
        self.settle()

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})
        self.wait_for(f"innerWidth === {width} && innerHeight === {height}")
        self.settle()

    def bring_to_front(self):
        self.page.bring_to_front()

    def enter_frame(self):
        """From now on, look into the page's first frame, which must be at its top left."""
        self._frame = self.page.frames[1]

    def screenshot(self, path):
        self.page.screenshot(path=path)

    def upload(self, selector, path):
        self._frame.set_input_files(selector, path)

    def download(self, selector):
        """Clicks, and gives the path of the file that this downloads."""
        with self.page.expect_download() as download:
            self.click(selector)
        path = Path(download.value.path())
        return path.replace(path.with_name(download.value.suggested_filename))

    def _run(self, code):
        return self._frame.evaluate(code)

    def _drag(self, points):
        self.page.mouse.move(*points[0])
        self.page.mouse.down()
        for point in points[1:]:
            self.page.mouse.move(*point)
        self.page.mouse.up()

    def _tap(self, x, y):
        session = self.page.context.new_cdp_session(self.page)
        for kind, points in [("touchStart", [{"x": x, "y": y}]), ("touchEnd", [])]:
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def _press(self, chords):
        for chord in chords:
            if chord[-1].isascii():
                self.page.keyboard.press("+".join(chord))
            else:
                self.page.keyboard.insert_text(chord[-1])


class Firefox:
    """A running Firefox. It is driven over WebDriver BiDi, as Playwright needs its own build."""

    def __init__(self, socket):
        self.socket, self.ids, self.events = socket, itertools.count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded", "browsingContext.downloadEnd"])

    def send(self, method, **params):
        number = next(self.ids)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while True:
            reply = json.loads(self.socket.recv())
            if reply.get("id") == number:
                assert reply["type"] == "success", reply
                return reply["result"]
            self.events.append(reply)

    def take_events(self, method):
        """Those that have come so far."""
        self.send("session.status")
        taken = [event["params"] for event in self.events if event.get("method") == method]
        self.events = [event for event in self.events if event.get("method") != method]
        return taken


@contextlib.contextmanager
def running_firefox(folder):
    settings = _OFFLINE | {"browser.download.folderList": 2, "browser.download.dir": str(folder)}
    settings["browser.download.alwaysOpenPanel"] = False
    for way in ("enter", "leave"):
        settings[f"full-screen-api.transition-duration.{way}"] = "0 0"
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items())
    (folder / "user.js").write_text("".join(lines))
    command = [FIREFOX, "--headless", "--profile", folder, "--remote-debugging-port", "0"]
    log = folder / "stderr.txt"  # a pipe would fill up, and stop Firefox
    with (
        log.open("w") as stderr,
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=stderr) as process,
    ):
        try:
            port_file = folder / "WebDriverBiDiServer.json"
            while not port_file.exists() or not port_file.read_text().endswith("}"):
                assert process.poll() is None, log.read_text()
                time.sleep(0.05)
            url = "ws://{ws_host}:{ws_port}/session".format(**json.loads(port_file.read_text()))
            options = {"suppress_origin": True, "timeout": 120, "http_no_proxy": ["*"]}
            with contextlib.closing(websocket.create_connection(url, **options)) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


_WEBDRIVER_KEYS = {
    "Backspace": "\ue003",
    "Tab": "\ue004",
    "Enter": "\ue006",
    "Shift": "\ue008",
    "Control": "\ue009",
    "Alt": "\ue00a",
    "Escape": "\ue00c",
    "Space": " ",
    "PageUp": "\ue00e",
    "PageDown": "\ue00f",
    "End": "\ue010",
    "Home": "\ue011",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
    "Delete": "\ue017",
    "F5": "\ue035",
}


class FirefoxTab(Tab):
    browser = "firefox"

    def __init__(self, firefox, user):
        self.firefox = firefox
        created = firefox.send("browsingContext.create", type="tab", userContext=user)
        self._context = self._frame = created["context"]

    def _send(self, method, **params):
        return self.firefox.send(method, context=self._context, **params)

    def goto(self, url):
        self._send("browsingContext.navigate", url=url, wait="complete")
        self.settle()

    def reload(self):
        self._send("browsingContext.reload", wait="complete")
        self.settle()

    def resize(self, width, height):
        self._send("browsingContext.setViewport", viewport={"width": width, "height": height})
        self.settle()

    def bring_to_front(self):
        self._send("browsingContext.activate")

    def enter_frame(self):
        tree = self.firefox.send("browsingContext.getTree", root=self._context)
        self._frame = tree["contexts"][0]["children"][0]["context"]

    def screenshot(self, path):
        picture = self._send("browsingContext.captureScreenshot")["data"]
        Path(path).write_bytes(base64.b64decode(picture))

    def upload(self, selector, path):
        field = self._result(f"document.querySelector({json.dumps(selector)})")
        element = {"sharedId": field["sharedId"]}
        self.firefox.send("input.setFiles", context=self._frame, element=element, files=[str(path)])

    def download(self, selector):
        self.click(selector)
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            for download in self.firefox.take_events("browsingContext.downloadEnd"):
                if download["context"] in (self._context, self._frame):
                    return Path(download["filepath"])
            self.settle()
        raise AssertionError(f"{selector} downloaded nothing")

    def _result(self, code):
        target = {"context": self._frame}
        done = self.firefox.send(
            "script.evaluate", expression=code, target=target, awaitPromise=True
        )
        assert done["type"] == "success", done["exceptionDetails"]["text"]
        return done["result"]

    def _run(self, code):
        return self._result(code)["value"]

    def _drag(self, points, device="mouse"):
        first, *rest = ({"type": "pointerMove", "x": x, "y": y} for x, y in points)
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        source = {"type": "pointer", "id": device, "parameters": {"pointerType": device}}
        self._send("input.performActions", actions=[source | {"actions": [first, down, *rest, up]}])

    def _tap(self, x, y):
        self._drag([(x, y)], "touch")

    def _press(self, chords):
        actions = []
        for chord in chords:
            keys = [_WEBDRIVER_KEYS.get(key, key) for key in chord]
            actions += [{"type": "keyDown", "value": key} for key in keys]
            actions += [{"type": "keyUp", "value": key} for key in reversed(keys)]
        source = {"type": "key", "id": "keyboard", "actions": actions}
        self._send("input.performActions", actions=[source])


@contextlib.contextmanager
def chromium_tabs(browser):
    """Gives a maker of tabs that share one fresh storage. They must log and fetch nothing."""
    logged = []

    def on_request(request):
        if not request.is_navigation_request():
            logged.append(request)

    with browser.new_context() as context:
        context.on("request", on_request)
        yield lambda: ChromiumTab(context, logged)
    assert not logged


@contextlib.contextmanager
def firefox_tabs(firefox):
    """Gives a maker of tabs that share one fresh storage. They must log nothing."""
    user = firefox.send("browser.createUserContext")["userContext"]
    yield lambda: FirefoxTab(firefox, user)
    firefox.send("browser.removeUserContext", userContext=user)
    assert not [entry["text"] for entry in firefox.take_events("log.entryAdded")]
