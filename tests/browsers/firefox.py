"""Firefox, driven over WebDriver BiDi, since Playwright needs a build of its own."""

import base64
import contextlib
import itertools
import json
import shutil
import subprocess
import time
from pathlib import Path

import websocket

from .tab import PATIENCE, Tab

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_SETTINGS = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "browser.download.folderList": 2,  # the folder that is named in browser.download.dir
    "browser.download.alwaysOpenPanel": False,
    "full-screen-api.transition-duration.enter": "0 0",
    "full-screen-api.transition-duration.leave": "0 0",
}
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


class Firefox:
    """The connection to a running Firefox."""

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
    settings = _SETTINGS | {"browser.download.dir": str(folder)}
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
def firefox_tabs(firefox):
    """Gives a maker of tabs that share one fresh storage. They must log nothing."""
    user = firefox.send("browser.createUserContext")["userContext"]
    yield lambda: FirefoxTab(firefox, user)
    firefox.send("browser.removeUserContext", userContext=user)
    assert not [entry["text"] for entry in firefox.take_events("log.entryAdded")]
